"""Endless sound tracks with the statistics of real ones, of which none is a copy of anything."""

import numpy as np

from clipmatch_services.common.tracks import SOUND_RATE, STEPS_PER_DECIBEL, SoundTrack

_PIECE_ROWS = 20 * SOUND_RATE


def distractor(real: SoundTrack, number: int, seconds: int) -> SoundTrack:
    """Two layers of real sound at like loudness. Each plays backwards, at a speed that changes every 20 seconds."""
    rng, pieces = np.random.default_rng(number), seconds * SOUND_RATE // _PIECE_ROWS
    layers = []
    for _ in range(2):
        starts, speeds = rng.integers(len(real), size=(pieces, 1)), rng.uniform(0.8, 1.5, (pieces, 1))
        layer = real.take((starts - speeds * np.arange(_PIECE_ROWS)).astype(np.intp), axis=0, mode="wrap")
        gains = rng.integers(50, 60, pieces) * STEPS_PER_DECIBEL - layer[:, ::20].mean(axis=(1, 2))
        layers.append(layer + gains.astype(np.int16)[:, None, None])
    return np.maximum(*layers).reshape(-1, real.shape[1]).clip(0)
