"""What every format is written from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import IO, TYPE_CHECKING, Any

from clipmatch.concepts.records import Line
from clipmatch.records import Filter, InLibrary, Media, Program, Video

if TYPE_CHECKING:
    from clipmatch.library import Library


@dataclass(frozen=True)
class Answer:
    """One query and its results: shots, or records with `video`, `video_info`, `start` and `end`."""

    name: str  # the query, as it is to be shown
    query: str | bytes | IO[bytes] | InLibrary | Program | None  # the source of its pictures; None for words
    media: Media | None  # the query's facts: `results.report.query`
    results: Sequence[Any]
    start: float = 0  # the part of the query that was used
    end: float | None = None
    incomplete: Sequence[str] = ()  # why results may be missing: `results.report.incomplete`
    notice: str = ""  # why the query can match nothing: `results.report.notice`


@dataclass(frozen=True)
class Export:
    library: "Library"
    kind: type  # the class of the results
    answers: Sequence[Answer]
    record_start: str | None = None  # the timecode of a query's first frame, if not its own
    where: Filter | None = None  # the videos that were searched, whose gaps a report of airings shows


@dataclass(frozen=True)
class VideoRange:
    video: str
    start: float
    end: float
    video_info: Video
    lines: Sequence[Line] = ()


def video_ranges(library: "Library", results: Iterable[Any]) -> list[VideoRange]:
    """Adds the facts of their videos to results that only name them, as those of `find` do."""
    facts = cache(lambda collection, video: holder_of(library, collection).get(video))
    return [
        VideoRange(
            each.video,
            each.start,
            each.end,
            facts(getattr(each, "collection", ""), each.video),
            getattr(each, "lines", ()),
        )
        for each in results
    ]


def holder_of(library: "Library", collection: str) -> "Library":
    """Where to look a result's video up. Other collections of the query may have videos of the same name."""
    return library.in_collection(collection) if collection else library


def by_query(library: "Library", results: Iterable[Any]) -> list[Answer]:
    """Answers from results whose own `query` names a library video. No results make one empty answer."""
    groups: dict[str, list[Any]] = {}
    for result in results:
        groups.setdefault(result.query, []).append(result)
    answers = [Answer(name, InLibrary(name), library.get(name), found) for name, found in groups.items()]
    return answers or [Answer("The library", None, None, [])]
