"""What `describe` has added to a collection, and by which models."""
