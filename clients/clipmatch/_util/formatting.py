"""Times, names and how a result differs, in words: the same in the terminal, on the page and in files."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from clipmatch._util.likeness import area, is_part, is_retimed
from clipmatch.records import Box, Differences, Hit, PictureChange, TimeRange

_MIN_WHOLE_QUERY = 0.98
_MAX_LISTED = 3
_MIN_MOST_OF_FRAME = 0.6
_EDGE_SECONDS = 0.3
_OPPOSITES = {"muted": "added", "added": "muted"}
_PICTURE_CHANGES = {"altered": "picture differs", "captions": "captions differ"}
_SOUND_CHANGES = {
    "replaced": "other sound",
    "mixed": "mixed with other sound",
    "muted": "muted",
    "added": "has sound that the {query} lacks",
}


def probability(share: float) -> str:
    """As a percentage that is never rounded up to certainty."""
    return f"{min(math.floor(share * 1000), 999) / 10:.1f}%"


def printable(text: str) -> str:
    """Spells out control characters, so that a name can neither break a line nor command the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], text)


def enum_word(name: str) -> str:
    """Such as pan for CAMERA_MOTION_PAN."""
    return name.rpartition("_")[2].lower()


def clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(max(seconds, 0) * 1000), 60_000)
    return f"{minutes // 60}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"


def roughly(seconds: float) -> str:
    """An estimate of a length of time."""
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} minutes" if seconds < 2 * 3600 else f"{seconds / 3600:,.0f} hours"


def local_time(moment: datetime) -> str:
    return moment.astimezone().isoformat(" ", "seconds")


def remarks(hit: Hit, partial_is_news: bool = True, sides: tuple[str, str] = ("query", "video")) -> str:
    """How the video differs from the query. Every remark has the video as its subject."""
    words = [f"aired {local_time(hit.aired_at)}"] if hit.aired_at else []
    if partial_is_news and hit.differences.coverage < _MIN_WHOLE_QUERY:
        words.append(f"{hit.differences.coverage:.0%} of the {sides[0]}")
    return "; ".join([*words, *difference_remarks(hit.differences, TimeRange(hit.start, hit.end), *sides)])


def airing_remarks(airing: Hit) -> str:
    """How a stream, which is the query of `watch`, differs from the clip. Changes are timed on the clip's clock."""
    said = airing.differences
    sound_changes = (replace(change, kind=_OPPOSITES.get(change.kind, change.kind)) for change in said.sound_changes)
    turned_round = replace(
        said,
        missing=said.inserted,
        inserted=said.missing,
        speed=said.speed and 1 / said.speed,
        quarter_turns=said.quarter_turns if said.mirrored else -said.quarter_turns % 4,
        rotation=said.rotation if said.mirrored else -said.rotation,
        zoom=1 / (1 + said.zoom) - 1,
        region=said.query_region,
        query_region=said.region,
        colour=said.colour and ("added" if said.colour == "lost" else "lost"),
        sound_offset=-said.sound_offset,
        sound_changes=tuple(sound_changes),
    )
    return "; ".join(difference_remarks(turned_round, TimeRange(airing.start, airing.end), "clip", "stream"))


def difference_remarks(said: Differences, whole: TimeRange, query: str, video: str) -> Iterator[str]:
    """`query` and `video` are the names of the two sides. A change that lasts for the `whole` is given no times."""
    if said.by_sound:
        yield "matched by sound"
    if said.still:
        yield "still, matched by picture"
    yield from _editing_remarks(said, query, video)
    yield from _framing_remarks(said, query, video)
    if said.colour:
        yield "black and white" if said.colour == "lost" else f"in colour, unlike the {query}"
    for kind, words in _PICTURE_CHANGES.items():
        if changes := [change for change in said.picture_changes if change.kind == kind]:
            yield f"{words} {_when_and_where(changes, whole)}"
    if said.sound_offset:
        yield f"sound {abs(said.sound_offset):.2f} s {'late' if said.sound_offset > 0 else 'early'}"
    for kind, words in _SOUND_CHANGES.items():
        if spans := [TimeRange(change.start, change.end) for change in said.sound_changes if change.kind == kind]:
            yield f"{words.format(query=query)} {_when(spans, whole)}"
    if said.uncertain:
        yield f"cannot tell whether the {' or the '.join(said.uncertain)} was changed"


def _editing_remarks(said: Differences, query: str, video: str) -> Iterator[str]:
    if said.missing:
        yield f"lacks the {query}'s {_listed(said.missing)}"
    if said.inserted:
        yield f"inserts {_listed(said.inserted)}"
    if said.reordered:
        yield "reordered"
    if said.reversed:
        yield f"the {video} plays it backwards"
    if is_retimed(said):
        factor = max(said.speed, 1 / said.speed)
        yield f"the {video} plays {round(factor, 2):g}x {'faster' if said.speed > 1 else 'slower'}"


def _framing_remarks(said: Differences, query: str, video: str) -> Iterator[str]:
    if said.mirrored:
        yield "mirrored"
    if degrees := round((90 * said.quarter_turns + said.rotation + 180) % 360 - 180):
        yield f"turned {abs(degrees)}°" + ("" if degrees == -180 else " anticlockwise" if degrees > 0 else " clockwise")
    if said.zoom:
        yield f"zooms {'in' if said.zoom > 0 else 'out'} by {abs(said.zoom):.0%}"
    elif said.letterboxed:
        yield "other borders"
    else:
        if is_part(said.query_region):
            yield f"shows {area(said.query_region):.0%} of the {query}'s frame"
        if is_part(said.region):
            yield f"shows the {query} in {area(said.region):.0%} of its own frame"


def _when_and_where(changes: Sequence[PictureChange], whole: TimeRange) -> str:
    """The largest first, so that a corner's clock does not hide another sponsor."""
    places: dict[str, dict[str, None]] = {}
    for change in sorted(changes, key=lambda change: -area(change.region)):
        places.setdefault(_when([TimeRange(change.time, change.end)], whole), {})[_place(change.region)] = None
    return _some([f"{when} ({', '.join(where)})" for when, where in places.items()])


def _place(box: Box | None) -> str:
    if not box or area(box) > _MIN_MOST_OF_FRAME:
        return "most of it"
    row = ("top", "", "bottom")[min(int(1.5 * (box.top + box.bottom)), 2)]
    column = ("left", "", "right")[min(int(1.5 * (box.left + box.right)), 2)]
    return f"{row} {column}".strip() or "centre"


def _when(spans: Sequence[TimeRange], whole: TimeRange) -> str:
    lasts = spans[0].start - whole.start < _EDGE_SECONDS and whole.end - spans[0].end < _EDGE_SECONDS
    return "throughout" if lasts else f"at {_listed(spans)}"


def _listed(spans: Sequence[TimeRange]) -> str:
    return _some([f"{clock(span.start)}-{clock(span.end)}" for span in spans])


def _some(items: Sequence[str]) -> str:
    more = len(items) - _MAX_LISTED
    return ", ".join(items[:_MAX_LISTED]) + (f" and {more} more" if more > 0 else "")
