"""Turns a file's timestamps into seconds from its first shown frame, which only ever go forward."""

import math
from typing import Generic, TypeVar

T = TypeVar("T")

MAX_DROPOUT_SECONDS = 300.0  # in a broadcast stream, a longer leap is a splice of two recordings
_MAX_STUTTER = 0.5  # a longer step back is a clock that started again
_MAX_LEAD = 10.0  # of sound over pictures, or the reverse, in the order of a file
_SUSPECT_LEAP = 0.5
_TICK = 1e-4


class Clock:
    def __init__(self, spliceable: bool) -> None:
        """`spliceable` says that the format allows its clock to leap, as MPEG-TS does."""
        self._longest_leap = MAX_DROPOUT_SECONDS if spliceable else math.inf
        self.origin = 0.0
        self.started = False
        self.latest = 0.0
        self.end = 0.0
        self._sound_origin: float | None = None  # the origin by which sound was last placed

    def resume(self, first: float, last: float) -> None:
        """As if frames with these stamps, and any between them, had been placed."""
        self.origin, self.started = first, True
        self.latest = self.end = round(last - first, 9)

    def place(self, stamp: float | None, duration: float) -> float:
        """The time of the next frame of the leading stream."""
        time = self.end
        if stamp is not None:
            step = stamp - self.origin - self.latest
            if not self.started or not -_MAX_STUTTER < step < self._longest_leap:
                self.origin = stamp - self.end
            time = stamp - self.origin
        # Rounding keeps a frame at exactly 10 s out of the chunk that ends there, whatever the origin.
        time = round(max(time, self.latest + _TICK) if self.started else time, 9)
        self.started, self.latest, self.end = True, time, time + duration
        return time

    def follow(self, stamp: float | None, expected: float) -> float:
        """The time of sound that goes with the frames, or `expected` while the two are on either side of a splice."""
        if stamp is None:
            return expected
        time = stamp - self.origin
        # When the frames set a new origin, sound may step back, since a capture's sound precedes its first frame.
        may_step_back = self._sound_origin != self.origin
        in_step = abs(time - self.latest) < _MAX_LEAD and (may_step_back or time > expected - _MAX_STUTTER)
        if not (in_step or 0 < time - expected < _MAX_LEAD):
            return expected
        self._sound_origin = self.origin
        return time


class WildStampFilter(Generic[T]):
    """One damaged timestamp must not move all later frames. A frame that leaps waits for the next to bear it out."""

    def __init__(self) -> None:
        self._last: float | None = None
        self._suspect: tuple[T, float] | None = None

    def push(self, frame: T, stamp: float | None) -> list[tuple[T, bool]]:
        """Takes a frame with its stamp in seconds. Returns the frames that can go on, each with whether it is wild."""
        released = []
        if self._suspect:
            (suspect, leapt_to), self._suspect = self._suspect, None
            stamps = [each for each in (self._last, leapt_to, stamp) if each is not None]
            is_wild = stamps[0] < stamps[-1] and stamps != sorted(stamps)
            released.append((suspect, is_wild))
            self._last = self._last if is_wild else leapt_to
        if self._last is not None and stamp is not None and abs(stamp - self._last) > _SUSPECT_LEAP:
            self._suspect = frame, stamp
            return released
        self._last = stamp
        return [*released, (frame, False)]

    def flush(self) -> list[tuple[T, bool]]:
        suspect, self._suspect = self._suspect, None
        return [(suspect[0], False)] if suspect else []
