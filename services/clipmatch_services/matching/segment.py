"""A segment: footage that plays on, unbroken, in both the query and a reference video."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from clipmatch_services.matching.config import FINGERPRINT, VERIFY
from clipmatch_services.matching.evidence import Evidence
from clipmatch_services.matching.findings import Findings
from clipmatch_services.matching.reference import Content
from clipmatch_services.matching.spans import MIN_GAP, Span, hull
from clipmatch_services.matching.transform import Floats, SpatialTransform

Times = TypeVar("Times", float, NDArray[np.float64])


class ShotPair(NamedTuple):
    query: Span
    ref: Span
    similarity: float


@dataclass(frozen=True)
class MatchedSegment:
    content: Content
    pairs: list[ShotPair]  # in the query's order
    frames: range  # in the reference
    shot: int | None = None  # of the reference, if the segment lies within one
    speed: float = 1.0  # of the reference beside the query, on average
    reversed: bool = False  # the reference plays it backwards
    warp: tuple[tuple[float, float], ...] = ()  # if the speed changes, times in the query and in the reference
    jumps: tuple[float, ...] = ()  # until it is verified, the times at which the query leaves a stretch out
    transform: SpatialTransform = field(default_factory=SpatialTransform)
    clear: tuple[Floats, Floats] | None = field(default=None, compare=False)  # each side's cells that were compared
    still: bool = False  # too little moves to tell one frame from the next
    frozen_seconds: float = 0.0  # for so long after it the query stands still, as when it holds its last frame
    nearby_cuts: frozenset[float] = frozenset()  # of the reference
    evidence: Evidence = field(default_factory=Evidence)
    confidence: float = 0.0  # the probability that it is the same footage, once the verifier has seen it
    findings: Findings = field(default_factory=Findings)

    @cached_property
    def query(self) -> Span:
        return Span(self.pairs[0].query.start, self.pairs[-1].query.end)

    @cached_property
    def ref(self) -> Span:
        return hull([self.pairs[0].ref, self.pairs[-1].ref])

    @cached_property
    def weight(self) -> float:
        return sum(pair.similarity * pair.query.duration for pair in self.pairs)

    @property
    def similarity(self) -> float:
        return self.weight / self.query.duration

    @property
    def is_verified(self) -> bool:
        return self.confidence >= VERIFY.threshold

    @property
    def is_sure(self) -> bool:
        return self.confidence >= VERIFY.sure

    def ref_time(self, query_time: Times) -> Times:
        if self.warp:
            return np.interp(query_time, *np.transpose(self.warp))  # type: ignore[no-any-return]
        first, last = self.ref[::-1] if self.reversed else self.ref
        return first + (query_time - self.query.start) * (last - first) / self.query.duration

    def part(self, span: Span) -> Self:
        """What lies in a span of the query."""
        pairs = []
        for pair in self.pairs:
            if pair.query.overlap(span) > 0:
                query = Span(max(pair.query.start, span.start), min(pair.query.end, span.end))
                ref = Span(*sorted(map(self.ref_time, query)))
                pairs.append(pair if query == pair.query else ShotPair(query, ref, pair.similarity))
        frame_rate, kept = len(self.frames) / self.ref.duration, hull([pairs[0].ref, pairs[-1].ref])
        first, stop = (round((time - self.ref.start) * frame_rate) for time in kept)
        return replace(self, pairs=pairs, frames=self.frames[first : max(stop, first + 1)] or self.frames[-1:])

    def unbroken(self) -> list[Self]:
        """The pieces between its jumps, but for those that are too brief to have added to its evidence."""
        if not self.jumps:
            return [self]
        spans = map(Span._make, pairwise([self.query.start, *self.jumps, self.query.end]))
        return [replace(self.part(span), warp=(), jumps=()) for span in spans if span.duration >= 2 * MIN_GAP]

    def clashes(self, other: "MatchedSegment") -> bool:
        """Whether the two cannot belong to one occurrence, as they share footage on either side."""
        return self.query.shares(other.query) or self.ref.shares(other.ref)

    def duplicates(self, other: "MatchedSegment") -> bool:
        """Whether the two lay the same part of the query on the same part of one video."""
        tolerance = 2 * FINGERPRINT.edge_tolerance
        same_place = self.query.shares(other.query, tolerance) and self.ref.shares(other.ref, tolerance)
        return same_place and self.content.id == other.content.id
