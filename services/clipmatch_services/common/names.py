"""Patterns for the names of videos."""

from fnmatch import fnmatchcase


def fits(name: str, pattern: str) -> bool:
    """Whether a shell-style pattern fits the whole name or its file name. A name always fits itself."""
    return any(text == pattern or fnmatchcase(text, pattern) for text in (name, name.rpartition("/")[2]))
