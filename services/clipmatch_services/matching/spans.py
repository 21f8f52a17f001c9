"""Ranges of time."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from clipmatch_services.matching.config import FINGERPRINT

MIN_GAP = FINGERPRINT.min_seconds


class Span(NamedTuple):
    """Seconds, the end excluded."""

    start: float
    end: float

    @property
    def duration(self) -> float:
        return self.end - self.start

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2

    def overlap(self, other: "Span") -> float:
        """Seconds in common; less than 0 by the gap between them if there are none."""
        return min(self.end, other.end) - max(self.start, other.start)

    def shares(self, other: "Span", tolerance: float = 1.0) -> bool:
        """Whether the two overlap by more than the tolerance, or by half of either."""
        return self.overlap(other) > min(tolerance, self.duration / 2, other.duration / 2)

    def holds(self, time: float) -> bool:
        return self.start <= time < self.end

    def shifted(self, seconds: float) -> "Span":
        return Span(self.start + seconds, self.end + seconds)

    def widened(self, margin: float) -> "Span":
        return Span(max(0.0, self.start - margin), self.end + margin)


def hull(spans: Sequence[Span]) -> Span:
    return Span(min(span.start for span in spans), max(span.end for span in spans))


def union(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for span in sorted(spans):
        merged.append(hull([merged.pop(), span]) if merged and merged[-1].overlap(span) >= 0 else span)
    return merged


def gaps(whole: Span, parts: Iterable[Span]) -> list[Span]:
    found, reached = [], whole.start
    for part in [*sorted(parts), Span(whole.end, whole.end)]:
        if part.start - reached >= MIN_GAP:
            found.append(Span(reached, part.start))
        reached = max(reached, part.end)
    return found
