"""Finds where shots begin, in a stream of thumbnails."""

from typing import NamedTuple

import numpy as np

from clipmatch.v1 import media_pb2
from clipmatch_services.segmentation.pictures import Picture

DELAY_SECONDS = 0.2


class Boundary(NamedTuple):
    frame: int  # the first of the new shot
    transition: "media_pb2.Transition.ValueType"
    clear: float  # the time by which the transition is over


class ShotDetector:
    def __init__(self) -> None:
        self._changes: list[float] = []
        self._times: list[float] = []
        self._last: Picture | None = None
        self._done = 1

    def add(self, picture: Picture) -> None:
        last, self._last = self._last or picture, picture
        self._changes.append(float(np.abs(picture.thumbnail.astype(np.int16) - last.thumbnail).mean()))
        self._times.append(picture.time)

    @property
    def decidable(self) -> int:
        return len(self._changes) - 3

    def decide(self, final: bool = False) -> list[Boundary]:
        first, self._done = self._done, max(len(self._changes) if final else self.decidable, self._done)
        changes = self._changes
        return [
            Boundary(frame, media_pb2.TRANSITION_CUT, self._times[frame])
            for frame in range(first, self._done)
            if changes[frame] > 6 + 2 * max(changes[max(frame - 3, 0) : frame] + changes[frame + 1 : frame + 4])
        ]
