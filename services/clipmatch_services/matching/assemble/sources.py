"""Chooses, for each stretch of an edit, the proven stretch that is its source."""

from collections.abc import Iterable
from dataclasses import dataclass

from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.spans import gaps

_MAX_ALTERNATIVES = 20


@dataclass(frozen=True)
class Source:
    segment: MatchedSegment
    alternatives: list[MatchedSegment]


def choose_sources(segments: Iterable[MatchedSegment]) -> list[Source]:
    """In the query's order, with no two over the same moment."""
    verified = sorted((segment for segment in segments if segment.is_verified), key=_merit, reverse=True)
    chosen: list[MatchedSegment] = []
    for segment in verified:
        taken = [other.query for other in chosen if other.query.overlap(segment.query) > 0]
        if not taken:
            chosen.append(segment)
        elif segment.moves_alike:
            free = gaps(segment.query, taken)
            chosen += (segment.part(span) for span in free if span.duration >= min(1.0, segment.query.duration / 2))
    chosen.sort(key=lambda segment: segment.query)
    return [Source(segment, _alternatives(segment, verified)) for segment in chosen]


def _merit(segment: MatchedSegment) -> float:
    """Of two that agree about as well, the longer explains the edit with fewer cuts."""
    return float(segment.similarity * segment.query.duration**0.15)


def _alternatives(source: MatchedSegment, verified: list[MatchedSegment]) -> list[MatchedSegment]:
    fitting = (other for other in verified if other.query.overlap(source.query) >= 0.8 * source.query.duration)
    elsewhere = [other.part(source.query) for other in fitting if not other.rivals(source)]
    return elsewhere[:_MAX_ALTERNATIVES]
