"""Notices the stretches of a live stream in which nothing was decoded, whatever the cause."""

from collections import deque
from collections.abc import Iterable, Iterator
from statistics import median_low

from clipmatch.v1.media_pb2 import Part, TimeRange
from clipmatch.v1.monitoring_pb2 import WatchResponse

_MIN_SECONDS = 0.5
_MIN_FRAMES = 4  # a camera may send one frame a second
_REMEMBERED_STEPS = 9


class Dropouts:
    def __init__(self) -> None:
        self._found: deque[TimeRange] = deque()
        self._steps = deque([1.0], maxlen=_REMEMBERED_STEPS)
        self._latest = 0.0

    def watch(self, parts: Iterable[Part]) -> Iterator[Part]:
        for part in parts:
            self._found += part.chunk.lost
            for time in part.chunk.frame_times:
                self._add(time)
            yield part

    def among(self, responses: Iterable[WatchResponse]) -> Iterator[WatchResponse]:
        """The responses, with each dropout before the first that could follow it."""
        for response in responses:
            while self._found:
                yield WatchResponse(missed=self._found.popleft())
            yield response

    def _add(self, time: float) -> None:
        step, usual = time - self._latest, median_low(self._steps)
        if step > max(_MIN_SECONDS, _MIN_FRAMES * usual):
            self._found.append(TimeRange(start=self._latest + usual, end=time))
        if step > 0:
            self._steps.append(step)
        self._latest = time
