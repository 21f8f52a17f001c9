"""The Laplacian mixture of each band of the sound, and how quickly the bands swell and fade.

A library keeps the level of each band 25 times a second, and no waveform. For so short a time a band's coefficients
are close to normal, so its levels give their whole distribution, which is all that the mixture is fitted to.
"""

from statistics import NormalDist

import numpy as np
import pywt  # type: ignore[import-untyped]
from numpy.typing import NDArray

from clipmatch_services.common import tracks
from clipmatch_services.common.vectors import Vector
from clipmatch_services.features.similar.descriptor import Descriptor, Segment
from clipmatch_services.features.similar.laplacian import fit_mixture

_AUDIBLE_DECIBELS = -75.0
_RANGE_DECIBELS = 70.0  # below the loudest moment, from which levels count so that volume does not matter
_NORMAL_SIZES = np.array([NormalDist().inv_cdf(0.5 + (step + 0.5) / 16) for step in range(8)], np.float32)
_PACES = 5  # octaves, from 12.5 changes a second down
_GROUPS = 4  # of neighbouring bands


def _rows(segment: Segment) -> list[Vector]:
    decibels = segment.sound.astype(np.float32) / tracks.STEPS_PER_DECIBEL + tracks.SILENCE_DECIBELS
    if not len(decibels) or decibels.max() < _AUDIBLE_DECIBELS:
        return []
    loudest = 10 * np.log10(np.sum(10 ** (decibels / 10), axis=1).max())
    levels = np.maximum(decibels - loudest, -_RANGE_DECIBELS).T
    coefficients = (10 ** (levels / 20))[..., None] * _NORMAL_SIZES
    mixture = fit_mixture(coefficients.reshape(tracks.SOUND_BANDS, -1), least_scale=1e-4)
    narrow, wide = np.log(mixture.narrow), np.log(mixture.wide)
    return [np.hstack([wide - wide.mean(), wide - narrow - 1.5, 3 * (mixture.share - 0.6), *_modulation(levels)])]


def _modulation(levels: NDArray[np.float32]) -> list[Vector]:
    """At each pace: how much the bands change, how much they change together, and how much one against the next."""
    amounts = []
    for _ in range(_PACES):
        levels, changes = pywt.dwt(levels, "haar")
        apart = np.abs(np.diff(changes, axis=0, append=changes[-2:-1]))
        amounts += [np.log(each.reshape(_GROUPS, -1).mean(axis=1) + 0.5) - 1.5 for each in (np.abs(changes), apart)]
        amounts.append(2 * (np.log(np.abs(changes.mean(axis=0)).mean(keepdims=True) + 0.3) - 1))
    return amounts


DESCRIPTOR = Descriptor(
    version=1,
    size=3 * tracks.SOUND_BANDS + _PACES * (2 * _GROUPS + 1),
    rows=_rows,
    bandwidth=0.45,
    radius=16,
    of_sound=True,
)
