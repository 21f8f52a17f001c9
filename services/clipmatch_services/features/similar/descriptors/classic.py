"""The classic features of image retrieval: a colour histogram, colour moments, Gabor texture and Fourier shape.

Each group is scaled by a constant, so that it varies between photographs about as much as it deserves to count.
"""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from clipmatch_services.common.pictures import Picture
from clipmatch_services.common.vectors import Vector
from clipmatch_services.features.similar.descriptor import Descriptor
from clipmatch_services.features.similar.templates import hsv_histogram

_SIDE = 128
_HISTOGRAM_BINS = (12, 3, 3)
_FREQUENCIES, _DIRECTIONS = (0.35, 0.175, 0.0875, 0.044), 6  # in cycles a pixel


def _row(picture: Picture) -> Vector:
    small = np.asarray(cv2.resize(picture, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA), np.uint8)
    lab = cv2.cvtColor(small, cv2.COLOR_BGR2LAB).astype(np.float32) - 128
    third, quarter = _SIDE // 3, _SIDE // 4
    moments = [_moments(part) for part in (lab[:third], lab[quarter:-quarter, quarter:-quarter], lab[-third:])]
    lightness = np.ascontiguousarray(lab[..., 0])
    return np.hstack(
        [
            (hsv_histogram(small, _HISTOGRAM_BINS) - 0.05) / 0.75,
            np.hstack(moments) / 165,
            (_gabor(lightness) - 1.1) / 2.4,
            (_shape(lightness) - 0.22) / 1.2,
        ]
    )


def _moments(lab: NDArray[np.float32]) -> Vector:
    pixels = lab.reshape(-1, 3).T * np.array([[1], [2], [2]], np.float32)
    mean = pixels.mean(axis=1)
    off = pixels - mean[:, None]
    return np.hstack([mean, pixels.std(axis=1) - 30, np.cbrt((off * off * off).mean(axis=1)) / 2])


def _gabor(grey: NDArray[np.float32]) -> Vector:
    spectrum = np.fft.fft2(grey).astype(np.complex64)
    filtered = ((spectrum * each).view(np.float32).reshape(_SIDE, _SIDE, 2) for each in _gabor_filters())
    energies = [cv2.magnitude(*cv2.split(cv2.idft(each, flags=cv2.DFT_SCALE))) for each in filtered]
    return np.asarray(np.log(np.ravel([cv2.meanStdDev(energy) for energy in energies]) + 0.3), np.float32)


@cache
def _gabor_filters() -> NDArray[np.float32]:
    """As spectra: a Gaussian about each frequency and direction."""
    axis = np.fft.fftfreq(_SIDE)
    plane = axis + 1j * axis[:, None]
    step = np.pi / _DIRECTIONS
    offsets = (
        np.hypot((np.abs(plane) / frequency - 1) / 0.3, np.angle(plane * np.exp(-1j * step * turn)) / (0.6 * step))
        for frequency in _FREQUENCIES
        for turn in range(_DIRECTIONS)
    )
    return np.array([np.exp(-0.5 * offset**2) * (plane != 0) for offset in offsets], np.float32)


def _shape(grey: NDArray[np.float32]) -> Vector:
    """The generic Fourier descriptor of the edges: their spectrum in polar coordinates, which needs no outline."""
    edges = cv2.GaussianBlur(np.hypot(*np.gradient(grey)), (0, 0), 1)
    radius = _SIDE / 2 - 1
    polar = cv2.warpPolar(edges, (32, 64), (radius + 0.5, radius + 0.5), radius, cv2.WARP_FILL_OUTLIERS)
    spectrum = np.abs(np.fft.rfft2(polar))[:6, :4].ravel()
    return np.asarray(np.sqrt(spectrum[1:] / (spectrum[0] + 1e-6)), np.float32)


DESCRIPTOR = Descriptor(
    version=1, size=108 + 27 + 48 + 23, rows=lambda segment: list(map(_row, segment.pictures)), bandwidth=0.8, radius=3
)
