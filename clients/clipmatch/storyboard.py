"""What a stretch of a video looks like."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from clipmatch.records import Media, Shot


@dataclass(frozen=True)
class Keyframe:
    time: float
    jpeg: bytes = field(repr=False)  # at most 256 pixels on the long side


@dataclass(frozen=True)
class Storyboard:
    media: Media
    shots: tuple[Shot, ...]  # those that touch the stretch, whole
    keyframes: tuple[Keyframe, ...]  # those in the stretch or within three seconds of it

    def keyframe(self, start: float, end: float, near: float | None = None) -> Keyframe | None:
        """The keyframe that stands for a range: the one nearest to its middle, or to the time `near`.

        If the range holds none, it is one from elsewhere in the same shot.
        """
        time = (start + end) / 2 if near is None else near
        shots = (shot for shot in self.shots if shot.start <= time < shot.end)
        choices = self._between(start, end) or [each for shot in shots for each in self._between(shot.start, shot.end)]
        return min(choices, key=lambda keyframe: abs(keyframe.time - time), default=None)

    def _between(self, start: float, end: float) -> Sequence[Keyframe]:
        first, stop = (bisect_left(self.keyframes, time, key=attrgetter("time")) for time in (start, end))
        return self.keyframes[first:stop]
