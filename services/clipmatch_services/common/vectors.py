"""Descriptors as they travel between services: little-endian 16-bit floats, end to end."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clipmatch.errors import InvalidInputError

# Automatic feedback learns from this many of the best results; further down, too many are wrong.
# They are also the only results whose descriptors ever leave a peer.
FEEDBACK_RESULTS = 6

Vector = NDArray[np.float32]
Vectors = NDArray[np.float32]  # one a row


def pack(vectors: ArrayLike) -> bytes:
    return np.asarray(vectors, "<f2").tobytes()


def view(packed: bytes, dimensions: int) -> NDArray[np.float16]:
    """The packed vectors as they are, one a row, with no copy."""
    if dimensions <= 0 or len(packed) % (2 * dimensions):
        raise InvalidInputError(f"Each vector must be {dimensions} 16-bit floats.", "BAD_DESCRIPTOR")
    return np.frombuffer(packed, "<f2").reshape(-1, dimensions)


def unpack(packed: bytes, dimensions: int) -> Vectors:
    """Vectors to calculate with. Each number is checked, as they may come from a caller."""
    vectors = view(packed, dimensions).astype(np.float32)
    if not np.isfinite(vectors).all():
        raise InvalidInputError("A vector holds something that is not a number.", "BAD_DESCRIPTOR")
    return vectors


def ranks_within(groups: NDArray[np.int64], cosines: NDArray[np.floating]) -> NDArray[np.intp]:
    """Each hit's place among those of its group, such as its query, from 0 for the nearest."""
    order = np.lexsort((-cosines, groups))
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks


def unit(vectors: ArrayLike) -> Vectors:
    values = np.asarray(vectors, np.float32)
    return np.asarray(values / np.maximum(np.linalg.norm(values, axis=-1, keepdims=True), 1e-12), np.float32)
