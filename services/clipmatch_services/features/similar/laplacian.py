"""Fits p(w) = a L(w; b1) + (1 - a) L(w; b2), with L(w; b) = exp(-|w| / b) / 2b, by expectation maximisation."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_ROUNDS = 12  # further rounds move the scales, but no ranking
MIN_SHARE = 1e-3


class Mixture(NamedTuple):
    """Each field has one number for each band."""

    share: NDArray[np.float32]  # of the narrow component
    narrow: NDArray[np.float32]
    wide: NDArray[np.float32]

    @property
    def mean(self) -> NDArray[np.float32]:
        return np.asarray(self.share * self.narrow + (1 - self.share) * self.wide, np.float32)


def fit_mixture(bands: NDArray[np.float32], least_scale: float) -> Mixture:
    """Each row of `bands` holds one band's coefficients. `least_scale` keeps a run of zeros from collapsing it."""
    sizes = np.abs(bands)
    mean = sizes.mean(axis=1, keepdims=True)
    share, narrow, wide = np.full_like(mean, 0.5), 0.5 * (mean + least_scale), 1.5 * (mean + least_scale)
    for _ in range(_ROUNDS):
        odds = np.log((1 - share) / share * narrow / wide) + sizes * (1 / narrow - 1 / wide)
        is_narrow = 1 / (1 + np.exp(np.clip(odds, -50, 50)))
        share = np.clip(is_narrow.mean(axis=1, keepdims=True), MIN_SHARE, 1 - MIN_SHARE)
        narrow_sum = (is_narrow * sizes).mean(axis=1, keepdims=True)
        narrow, wide = narrow_sum / share + least_scale, np.maximum(mean - narrow_sum, 0) / (1 - share) + least_scale
    return Mixture(share[:, 0], narrow[:, 0], wide[:, 0])
