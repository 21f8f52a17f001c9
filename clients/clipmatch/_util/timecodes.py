"""SMPTE timecode: a label for a count of frames, in whole numbers throughout."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction

from clipmatch.errors import InvalidInputError
from clipmatch.records import Media

DEFAULT_RATE = Fraction(25)  # where there is only a still image or a sound

_STANDARD_RATES = [Fraction(whole * 1000, divisor) for whole in (24, 30, 48, 60, 120) for divisor in (1000, 1001)]
_SAME_RATE = 0.0001  # containers round 30000/1001 to 29.97


@dataclass(frozen=True)
class Clock:
    """How the frames of a video or a timeline are labelled."""

    rate: Fraction
    drop_frame: bool = False
    origin: int = 0  # frames from midnight to the first frame

    @property
    def base(self) -> int:
        """Labels in a second."""
        return max(round(self.rate), 1)

    @property
    def _dropped(self) -> int:
        """Labels that are skipped as each minute begins, but for every tenth."""
        return self.base // 15 if self.drop_frame else 0

    def frame_at(self, seconds: float) -> int:
        return round(Fraction(seconds) * self.rate)

    def label(self, frame: int) -> str:
        """The timecode of a frame, counted from the first. It starts again at midnight."""
        count, minute = self.origin + frame, 60 * self.base - self._dropped
        tens, rest = divmod(count, 10 * minute + self._dropped)
        count += self._dropped * (9 * tens + max(rest - self._dropped, 0) // minute)
        seconds, frames = divmod(count, self.base)
        separator = ";" if self.drop_frame else ":"
        return f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{separator}{frames:02}"

    def starting_at(self, timecode: str) -> "Clock":
        hours, minutes, seconds, frames, drop_frame = fields(timecode)
        if drop_frame and (self.base % 30 or self.rate == self.base):
            raise InvalidInputError(
                f"{timecode} is drop-frame, but the video runs at {float(self.rate):.5g} frames a second; "
                "write it with colons.",
                "TIMECODE",
            )
        clock = Clock(self.rate, drop_frame)
        minutes += 60 * hours
        if frames >= self.base or (minutes % 10 and not seconds and frames < clock._dropped):
            raise InvalidInputError(f"No frame is labelled {timecode} at {float(self.rate):.5g} a second.", "TIMECODE")
        skipped = clock._dropped * (minutes - minutes // 10)
        return replace(clock, origin=(60 * minutes + seconds) * self.base + frames - skipped)


def fields(timecode: str) -> tuple[int, int, int, int, bool]:
    """Hours, minutes, seconds, frames, and whether it is drop-frame."""
    found = re.fullmatch(r"([01]?\d|2[0-3])[:;]([0-5]\d)[:;]([0-5]\d)[:;](\d{2,3})", timecode.strip())
    if not found:
        raise InvalidInputError(f"Write {timecode!r} as HH:MM:SS:FF, or as HH:MM:SS;FF for drop-frame.", "TIMECODE")
    hours, minutes, seconds, frames = map(int, found.groups())
    return hours, minutes, seconds, frames, ";" in timecode


def clock_of(media: Media | None, start: str | None = None, rate: Fraction = DEFAULT_RATE) -> Clock:
    """A file's clock, from `start` or else from its own start timecode. `rate` serves a file that has none."""
    rate = (media and media.frame_rate) or rate
    clock = Clock(next((each for each in _STANDARD_RATES if abs(rate / each - 1) < _SAME_RATE), rate))
    if start is not None:
        return clock.starting_at(start)
    with suppress(InvalidInputError):  # the tag is free text, and mostly absent
        return clock.starting_at(media.start_timecode if media else "")
    return clock
