"""Fingerprints that leave a library or arrive from outside it."""
