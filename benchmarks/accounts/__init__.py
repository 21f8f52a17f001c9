"""Measures whether the remarks on how two copies differ are true."""
