"""Features of a sound track that survive noise and equalisers, and the one-byte codes by which they are indexed."""

import hashlib
from functools import cache
from importlib.resources import files
from io import BytesIO

import numpy as np
from numpy.typing import NDArray

from clipmatch_services.common import tracks
from clipmatch_services.common.sound_settings import SOUND

Features = NDArray[np.float32]  # (rows, bands)
Codes = NDArray[np.uint8]

CODE_ROWS = 2  # rows from one code to the next
NO_SOUND = 0  # the code of a row that is not informative
_NORMALISING_ROWS = 2.0
_CLICK_ROWS = 2  # a tone that starts or stops spreads over all bands for this long


def blur(values: Features, rows: float, bands: float = 0) -> Features:
    """A Gaussian blur with these standard deviations."""
    import cv2  # the index needs it for nothing else

    size = 2 * round(3 * bands) + 1, 2 * round(3 * rows) + 1
    return np.asarray(cv2.GaussianBlur(values, size, bands or 1, sigmaY=rows or 1, borderType=cv2.BORDER_REFLECT))


def decibels(track: tracks.SoundTrack) -> Features:
    levels = track.astype(np.float32) / tracks.STEPS_PER_DECIBEL + np.float32(tracks.SILENCE_DECIBELS)
    return np.maximum(levels, np.float32(SOUND.floor_decibels))


def informative_rows(levels: Features) -> NDArray[np.bool_]:
    """The rows that are more than silence, a tone or a hum, which are alike in every recording."""
    import cv2

    smoothed = blur(levels, _NORMALISING_ROWS)  # which a buzz's quick beating does not move
    change = blur(np.abs(smoothed - blur(levels, SOUND.rhythm_rows[1])), SOUND.rhythm_rows[1])
    floor = np.maximum(levels.max(axis=1, keepdims=True) - SOUND.range_decibels, SOUND.floor_decibels)
    is_live = (change > SOUND.min_change) & (levels > floor)
    lasting = cv2.erode(is_live.view(np.uint8), np.ones((_CLICK_ROWS + 1, 1), np.uint8))
    nearby = cv2.dilate(lasting, np.ones((tracks.SOUND_RATE, 1), np.uint8))  # a melody takes its bands in turn
    is_rich = (np.count_nonzero(nearby, axis=1) >= SOUND.min_bands) & (levels.max(axis=1) > SOUND.floor_decibels)
    return blur(is_rich[:, None].astype(np.float32), SOUND.rhythm_rows[1]).ravel() > 0.5


def features(levels: Features, informative: NDArray[np.bool_], blurs: tuple[float, float]) -> Features:
    """How each band rises and falls, in units of the change around it, so that a loud voice counts no more than music.

    A fixed gain, for the whole sound or for one band, cancels out.
    """
    change = blur(levels, blurs[0]) - blur(levels, blurs[1])
    change -= SOUND.common_share * blur(change, 0, 1)
    change /= np.sqrt(blur(change * change, _NORMALISING_ROWS, 1) + SOUND.min_change**2)
    change[~informative] = 0
    return change


def rhythm(track: tracks.SoundTrack) -> Features:
    levels = decibels(track)
    return features(levels, informative_rows(levels), SOUND.rhythm_rows)


def encode(track: tracks.SoundTrack) -> Codes:
    """The nearest codeword to every second row."""
    return np.asarray((rhythm(track)[::CODE_ROWS] @ codebook().T).argmax(axis=1), np.uint8)


@cache
def _codebook_bytes() -> bytes:
    return files(__package__).joinpath("sound_codebook.npy").read_bytes()


@cache
def codebook() -> Features:
    """256 directions. The first is zero, and wins the tie for a row of zeros."""
    return np.asarray(np.load(BytesIO(_codebook_bytes())), np.float32)


def codebook_version() -> str:
    return hashlib.sha256(_codebook_bytes()).hexdigest()[:8]
