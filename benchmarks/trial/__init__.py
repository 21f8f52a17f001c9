"""Edited clips with known answers, a scorer, and the peers."""
