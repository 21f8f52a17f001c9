"""Makes descriptors: pooled features under a learned projection, of unit length."""

import io
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from clipmatch_services.common.pictures import Picture
from clipmatch_services.common.projection import projection_bytes
from clipmatch_services.features.model.network import Network


class CopyDescriptor:
    def __init__(self, network: Network) -> None:
        self._network = network
        with np.load(io.BytesIO(projection_bytes())) as projection:
            self._matrix, self._offset = (projection[name].astype(np.float32) for name in ("matrix", "offset"))

    def describe(
        self, pictures: Sequence[Picture], hurry: bool = False
    ) -> tuple[NDArray[np.float16], NDArray[np.float32]]:
        """The descriptors of one or more pictures, and the means of the network's last stage."""
        features, means = self._network.pools(pictures, hurry)
        vectors = features @ self._matrix + self._offset
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), "<f2"), means
