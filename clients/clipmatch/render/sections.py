"""One query and its results, with all that it takes to draw them."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from clipmatch._util.formatting import remarks
from clipmatch._util.timecodes import Clock, clock_of
from clipmatch._util.untraced import Untraced
from clipmatch._util.warnings import file_warnings
from clipmatch.duplicates.records import Duplicate
from clipmatch.duplicates.wording import describe
from clipmatch.errors import NotFoundError
from clipmatch.library import Library
from clipmatch.records import Hit, InLibrary, Match, Media, Shot, ShotPair, TimeRange
from clipmatch.render.answers import Answer, holder_of
from clipmatch.render.rows import MAX_TILES, Strips, Tile, pairs_of, pictured_range, strips_of, tiles_of
from clipmatch.storyboard import Keyframe, Storyboard

_FETCHES_AT_ONCE = 4


@dataclass(frozen=True)
class Row:
    number: int  # its place among the answer's results
    result: Any
    query: Media | None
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

    @property
    def asked(self) -> TimeRange:
        """The part of the query that was used."""
        duration = self.answer.media.duration if self.answer.media else 0
        return TimeRange(self.answer.start, min(self.answer.end or duration, duration))

    @property
    def without_source(self) -> Iterator[TimeRange]:
        """The parts of a traced edit for which no source was found."""
        untraced = Untraced(self.asked.start)
        return filter(None, [*map(untraced.before, self.answer.results), untraced.until(self.asked.end)])


def query_storyboard(library: Library, answer: Answer) -> Storyboard | None:
    return None if answer.query is None else library.storyboard(answer.query, start=answer.start, end=answer.end)


def section_of(
    library: Library,
    answer: Answer,
    query: Storyboard | None,
    *,
    part: slice = slice(None),
    pictured: int | None = None,
    max_tiles: int = MAX_TILES,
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
            shown = pictured_range(result, pairs, max_tiles)
            with suppress(NotFoundError):  # removed since it was found
                holder = holder_of(library, result.video_info.collection)
                video = holder.storyboard(InLibrary(result.video), start=shown.start, end=shown.end)
                strips = strips_of(result, pairs, query, video, max_tiles)
        return Row(number, result, answer.media, pairs, strips, remarks_on(result), by_video[result.video])

    with ThreadPoolExecutor(_FETCHES_AT_ONCE) as fetchers:
        rows = list(fetchers.map(lambda each: row(*each), numbered[part]))
    shots = [
        (shot, query.keyframe(shot.start, shot.end) if query else None)
        for shot in answer.results
        if isinstance(shot, Shot)
    ]
    query_tiles = []
    if query and query.keyframes and not shots and not any(each.strips.above for each in rows):
        query_tiles = tiles_of(query, answer.start, answer.end or query.media.duration)[:max_tiles]
    return Section(answer, clock_of(answer.media, record_start), query_tiles, rows, shots)


def warnings_of(answer: Answer) -> list[str]:
    """What the command would say beside its results."""
    warnings = [f"Warning: {each}" for each in file_warnings(answer.media)] if answer.media else []
    return [*warnings, *filter(None, [answer.notice]), *(f"Incomplete: {cause}" for cause in answer.incomplete)]


def remarks_on(result: Any) -> list[str]:
    if isinstance(result, Duplicate):
        return [*describe(result), *([f"keep {result.keep}: {result.keep_reason}"] if result.keep else [])]
    words = [getattr(result, "verdict", "")]
    if isinstance(result, Hit):
        words += remarks(result, partial_is_news=isinstance(result, Match)).split("; ")
    return [each for each in words if each]
