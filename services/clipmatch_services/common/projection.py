"""The learned projection that makes descriptors, which the features service applies and a library records."""

import hashlib
from functools import cache
from importlib.resources import files

DIMENSIONS = 256


@cache
def projection_bytes() -> bytes:
    """A NumPy .npz with `matrix` and `offset`: descriptor = normalise(pooled features @ matrix + offset)."""
    return files(__package__).joinpath("projection.npz").read_bytes()


@cache
def descriptor_version() -> str:
    return f"mobilenetv3-small-{hashlib.sha256(projection_bytes()).hexdigest()[:12]}"
