"""Fits the matcher's two models, and validates them on films that the fit has not seen."""
