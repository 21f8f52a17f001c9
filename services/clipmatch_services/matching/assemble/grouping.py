"""Gathers proven stretches into occurrences: each airing of the query is a group of its own."""

from collections.abc import Iterable, Iterator
from itertools import groupby, takewhile

from clipmatch_services.matching.config import Settings
from clipmatch_services.matching.segment import MatchedSegment, Proof
from clipmatch_services.matching.spans import MIN_GAP, Span, hull
from clipmatch_services.matching.summary import QuerySummary

_BESIDE_SECONDS = 4.0
_REPEAT_SECONDS = 3.0  # footage that comes again for this long is another airing, not a shot that the clip uses twice
_AS_GOOD = 0.85
_NEARLY_PROVEN = 0.5  # by its motion, so that it asked little of its pictures
_MAX_OF_IT = 0.7


def gather(
    segments: Iterable[MatchedSegment], summary: QuerySummary, settings: Settings
) -> Iterator[list[MatchedSegment]]:
    """Takes the best stretch, adds its neighbours in the video that show more of the query, removes them, repeats."""
    ordered = sorted(segments, key=lambda segment: (segment.content.id, segment.ref.start))
    repeat = min(_REPEAT_SECONDS, summary.span.duration / 2)
    for _, group in groupby(ordered, lambda segment: segment.content.id):
        row = list(group)
        taken = [False] * len(row)
        for seed in sorted(range(len(row)), key=lambda index: -row[index].weight):
            if not taken[seed] and row[seed].is_verified:
                members = _grow(row, taken, seed, settings.bridge_seconds, repeat)
                _take_within(row, taken, seed, hull([member.ref for member in members]))
                if _is_enough(members, summary, settings):
                    yield members


def _grow(
    row: list[MatchedSegment], taken: list[bool], seed: int, bridge: float, repeat: float
) -> list[MatchedSegment]:
    """Outwards from the seed, always on the side of the nearer stretch."""
    members, span, taken[seed] = [row[seed]], row[seed].ref, True
    frontier, repeated = {-1: seed - 1, 1: seed + 1}, {-1: 0.0, 1: 0.0}
    while sides := [side for side, index in frontier.items() if 0 <= index < len(row) and repeated[side] < repeat]:
        side = max(sides, key=lambda side: span.overlap(row[frontier[side]].ref))
        index = frontier[side]
        segment, gap = row[index], -span.overlap(row[index].ref)
        frontier[side] += side
        if gap > bridge or (taken[index] and gap > -MIN_GAP):
            del frontier[side]
        elif any(segment.clashes(member) for member in members):
            repeated[side] += segment.query.duration * (segment.is_verified and gap > -MIN_GAP)
        elif not taken[index] and _may_join(segment, row[seed], gap):
            members.append(segment)
            span, taken[index] = hull([span, segment.ref]), True
    return sorted(members, key=lambda member: member.ref.start)


def _take_within(row: list[MatchedSegment], taken: list[bool], seed: int, span: Span) -> None:
    """What lies within an occurrence and was passed over is a shot that resembles another of its shots."""
    for outwards in range(seed - 1, -1, -1), range(seed + 1, len(row)):
        for index in takewhile(lambda other: row[other].ref.overlap(span) > 0, outwards):
            taken[index] |= span.start <= row[index].ref.middle < span.end


def _may_join(segment: MatchedSegment, seed: MatchedSegment, gap: float) -> bool:
    """Footage that moves too little to prove itself must lie beside proven footage, and agree about as well."""
    if segment.proof in (Proof.MOTION, Proof.PLACE):
        return True
    is_beside, is_as_good = gap <= _BESIDE_SECONDS, segment.similarity >= _AS_GOOD * seed.similarity
    if segment.proof == Proof.PICTURE:
        return is_as_good or (is_beside and segment.agreement_needed < _NEARLY_PROVEN)
    return is_beside and is_as_good


def _is_enough(members: list[MatchedSegment], summary: QuerySummary, settings: Settings) -> bool:
    """Most of the query will do however it was proven; a smaller part needs motion that plainly agrees."""
    shorter_side = min(summary.voting_seconds(summary.span), members[0].content.duration)
    found = sum(summary.voting_seconds(member.query) for member in members)
    convincing = any(member.is_convincing for member in members)
    return found >= min((settings.least_coverage if convincing else _MAX_OF_IT) * shorter_side, settings.enough_seconds)
