"""Descriptors for look-alike search. Each module of `descriptors` is one, and its name is what `--by` takes."""
