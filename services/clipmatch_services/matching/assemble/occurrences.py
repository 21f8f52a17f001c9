"""An occurrence of the query, with the paper's score: vision by OM, order by DP, and interference."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from clipmatch_services.matching.config import FINGERPRINT, AssembleSettings
from clipmatch_services.matching.findings import Findings, merged
from clipmatch_services.matching.graph import Similarity, clip_similarity
from clipmatch_services.matching.segment import MatchedSegment, ShotPair
from clipmatch_services.matching.spans import MIN_GAP, Span, gaps, hull
from clipmatch_services.matching.summary import QuerySummary


@dataclass(frozen=True)
class Occurrence:
    segments: list[MatchedSegment]  # in the video's order
    pairs: list[ShotPair]  # in the query's order
    similarity: Similarity
    score: float
    coverage: float
    missing: list[Span]
    inserted: list[Span]
    findings: Findings
    whole: Span  # of the query

    @property
    def query(self) -> Span:
        return hull([pair.query for pair in self.pairs])

    @property
    def ref(self) -> Span:
        return hull([pair.ref for pair in self.pairs])

    @property
    def extent(self) -> tuple[Span, Span]:
        """On both sides, with what both hold at the query's very start or end, such as the black before a fade."""
        query, ref = self.query, self.ref
        for gap in self.findings.shared_gaps:
            is_at_an_end = min(abs(own - outer) for own, outer in zip(gap.query, self.whole, strict=True)) < 1e-3
            if is_at_an_end and min(gap.query.overlap(self.query), gap.ref.overlap(self.ref)) > -1e-3:
                query, ref = hull([query, gap.query]), hull([ref, gap.ref])
        return query, ref

    @property
    def confidence(self) -> float:
        """That of its surest segment, since one is enough for it to be the same footage."""
        return max(segment.confidence for segment in self.segments)

    @property
    def reordered(self) -> bool:
        direction = -1 if all(segment.reversed for segment in self.segments) else 1
        return any(direction * (later.ref.start - earlier.ref.start) < 0 for earlier, later in pairwise(self.pairs))


def scored(members: list[MatchedSegment], summary: QuerySummary, settings: AssembleSettings) -> Occurrence:
    verified = [pair for member in members for pair in member.pairs]
    query_shots = _shots(summary.span, summary.cuts, [pair.query for pair in verified])
    ref_span = hull([member.ref for member in members])
    cuts = frozenset().union(*(member.nearby_cuts for member in members))
    ref_shots = _shots(ref_span, cuts, [pair.ref for pair in verified])
    weights = np.zeros((len(query_shots), len(ref_shots)))
    edges = {}
    for pair in sorted(verified, key=lambda pair: pair.query.duration):
        edge = _shot_at(query_shots, pair.query.middle), _shot_at(ref_shots, pair.ref.middle)
        weights[edge], edges[edge] = pair.similarity, pair
    counted = [
        row
        for row, shot in enumerate(query_shots)
        if weights[row].any() or summary.informative_seconds(shot) > shot.duration / 2
    ]
    similarity = clip_similarity(weights[counted], settings)
    pairs = [edges[counted[row], column] for row, column in similarity.pairs]

    missing = [
        gap for gap in gaps(summary.span, [p.query for p in pairs]) if summary.informative_seconds(gap) >= MIN_GAP
    ]
    findings = merged(member.findings for member in members)
    return Occurrence(
        segments=members,
        pairs=pairs,
        similarity=similarity,
        score=similarity.score * settings.change_discount**findings.penalties,
        coverage=1 - sum(gap.duration for gap in missing) / summary.span.duration,
        missing=missing,
        inserted=gaps(ref_span, [pair.ref for pair in pairs]),
        findings=findings,
        whole=summary.span,
    )


def _shots(whole: Span, cuts: Iterable[float], matched: Sequence[Span]) -> list[Span]:
    """One side's shots: each matched one, and between them the rest, divided at its own cuts."""
    shots = list(matched)
    for gap in gaps(whole, matched):
        inner = sorted(
            cut for cut in cuts if gap.start + FINGERPRINT.edge_tolerance < cut < gap.end - FINGERPRINT.edge_tolerance
        )
        shots += (Span(start, end) for start, end in pairwise([gap.start, *inner, gap.end]))
    return sorted(shots)


def _shot_at(shots: list[Span], time: float) -> int:
    return max(0, bisect_right(shots, time, key=lambda shot: shot.start) - 1)
