"""Chooses what to decode of files that have only been sampled."""
