"""Times, names and how a result differs, in words: the same in the terminal, on the page and in files."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime

from clipmatch.records import Box, Hit, TimeRange

_WHOLE_FRAME = 0.9  # of the area; registration is not exact enough to speak of less
_SAME_SPEED = 0.02
_WHOLE_QUERY = 0.98
_MOST_LISTED = 3


def printable(text: str) -> str:
    """Spells out control characters, so that a name can neither break a line nor command the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], text)


def enum_word(name: str) -> str:
    """Such as pan for CAMERA_MOTION_PAN."""
    return name.rpartition("_")[2].lower()


def clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(max(seconds, 0) * 1000), 60_000)
    return f"{minutes // 60}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"


def local_time(moment: datetime) -> str:
    return moment.astimezone().isoformat(" ", "seconds")


def remarks(hit: Hit, partial_is_news: bool = True, sides: tuple[str, str] = ("query", "video")) -> str:
    return "; ".join(_remarks(hit, partial_is_news, *sides))


def _remarks(hit: Hit, partial_is_news: bool, query: str, video: str) -> Iterator[str]:
    differences = hit.differences
    if hit.aired_at:
        yield f"aired {local_time(hit.aired_at)}"
    if differences.still:
        yield "still, matched by picture"
    if partial_is_news and differences.coverage < _WHOLE_QUERY:
        yield f"{differences.coverage:.0%} of the {query}"
    if differences.missing:
        yield f"lacks the {query}'s {_listed([_stretch(each) for each in differences.missing])}"
    if differences.inserted:
        yield f"inserts {_listed([_stretch(each) for each in differences.inserted])}"
    if differences.reordered:
        yield "reordered"
    if differences.speed and abs(differences.speed - 1) > _SAME_SPEED:
        yield f"{differences.speed:.2f}x speed"
    if differences.mirrored:
        yield "mirrored"
    if differences.quarter_turns:
        yield f"turned {90 * differences.quarter_turns}° anticlockwise"
    if (area := _area(differences.region)) < _WHOLE_FRAME:
        yield f"fills {area:.0%} of the {video}'s frame"
    if (area := _area(differences.query_region)) < _WHOLE_FRAME:
        yield f"shows {area:.0%} of the {query}'s frame"
    if differences.picture_changes:
        yield f"picture differs at {_listed([clock(each.time) for each in differences.picture_changes])}"


def _area(box: Box | None) -> float:
    return (box.right - box.left) * (box.bottom - box.top) if box else 1


def _stretch(stretch: TimeRange) -> str:
    return f"{clock(stretch.start)}-{clock(stretch.end)}"


def _listed(items: Sequence[str]) -> str:
    more = len(items) - _MOST_LISTED
    return ", ".join(items[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")
