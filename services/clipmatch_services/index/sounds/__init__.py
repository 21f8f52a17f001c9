"""The index of sound: codes that are made from the stored sound tracks, and a search among them."""
