"""Chooses, for each stretch of an edit, the proven stretch that is its source."""

from collections.abc import Iterable
from dataclasses import dataclass

from clipmatch_services.matching.spans import gaps
from clipmatch_services.matching.stretch import Stretch

_MOST_ALTERNATIVES = 20


@dataclass(frozen=True)
class Source:
    stretch: Stretch
    alternatives: list[Stretch]


def choose_sources(stretches: Iterable[Stretch]) -> list[Source]:
    """In the query's order, with no two over the same moment."""
    proven = sorted((stretch for stretch in stretches if stretch.is_proven), key=_merit, reverse=True)
    chosen: list[Stretch] = []
    for stretch in proven:
        taken = [other.query for other in chosen if other.query.overlap(stretch.query) > 0]
        if not taken:
            chosen.append(stretch)
        elif stretch.moves_alike:
            free = gaps(stretch.query, taken)
            chosen += (stretch.part(span) for span in free if span.duration >= min(1.0, stretch.query.duration / 2))
    chosen.sort(key=lambda stretch: stretch.query)
    return [Source(stretch, _alternatives(stretch, proven)) for stretch in chosen]


def _merit(stretch: Stretch) -> float:
    """Of two that agree about as well, the longer explains the edit with fewer cuts."""
    return float(stretch.similarity * stretch.query.duration**0.15)


def _alternatives(source: Stretch, proven: list[Stretch]) -> list[Stretch]:
    fitting = (other for other in proven if other.query.overlap(source.query) >= 0.8 * source.query.duration)
    elsewhere = [other.part(source.query) for other in fitting if not other.rivals(source)]
    return elsewhere[:_MOST_ALTERNATIVES]
