"""Traces an edit: chooses among the videos that hold each shot, and settles its first and last frame."""
