"""Whether a clip moves enough for peers to verify it without its keyframes."""

from collections.abc import Sequence

import numpy as np

from clipmatch.v1.media_pb2 import Part, TimeRange
from clipmatch_services.common import tracks

CHANGE_SECONDS = 0.16  # the matcher measures change over this long too
MIN_CHANGE = 0.25  # grey levels in a typical cell; a codec's noise in a frozen picture stays under it
MIN_MOVING_SECONDS = 2.0  # in all; with less, the matcher often needs the keyframes too


def moves(parts: Sequence[Part], within: TimeRange) -> bool:
    return moving_seconds(parts, within) >= MIN_MOVING_SECONDS


def moving_seconds(parts: Sequence[Part], within: TimeRange) -> float:
    seconds = 0.0
    for chunk in (part.chunk for part in parts if len(part.chunk.frame_times) > 1):
        times = np.array(chunk.frame_times)
        cells = tracks.unpack_motion(chunk.motion_track).reshape(len(times), -1) / tracks.STEPS_PER_GREY
        later = np.searchsorted(times, times + CHANGE_SECONDS - 1e-3).clip(max=len(times) - 1)
        shots = np.searchsorted([shot.end for shot in chunk.shots], times, side="right")
        counts = (shots == shots[later]) & (times >= within.start) & (times < (within.end or np.inf))
        is_moving = (cells[later] - cells).std(axis=1) >= MIN_CHANGE
        seconds += np.diff(times, append=chunk.end)[counts & is_moving].sum()
    return seconds
