"""Fits and measures matching by sound."""
