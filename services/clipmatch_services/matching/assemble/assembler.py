"""Assembles verified segments into occurrences. Every command that reports occurrences comes through here.

DP divides each video's segments into groups, one for each airing. In a group, the shots of the query and those of the
video form a bipartite graph with an edge for each pair of shots that a segment lays on each other. MM drops a group
that cannot cover enough of the query, and OM chooses among the edges that compete for a shot.
"""

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from clipmatch_services.matching import graph
from clipmatch_services.matching.assemble.occurrences import Occurrence, scored
from clipmatch_services.matching.config import AssembleSettings
from clipmatch_services.matching.counts import StageCounts
from clipmatch_services.matching.segment import MatchedSegment, ShotPair
from clipmatch_services.matching.spans import Span, hull
from clipmatch_services.matching.summary import QuerySummary

Edge = tuple[MatchedSegment, ShotPair]


def assemble(
    segments: Iterable[MatchedSegment],
    query: QuerySummary,
    settings: AssembleSettings,
    counts: StageCounts | None = None,
) -> list[Occurrence]:
    """The occurrences among segments that have been through non-maximum suppression, best first."""
    counts, found = counts or StageCounts(), list[Occurrence]()
    ordered = sorted(segments, key=lambda segment: (segment.content.id, segment.ref))
    for _, of_one_video in groupby(ordered, lambda segment: segment.content.id):
        row = list(of_one_video)
        shorter_side = min(query.informative_seconds(query.span), row[0].content.duration)
        needed = min(settings.min_coverage * shorter_side, settings.enough_seconds)
        groups = list(_groups(row, min(settings.repeat_seconds, query.span.duration / 2), settings))
        chosen = [members for group in groups if (members := _choose(group, query, needed, settings))]
        counts.count("dp", len(row), len(groups))
        counts.count("om", len(groups), len(chosen))
        found += (scored(members, query, settings) for members in chosen)
    return sorted(found, key=lambda occurrence: -occurrence.score)


def worth(segment: MatchedSegment, pair: ShotPair, settings: AssembleSettings) -> float:
    """What a pair of shots adds to an explanation of the query, in about the seconds that it surely shows."""
    bonus = segment.query.duration**settings.length_bonus
    return float(segment.confidence * pair.similarity * pair.query.duration * bonus)


def _groups(row: list[MatchedSegment], cost: float, settings: AssembleSettings) -> Iterator[list[MatchedSegment]]:
    """Divides one video's segments so that the groups together show the most of the query, less `cost` for each.

    A group counts each shot of the query once, so another begins only where enough footage comes again.
    """
    spine = _without_overlaps(row)
    shots = np.split(
        _shot_numbers([(s, p) for s in spine for p in s.pairs], 0), np.cumsum([len(s.pairs) for s in spine])
    )
    shown = np.zeros((0, max(map(max, shots[:-1])) + 1))  # seconds of each shot, in each group that is still open
    open_starts, values = np.zeros(0, np.intp), np.zeros(0)
    best, starts = 0.0, []
    for index, segment in enumerate(spine):
        gap = segment.ref.start - spine[index - 1].ref.end if index else 0
        # A shot between two airings goes to the nearer. A group that trails by more than its cost cannot catch up.
        values = values - max(gap, 0) * 1e-2
        kept = (values >= best - cost - gap) & (gap <= settings.bridge_seconds)
        open_starts, values = np.append(open_starts[kept], index), np.append(values[kept], best - cost)
        shown = np.vstack([shown[kept], np.zeros(shown.shape[1])])
        for shot, pair in zip(shots[index], segment.pairs, strict=True):
            gain = (pair.query.duration - shown[:, shot]).clip(0)
            shown[:, shot] += gain
            values += gain
        best = float(values.max())
        starts.append(int(open_starts[values.argmax()]))
    stop = len(spine)
    while stop:
        place = hull([spine[starts[stop - 1]].ref, spine[stop - 1].ref])
        first, last = (bisect_left(row, time, key=lambda segment: segment.ref.start) for time in place.widened(1))
        yield [segment for segment in row[first:last] if place.overlap(segment.ref) > segment.ref.duration / 2]
        stop = starts[stop - 1]


def _without_overlaps(row: list[MatchedSegment]) -> list[MatchedSegment]:
    """Where segments share footage of the video, as when the query uses a shot twice, the heavier stands for them."""
    by_weight = sorted(row, key=lambda segment: -segment.weight)
    first: dict[int, MatchedSegment] = {}
    for number, segment in zip(_clusters([segment.ref for segment in by_weight]).tolist(), by_weight, strict=True):
        first.setdefault(number, segment)
    return sorted(first.values(), key=lambda segment: segment.ref)


def _choose(
    group: list[MatchedSegment], query: QuerySummary, needed: float, settings: AssembleSettings
) -> list[MatchedSegment]:
    """What OM keeps of a group's segments, in the video's order, unless that shows less of the query than is needed."""
    edges = [(segment, pair) for segment in group for pair in segment.pairs]
    rows, columns = _shot_numbers(edges, 0), _shot_numbers(edges, 1)
    weights = np.zeros((rows.max() + 1, columns.max() + 1))
    heaviest: dict[graph.Pair, int] = {}
    for number, cell in enumerate(zip(rows.tolist(), columns.tolist(), strict=True)):
        if (weight := worth(*edges[number], settings)) > weights[cell]:
            weights[cell], heaviest[cell] = weight, number
    seconds = np.array([query.informative_seconds(pair.query) for _, pair in edges])
    if np.sort(seconds)[::-1][: graph.maximum_matching_size(weights > 0)].sum() < needed:
        return []
    chosen = {heaviest[cell] for cell in graph.optimal_matching(weights)}
    if seconds[list(chosen)].sum() < needed:
        return []
    members = []
    for (_, is_chosen), numbers in groupby(range(len(edges)), lambda number: (id(edges[number][0]), number in chosen)):
        run = [edges[number] for number in numbers]
        if is_chosen:
            segment = run[0][0]
            members.append(segment if len(run) == len(segment.pairs) else segment.part(hull([p.query for _, p in run])))
    return sorted(members, key=lambda member: member.ref)


def _shot_numbers(edges: Sequence[Edge], side: int) -> NDArray[np.intp]:
    """A number for each edge's shot on one side (0 for the query), the same for edges that share footage there."""
    order = np.argsort([-segment.weight for segment, _ in edges], kind="stable")
    spans = [(pair.query, pair.ref)[side] for _, pair in edges]
    numbers = np.empty(len(edges), np.intp)
    numbers[order] = _clusters([spans[index] for index in order])
    return numbers


def _clusters(spans: Sequence[Span]) -> NDArray[np.intp]:
    """Numbers spans that come heaviest first. One that shares footage with an earlier one takes its number."""
    leaders: list[tuple[Span, int]] = []  # in order of time
    numbers = []
    for span in spans:
        near = leaders[max(0, bisect_left(leaders, (span,)) - 1) : bisect_left(leaders, (Span(span.end, span.end),))]
        leader, number = max(near, key=lambda each: each[0].overlap(span), default=(None, 0))
        if not (leader and leader.shares(span)):
            number = len(leaders)
            insort(leaders, (span, number))
        numbers.append(number)
    return np.array(numbers, np.intp)
