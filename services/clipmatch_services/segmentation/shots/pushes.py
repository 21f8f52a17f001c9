"""Finds pushes: transitions in which the next shot shoves the last one out of the frame.

A pan moves the picture too. But a push starts and stops after exactly one width or height, and all the way a straight
seam between the two shots travels with it.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from clipmatch_services.segmentation.decode.pictures import THUMBNAIL, Grey

_MIN_SAMPLES, _MAX_SAMPLES = 4, 32
_MIN_MOVED_SHARE = 0.25  # of the pixels, from one sample to the next
_MIN_SHIFT = 1.0  # pixels a sample
_TRAVEL_TOLERANCE = 0.15  # of the picture's side; the two shots have motion of their own
_SEAM_REACH = 4  # pixels from where the shifts put it
_MIN_SEAM_CONTRAST = 2.0  # times the upper quartile of the steps between columns; the median may be that of a plain sky
_BANDS = 16
# The spectrum of a row's steps as one real product, which for such short rows is many times faster than an FFT.
_STEPS = np.diff(np.eye(THUMBNAIL), prepend=np.eye(THUMBNAIL)[:, :1])
_STEP_SPECTRA = np.fft.rfft(_STEPS).astype(np.complex64).view(np.float32)


class Push(NamedTuple):
    """Numbers of samples."""

    first: int
    middle: int
    last: int


def find_pushes(frames: Grey, moved: NDArray[np.float64]) -> Iterator[Push]:
    """`moved` is the share of each sample's pixels that changed. It is 0 where a frame is repeated."""
    fresh = np.flatnonzero(moved > _MIN_MOVED_SHARE / 10)
    for is_moving, members in groupby(fresh.tolist(), lambda at: moved[at] > _MIN_MOVED_SHARE):
        samples = np.array(list(members))
        if is_moving and len(samples) >= _MIN_SAMPLES:
            pictures = frames[[samples[0] - 1, *samples]]
            yield from _sideways_pushes(pictures, samples)
            yield from _sideways_pushes(np.ascontiguousarray(pictures.swapaxes(1, 2)), samples)


def _sideways_pushes(pictures: Grey, samples: NDArray[np.int64]) -> Iterator[Push]:
    """The first of the pictures is the one before the first of the samples."""
    shifts = _shifts(pictures)
    directions = np.sign(shifts) * (np.abs(shifts) >= _MIN_SHIFT)
    for direction, members in groupby(range(len(shifts)), directions.tolist().__getitem__):
        run = list(members)
        if not direction or len(run) < _MIN_SAMPLES or samples[run[-1]] - samples[run[0]] >= _MAX_SAMPLES:
            continue
        travelled = np.abs(shifts[run]).cumsum()
        if abs(travelled[-1] / THUMBNAIL - 1) > _TRAVEL_TOLERANCE:
            continue
        progress = travelled / travelled[-1]
        seams = THUMBNAIL * (progress if direction > 0 else 1 - progress)
        if _seam_contrast(pictures[1:][run], seams) > _MIN_SEAM_CONTRAST:
            first, middle, last = samples[run][[0, int(np.searchsorted(progress, 0.5)), -1]].tolist()
            yield Push(first, middle, last)


def _shifts(pictures: Grey) -> NDArray[np.float64]:
    """How far each picture lies to the right of the one before it, by the phase correlation of their rows."""
    bands = cv2.resize(
        pictures.reshape(-1, THUMBNAIL), (THUMBNAIL, len(pictures) * _BANDS), interpolation=cv2.INTER_AREA
    )
    spectra = (bands.astype(np.float32) @ _STEP_SPECTRA).view(np.complex64).reshape(len(pictures), _BANDS, -1)
    cross = (spectra[1:] * spectra[:-1].conj()).sum(axis=1)
    correlations = np.fft.irfft(cross / np.sqrt(np.abs(cross) + 1))
    peaks = correlations.argmax(axis=1)
    left, top, right = (correlations[np.arange(len(peaks)), (peaks + step) % THUMBNAIL] for step in (-1, 0, 1))
    between = (right - left) / (2 * (2 * top - left - right) + 1e-6)  # the top of a parabola through the three
    return np.asarray((peaks + between + THUMBNAIL / 2) % THUMBNAIL - THUMBNAIL / 2, np.float64)


def _seam_contrast(pictures: Grey, seams: NDArray[np.float64]) -> float:
    """A seam runs the whole height, so it shows in the median row, which the edge of an object seldom does."""
    contrasts = []
    for picture, seam in zip(pictures, np.rint(seams).astype(int).tolist(), strict=True):
        if _SEAM_REACH < seam < THUMBNAIL - _SEAM_REACH:
            steps = np.median(cv2.absdiff(picture[:, 2:], picture[:, :-2]), axis=0)
            contrasts.append(
                steps[seam - 1 - _SEAM_REACH : seam + _SEAM_REACH - 1].max() / (np.quantile(steps, 0.75) + 1)
            )
    return float(np.median(contrasts)) if contrasts else 0.0
