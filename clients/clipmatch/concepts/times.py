"""Times as people write them in subtitles and annotations."""

import re

from clipmatch._util import timecodes
from clipmatch._util.text_files import refusal
from clipmatch.concepts.words import folded
from clipmatch.records import Media

_LONGEST = 40  # characters
_NUMBER = r"(\d+(?:[.,]\d*)?|[.,]\d+)"
_CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]?\d(?:[.,]\d*)?)")
_UNITS = re.compile(rf"(?:{_NUMBER}h)?(?:{_NUMBER}m(?:in)?)?(?:{_NUMBER}s(?:ec(?:ond)?s?)?)?(?:{_NUMBER}ms)?")
_TIMECODE = re.compile(r"\d+([:;]\d+){3}")
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2},\d{3}")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,'])\d{3}(\1\d{3})*(?!\1)[.,]\d+")  # 1,234.5 and 1.234,5


def seconds(text: str, media: Media | None = None, *, unit: float = 1.0, is_length: bool = False) -> float:
    """A bare number counts in `unit` seconds. A timecode needs the `media`, for its rate and its start timecode."""
    plain = folded(text).replace(" ", "") if len(text) <= _LONGEST else ""
    if grouped := _GROUPED.fullmatch(plain):
        plain = plain.replace(grouped[1], "").replace(",", ".")
    if _AMBIGUOUS.fullmatch(plain):
        raise refusal(f"{text} could be {plain.replace(',', '')} or {plain.replace(',', '.')}; write one of those")
    if re.fullmatch(rf"{_NUMBER}(e[+-]?\d\d?)?", plain):
        return _number(plain) * unit
    if found := _CLOCK.fullmatch(plain):
        return sum(_number(part) * scale for part, scale in zip(found.groups("0"), (3600, 60, 1), strict=True))
    if plain and (found := _UNITS.fullmatch(plain)):
        return sum(_number(part) * scale for part, scale in zip(found.groups("0"), (3600, 60, 1, 0.001), strict=True))
    if media and _TIMECODE.fullmatch(plain):
        clock = timecodes.clock_of(media)
        frames = clock.starting_at(plain).origin - (0 if is_length else clock.origin)
        if frames < 0:
            raise refusal(f"{text} is before the video's first frame, which is {media.start_timecode}")
        return float(frames / clock.rate)
    raise refusal(f"{text[:_LONGEST]!r} is not a time; write seconds or H:MM:SS, such as 75.5 or 0:01:15.5")


def _number(text: str) -> float:
    return float(text.replace(",", "."))
