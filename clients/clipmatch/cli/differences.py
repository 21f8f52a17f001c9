"""How a result differs from its query, in words."""

from collections.abc import Iterator, Sequence

from clipmatch.cli.output import clock, local_time
from clipmatch.records import Box, Hit, TimeRange

_WHOLE_FRAME = 0.9  # of the area; registration is not exact enough to speak of less
_SAME_SPEED = 0.02
_WHOLE_QUERY = 0.98
_MOST_LISTED = 3


def remarks(hit: Hit, partial_is_news: bool = True) -> str:
    return "; ".join(_remarks(hit, partial_is_news))


def _remarks(hit: Hit, partial_is_news: bool) -> Iterator[str]:
    differences = hit.differences
    if hit.aired_at:
        yield f"aired {local_time(hit.aired_at)}"
    if differences.still:
        yield "still, matched by picture"
    if partial_is_news and differences.coverage < _WHOLE_QUERY:
        yield f"{differences.coverage:.0%} of the query"
    if differences.missing:
        yield f"lacks the query's {_listed([_stretch(each) for each in differences.missing])}"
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
        yield f"fills {area:.0%} of the video's frame"
    if (area := _area(differences.query_region)) < _WHOLE_FRAME:
        yield f"shows {area:.0%} of the query's frame"
    if differences.picture_changes:
        yield f"picture differs at {_listed([clock(each.time) for each in differences.picture_changes])}"


def _area(box: Box | None) -> float:
    return (box.right - box.left) * (box.bottom - box.top) if box else 1


def _stretch(stretch: TimeRange) -> str:
    return f"{clock(stretch.start)}-{clock(stretch.end)}"


def _listed(items: Sequence[str]) -> str:
    more = len(items) - _MOST_LISTED
    return ", ".join(items[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")
