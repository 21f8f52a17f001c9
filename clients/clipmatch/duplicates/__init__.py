"""Pairs of videos or clips that a library holds twice."""
