"""One query and its results, with all that it takes to draw them."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from clipmatch._util.formatting import remarks
from clipmatch._util.timecodes import Clock, clock_of
from clipmatch.errors import NotFoundError
from clipmatch.library import Library
from clipmatch.records import Hit, InLibrary, Match, Shot, ShotPair
from clipmatch.render.answers import Answer
from clipmatch.render.rows import MOST_TILES, Strips, Tile, pairs_of, pictured_range, strips_of, tiles_of
from clipmatch.storyboard import Keyframe, Storyboard

_FETCHES_AT_ONCE = 4


@dataclass(frozen=True)
class Row:
    number: int  # its place among the answer's results
    result: Any
    pairs: Sequence[ShotPair]
    strips: Strips
    remarks: Sequence[str]
    neighbours: Sequence[Any]  # the results in the same video


@dataclass(frozen=True)
class Section:
    answer: Answer
    clock: Clock
    query_tiles: Sequence[Tile]  # empty where each row shows the query itself
    rows: Sequence[Row]
    shots: Sequence[tuple[Shot, Keyframe | None]]


def query_storyboard(library: Library, answer: Answer) -> Storyboard | None:
    return None if answer.query is None else library.storyboard(answer.query, start=answer.start, end=answer.end)


def section_of(
    library: Library,
    answer: Answer,
    query: Storyboard | None,
    *,
    part: slice = slice(None),
    pictured: int | None = None,
    record_start: str | None = None,
) -> Section:
    """Draws some `part` of the results, with keyframes for the first `pictured`."""
    by_video: dict[str, list[Any]] = {}
    numbered = [(number, result) for number, result in enumerate(answer.results) if not isinstance(result, Shot)]
    for _, result in numbered:
        by_video.setdefault(result.video, []).append(result)

    def row(number: int, result: Any) -> Row:
        pairs, strips = pairs_of(result, query), Strips()
        if pictured is None or number < pictured:
            shown = pictured_range(result, pairs)
            with suppress(NotFoundError):  # removed since it was found
                video = library.storyboard(InLibrary(result.video), start=shown.start, end=shown.end)
                strips = strips_of(result, pairs, query, video)
        return Row(number, result, pairs, strips, _remarks(result), by_video[result.video])

    with ThreadPoolExecutor(_FETCHES_AT_ONCE) as fetchers:
        rows = list(fetchers.map(lambda each: row(*each), numbered[part]))
    shots = [
        (shot, query.keyframe(shot.start, shot.end) if query else None)
        for shot in answer.results
        if isinstance(shot, Shot)
    ]
    query_tiles = []
    if query and query.keyframes and not shots and not any(each.strips.above for each in rows):
        query_tiles = tiles_of(query, answer.start, answer.end or query.media.duration)[:MOST_TILES]
    return Section(answer, clock_of(answer.media, record_start), query_tiles, rows, shots)


def _remarks(result: Any) -> list[str]:
    words = [getattr(result, "verdict", "")]
    if isinstance(result, Hit):
        words += remarks(result, partial_is_news=isinstance(result, Match)).split("; ")
        words += ["other sound"] if result.differences.sound == "different" else []
    return [each for each in words if each]
