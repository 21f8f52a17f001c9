"""The Laplacian mixture of each detail band of a wavelet transform, and two moments of its approximation.

The scales are taken as logarithms, so that no rescaling over the collection is needed and libraries can be compared.
"""

import numpy as np
import pywt  # type: ignore[import-untyped]

from clipmatch_services.common.pictures import Picture
from clipmatch_services.common.vectors import Vector
from clipmatch_services.features.similar.descriptor import Descriptor, grey_of
from clipmatch_services.features.similar.laplacian import Mixture, fit_mixture

_LEVELS = 3
_CONTRAST_DISCOUNT = 0.5  # light changes the contrast of all bands at once, so that counts half
_USUAL_LOG_SCALE = 3.0


def _row(picture: Picture) -> Vector:
    approximation, levels = grey_of(picture).astype(np.float32), []
    for _ in range(_LEVELS):
        approximation, details = pywt.dwt2(approximation, "db4")
        levels.append(fit_mixture(np.reshape(details, (3, -1)), least_scale=0.05))
    mixture, approximation = Mixture(*np.hstack(levels)), approximation / 2**_LEVELS
    scales = np.log(np.append(mixture.mean, approximation.std()) + 0.5) - _USUAL_LOG_SCALE
    peakedness = np.log((mixture.wide + 0.5) / (mixture.narrow + 0.5)) - 0.7
    brightness = (approximation.mean() - 128) / 70
    return np.hstack([1.4 * (scales - _CONTRAST_DISCOUNT * scales.mean()), 0.7 * peakedness, brightness])


DESCRIPTOR = Descriptor(
    version=1, size=20, rows=lambda segment: list(map(_row, segment.pictures)), bandwidth=0.3, radius=5
)
