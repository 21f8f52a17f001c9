"""The videos of a collection: their names, labels and facts."""
