"""The stretches of a chunk in which nothing is heard."""

import numpy as np

from clipmatch.v1.media_pb2 import Chunk, TimeRange
from clipmatch_services.common import tracks

_SILENT_DECIBELS = -60.0  # of the loudest band, relative to a full-scale sine


def silences(chunk: Chunk) -> list[TimeRange]:
    if not chunk.sound_track:
        return [TimeRange(start=chunk.start, end=chunk.end)]
    decibels = tracks.unpack_sound(chunk.sound_track).max(axis=1) / tracks.STEPS_PER_DECIBEL + tracks.SILENCE_DECIBELS
    rows = np.flatnonzero(np.diff(decibels < _SILENT_DECIBELS, prepend=False, append=False))
    times = np.where(rows == len(decibels), chunk.end, chunk.start + rows / tracks.SOUND_RATE)
    return [TimeRange(start=start, end=end) for start, end in times.reshape(-1, 2).tolist()]
