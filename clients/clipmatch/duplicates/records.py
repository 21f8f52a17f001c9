"""What the search for duplicates returns."""

from dataclasses import dataclass

from clipmatch.records import Hit


@dataclass(frozen=True)
class Duplicate(Hit):
    """Two videos, or two ranges, with the same footage."""

    query: str
    verdict: str  # identical, same, version, contained (the query, in the video), contains, or repeated (ranges)
    group: int  # pairs that are linked have one number, from 1
    query_coverage: float  # the share of the query that the video shows
    video_coverage: float
    query_facts: str  # size, codec, bit rate and so on, in words
    video_facts: str
    keep: str | None = None  # the name of the better copy, if deleting the other loses nothing but quality
    keep_reason: str = ""
    query_file_missing: bool = False


class Duplicates(list[Duplicate]):
    """Pairs, group by group."""

    incomplete: tuple[str, ...] = ()  # why a pair may be missing; usually empty
