"""The layers that follow the network's last stage. They are small, so NumPy runs them."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


class Head:
    def __init__(self, weights: Mapping[str, Floats]) -> None:
        self._hidden, self._hidden_bias = weights["conv_head.weight"][:, :, 0, 0].T, weights["conv_head.bias"]
        self._classes, self._class_bias = weights["classifier.weight"].T, weights["classifier.bias"]

    def embedding(self, means: Floats) -> Floats:
        """The layer before the classes, from the mean of each of the last stage's channels."""
        hidden = means @ self._hidden + self._hidden_bias
        return np.asarray(hidden * np.clip(hidden / 6 + 0.5, 0, 1))  # hard swish

    def logits(self, means: Floats) -> Floats:
        return np.asarray(self.embedding(means) @ self._classes + self._class_bias)
