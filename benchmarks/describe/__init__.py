"""Measures `clipmatch describe`, and the searches that it makes possible."""
