"""The proof's result: footage that plays on, unbroken, in both the query and a video."""

from dataclasses import dataclass, field, replace
from enum import Enum
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from clipmatch_services.matching.findings import Findings
from clipmatch_services.matching.reference import Content
from clipmatch_services.matching.spans import Span
from clipmatch_services.matching.transform import SpatialTransform

SLACK = 0.13  # seconds by which two sightings of one edge may differ
_SAME_SPEED = 0.01
_CONVINCING = 0.7

Times = TypeVar("Times", float, NDArray[np.float64])


class Proof(Enum):
    MOTION = "it moves alike"
    PICTURE = "it moves too little or too steadily to tell, and the pictures agree"
    PLACE = "it looks alike, and adjoins proven footage"
    NONE = "it looks alike, which counts only beside proven footage"


class ShotPair(NamedTuple):
    query: Span
    ref: Span
    similarity: float


@dataclass(frozen=True)
class MatchedSegment:
    content: Content
    pairs: list[ShotPair]
    frames: range  # in the video
    shot: int | None  # of the video, if it lies within one
    speed: float  # of the video, beside the query
    transform: SpatialTransform
    proof: Proof
    still: bool
    agreement_needed: float  # of its keyframes, to make up for what the motion left unproven; above 1 if nothing can
    nearby_cuts: frozenset[float]  # of the video
    findings: Findings = field(default_factory=Findings)
    confidence: float = 1.0  # the probability that it is the same footage
    reversed: bool = False  # the reference plays it backwards

    @property
    def query(self) -> Span:
        return Span(self.pairs[0].query.start, self.pairs[-1].query.end)

    @property
    def ref(self) -> Span:
        return Span(self.pairs[0].ref.start, self.pairs[-1].ref.end)

    @property
    def weight(self) -> float:
        return sum(pair.similarity * pair.query.duration for pair in self.pairs)

    @property
    def similarity(self) -> float:
        return self.weight / self.query.duration

    @property
    def is_verified(self) -> bool:
        return self.proof != Proof.NONE

    @property
    def moves_alike(self) -> bool:
        return self.proof == Proof.MOTION

    @property
    def is_convincing(self) -> bool:
        """Whether it can stand for a match though it is a small part of the query."""
        return self.moves_alike and self.similarity >= _CONVINCING

    @property
    def is_provable(self) -> bool:
        """Whether it is proven, or its keyframes could yet prove it."""
        return self.is_verified or self.agreement_needed <= 1

    @property
    def is_retimed(self) -> bool:
        return abs(self.speed - 1) >= _SAME_SPEED

    def ref_time(self, query_time: Times) -> Times:
        return self.ref.start + (query_time - self.query.start) * self.ref.duration / self.query.duration

    def part(self, span: Span) -> "MatchedSegment":
        """What lies in a span of the query."""
        pairs = []
        for pair in self.pairs:
            if pair.query.overlap(span) > 0:
                query = Span(max(pair.query.start, span.start), min(pair.query.end, span.end))
                ref = Span(*map(self.ref_time, query))
                pairs.append(pair if query == pair.query else ShotPair(query, ref, pair.similarity))
        frame_rate = len(self.frames) / self.ref.duration
        first, stop = (round((time - self.ref.start) * frame_rate) for time in (pairs[0].ref.start, pairs[-1].ref.end))
        return replace(self, pairs=pairs, frames=self.frames[first : max(stop, first + 1)] or self.frames[-1:])

    def moved_to(self, ref: Span, frames: range) -> "MatchedSegment":
        """For a stretch of one shot."""
        return replace(self, pairs=[self.pairs[0]._replace(ref=ref)], frames=frames)

    def clashes(self, other: "MatchedSegment") -> bool:
        """Whether the two cannot belong to one occurrence, as they share footage on either side."""
        sides = (self.query, other.query), (self.ref, other.ref)
        return any(own.overlap(theirs) > min(1.0, own.duration / 2, theirs.duration / 2) for own, theirs in sides)

    def rivals(self, other: "MatchedSegment") -> bool:
        """Whether the two give one part of the query two places in one part of the video."""
        return self.content.id == other.content.id and all(
            own.overlap(theirs) > min(2 * SLACK, own.duration / 2, theirs.duration / 2)
            for own, theirs in ((self.query, other.query), (self.ref, other.ref))
        )
