"""Chooses the source of each part of an edit.

An edit may use a source's footage twice, so only the query's side is exclusive. The optimal matching is then weighted
interval scheduling, which DP solves.
"""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass

from clipmatch_services.matching.assemble.assembler import worth
from clipmatch_services.matching.config import ALIGN, FINGERPRINT, AssembleSettings
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.spans import Span, gaps


@dataclass(frozen=True)
class Source:
    segment: MatchedSegment
    alternatives: list[MatchedSegment]


def choose_sources(
    segments: Iterable[MatchedSegment], settings: AssembleSettings, spare: Iterable[MatchedSegment] = ()
) -> list[Source]:
    """In the query's order, with no two over the same moment. The `spare` segments serve only as alternatives."""

    def value(segment: MatchedSegment) -> float:
        return sum(worth(segment, pair, settings) for pair in segment.pairs)

    ranked = sorted(segments, key=lambda segment: -value(segment) / segment.query.duration)
    choices = sorted([*ranked, *_remainders(ranked)], key=lambda segment: segment.query.end)
    ends = [choice.query.end for choice in choices]
    best: list[tuple[float, tuple[MatchedSegment, ...]]] = [(0.0, ())]  # among the first so many choices
    for index, choice in enumerate(choices):
        overlap = min(FINGERPRINT.edge_tolerance, choice.query.duration / 2)
        total, chosen = best[bisect_right(ends, choice.query.start + overlap, hi=index)]
        best.append(max(best[-1], (total + value(choice), (*chosen, choice)), key=lambda plan: plan[0]))
    ranked += spare
    return [Source(segment, _alternatives(segment, ranked, settings)) for segment in _abutting(list(best[-1][1]))]


def _remainders(ranked: list[MatchedSegment]) -> Iterable[MatchedSegment]:
    """What each segment has beyond those that are better, where that is enough to stand alone."""
    for rank, segment in enumerate(ranked):
        taken = [better.query for better in ranked[:rank] if better.query.overlap(segment.query) > 0]
        for span in gaps(segment.query, taken) if taken and not segment.still else ():
            if span.duration >= min(1.0, segment.query.duration / 2):
                yield segment.part(span)


def _abutting(chosen: list[MatchedSegment]) -> list[MatchedSegment]:
    """Where two neighbours overlap by a few frames, the one that agrees less gives them up."""
    for index in range(1, len(chosen)):
        before, after = chosen[index - 1 : index + 1]
        if before.query.end > after.query.start and before.similarity < after.similarity:
            chosen[index - 1] = before.part(Span(before.query.start, max(after.query.start, before.query.middle)))
        if (end := chosen[index - 1].query.end) > after.query.start:
            chosen[index] = after.part(Span(end, after.query.end))
    return chosen


def _alternatives(
    source: MatchedSegment, ranked: list[MatchedSegment], settings: AssembleSettings
) -> list[MatchedSegment]:
    fitting = (other for other in ranked if other.query.overlap(source.query) >= ALIGN.most * source.query.duration)
    return [other.part(source.query) for other in fitting if not other.duplicates(source)][: settings.max_alternatives]
