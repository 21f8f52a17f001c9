"""The vectors of look-alike search, as they travel between services."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clipmatch.errors import InvalidInputError

Vector = NDArray[np.float32]
Vectors = NDArray[np.float32]  # one a row


def pack(vectors: ArrayLike) -> bytes:
    return np.asarray(vectors, "<f2").tobytes()


def unpack(packed: bytes, dimensions: int) -> Vectors:
    if dimensions <= 0 or len(packed) % (2 * dimensions):
        raise InvalidInputError(f"Each vector must be {dimensions} 16-bit floats.", "BAD_DESCRIPTOR")
    vectors = np.frombuffer(packed, "<f2").reshape(-1, dimensions).astype(np.float32)
    if not np.isfinite(vectors).all():
        raise InvalidInputError("A vector holds something that is not a number.", "BAD_DESCRIPTOR")
    return vectors


def unit(vectors: ArrayLike) -> Vectors:
    values = np.asarray(vectors, np.float32)
    return np.asarray(values / np.maximum(np.linalg.norm(values, axis=-1, keepdims=True), 1e-12), np.float32)
