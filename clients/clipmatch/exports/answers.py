"""What every format is written from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Any

from clipmatch.records import InLibrary, Media

if TYPE_CHECKING:
    from clipmatch.library import Library


@dataclass(frozen=True)
class Answer:
    """One query and its results: shots, or records with `video`, `video_info`, `start` and `end`."""

    name: str  # the query, as it is to be shown
    query: str | bytes | IO[bytes] | InLibrary | None  # where its pictures come from; None for a query in words
    media: Media | None  # the query's facts: `results.report.query`
    results: Sequence[Any]


@dataclass(frozen=True)
class Export:
    library: "Library"
    kind: type  # the class of the results
    answers: Sequence[Answer]
    record_start: str | None = None  # the timecode of a query's first frame, if not its own
