"""Gathers proven stretches into occurrences: each airing of the query is a group of its own."""

from collections.abc import Iterable, Iterator
from itertools import groupby, takewhile

from clipmatch_services.matching.outline import Outline
from clipmatch_services.matching.rules import Rules
from clipmatch_services.matching.spans import LEAST_GAP, Span, hull
from clipmatch_services.matching.stretch import Proof, Stretch

_BESIDE_SECONDS = 4.0
_REPEAT_SECONDS = 3.0  # footage that comes again for this long is another airing, not a shot that the clip uses twice
_AS_GOOD = 0.85
_NEARLY_PROVEN = 0.5  # by its motion, so that it asked little of its pictures
_MOST_OF_IT = 0.7


def gather(stretches: Iterable[Stretch], outline: Outline, rules: Rules) -> Iterator[list[Stretch]]:
    """Takes the best stretch, adds its neighbours in the video that show more of the query, removes them, repeats."""
    ordered = sorted(stretches, key=lambda stretch: (stretch.content.id, stretch.video.start))
    repeat = min(_REPEAT_SECONDS, outline.span.duration / 2)
    for _, group in groupby(ordered, lambda stretch: stretch.content.id):
        row = list(group)
        taken = [False] * len(row)
        for seed in sorted(range(len(row)), key=lambda index: -row[index].weight):
            if not taken[seed] and row[seed].is_proven:
                members = _grow(row, taken, seed, rules.bridge_seconds, repeat)
                _take_within(row, taken, seed, hull([member.video for member in members]))
                if _is_enough(members, outline, rules):
                    yield members


def _grow(row: list[Stretch], taken: list[bool], seed: int, bridge: float, repeat: float) -> list[Stretch]:
    """Outwards from the seed, always on the side of the nearer stretch."""
    members, span, taken[seed] = [row[seed]], row[seed].video, True
    frontier, repeated = {-1: seed - 1, 1: seed + 1}, {-1: 0.0, 1: 0.0}
    while sides := [side for side, index in frontier.items() if 0 <= index < len(row) and repeated[side] < repeat]:
        side = max(sides, key=lambda side: span.overlap(row[frontier[side]].video))
        index = frontier[side]
        stretch, gap = row[index], -span.overlap(row[index].video)
        frontier[side] += side
        if gap > bridge or (taken[index] and gap > -LEAST_GAP):
            del frontier[side]
        elif any(stretch.clashes(member) for member in members):
            repeated[side] += stretch.query.duration * (stretch.is_proven and gap > -LEAST_GAP)
        elif not taken[index] and _may_join(stretch, row[seed], gap):
            members.append(stretch)
            span, taken[index] = hull([span, stretch.video]), True
    return sorted(members, key=lambda member: member.video.start)


def _take_within(row: list[Stretch], taken: list[bool], seed: int, span: Span) -> None:
    """What lies within an occurrence and was passed over is a shot that resembles another of its shots."""
    for outwards in range(seed - 1, -1, -1), range(seed + 1, len(row)):
        for index in takewhile(lambda other: row[other].video.overlap(span) > 0, outwards):
            taken[index] |= span.start <= row[index].video.middle < span.end


def _may_join(stretch: Stretch, seed: Stretch, gap: float) -> bool:
    """Footage that moves too little to prove itself must lie beside proven footage, and agree about as well."""
    if stretch.proof in (Proof.MOTION, Proof.PLACE):
        return True
    is_beside, is_as_good = gap <= _BESIDE_SECONDS, stretch.similarity >= _AS_GOOD * seed.similarity
    if stretch.proof == Proof.PICTURE:
        return is_as_good or (is_beside and stretch.agreement_needed < _NEARLY_PROVEN)
    return is_beside and is_as_good


def _is_enough(members: list[Stretch], outline: Outline, rules: Rules) -> bool:
    """Most of the query will do however it was proven; a smaller part needs motion that plainly agrees."""
    shorter_side = min(outline.voting_seconds(outline.span), members[0].content.duration)
    found = sum(outline.voting_seconds(member.query) for member in members)
    convincing = any(member.is_convincing for member in members)
    return found >= min((rules.least_coverage if convincing else _MOST_OF_IT) * shorter_side, rules.enough_seconds)
