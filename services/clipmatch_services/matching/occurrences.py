"""Gathers proven stretches into occurrences of the query, and scores each by OM, DP and interference."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise, takewhile

import numpy as np

from clipmatch_services.matching.footage import Span, hull
from clipmatch_services.matching.graph import Similarity, clip_similarity
from clipmatch_services.matching.rules import Rules
from clipmatch_services.matching.stretch import SLACK, PictureChange, Proof, ShotPair, Sound, Stretch

_LEAST_GAP = 0.3  # seconds; less than this between two pairs is the blur of their edges
_BESIDE_SECONDS = 4.0


@dataclass(frozen=True)
class Outline:
    """What scoring needs of the whole query."""

    span: Span
    cuts: list[float]
    blank: list[Span]  # these have no vote, so they count only where they are matched

    def voting_seconds(self, span: Span) -> float:
        return span.duration - sum(max(0.0, span.overlap(blank)) for blank in self.blank)


@dataclass(frozen=True)
class Occurrence:
    stretches: list[Stretch]  # in the video's order
    pairs: list[ShotPair]  # in the query's order
    similarity: Similarity
    score: float
    coverage: float
    missing: list[Span]
    inserted: list[Span]
    sound: Sound
    changes: list[PictureChange]

    @property
    def query(self) -> Span:
        return hull([pair.query for pair in self.pairs])

    @property
    def video(self) -> Span:
        return hull([pair.video for pair in self.pairs])

    @property
    def reordered(self) -> bool:
        return any(later.video.start < earlier.video.start for earlier, later in pairwise(self.pairs))


def gather(stretches: Iterable[Stretch], outline: Outline, rules: Rules) -> Iterator[list[Stretch]]:
    """Takes the best stretch, adds its neighbours in the video that show more of the query, removes them, repeats."""
    ordered = sorted(stretches, key=lambda stretch: (stretch.content.id, stretch.video.start))
    for _, group in groupby(ordered, lambda stretch: stretch.content.id):
        row = list(group)
        taken = [False] * len(row)
        for seed in sorted(range(len(row)), key=lambda index: -row[index].weight):
            if not taken[seed] and row[seed].proof != Proof.NONE:
                members = _grow(row, taken, seed, rules)
                if _is_enough(members, outline, rules):
                    yield members


def _grow(row: list[Stretch], taken: list[bool], seed: int, rules: Rules) -> list[Stretch]:
    members, taken[seed] = [row[seed]], True
    frontier = {-1: seed - 1, 1: seed + 1}
    while sides := [side for side, index in frontier.items() if 0 <= index < len(row)]:
        span = hull([member.video for member in members])
        side = max(sides, key=lambda side: span.overlap(row[frontier[side]].video))
        index = frontier[side]
        stretch, gap = row[index], -span.overlap(row[index].video)
        frontier[side] += side
        if gap > rules.bridge_seconds or (taken[index] and gap > -_LEAST_GAP):
            del frontier[side]
        elif clashing := [member for member in members if _clash(stretch, member)]:
            if gap > -_LEAST_GAP and _is_another_airing(stretch, clashing):
                del frontier[side]
        elif not taken[index] and (stretch.proof != Proof.NONE or _is_supported(stretch, row[seed], gap)):
            members.append(stretch)
            taken[index] = True
    # What lies within the occurrence and was passed over is a shot that resembles another of its shots.
    span = hull([member.video for member in members])
    for outwards in range(seed - 1, -1, -1), range(seed + 1, len(row)):
        for inner in takewhile(lambda other: row[other].video.overlap(span) > 0, outwards):
            taken[inner] |= span.start <= row[inner].video.middle < span.end
    return sorted(members, key=lambda member: member.video.start)


def _clash(one: Stretch, other: Stretch) -> bool:
    return any(
        a.overlap(b) > min(1.0, a.duration / 2, b.duration / 2)
        for a, b in ((one.query, other.query), (one.video, other.video))
    )


def _is_another_airing(stretch: Stretch, clashing: list[Stretch]) -> bool:
    """Whether footage that the occurrence already has comes again, rather than something like it."""
    as_good = stretch.similarity > max(member.similarity for member in clashing) - 0.04
    return stretch.proof in (Proof.MOTION, Proof.PLACE) and (as_good or stretch.query.duration > _BESIDE_SECONDS)


def _is_supported(stretch: Stretch, seed: Stretch, gap: float) -> bool:
    """Whether footage that moves too little to prove itself lies beside proven footage, and agrees about as well."""
    return gap <= _BESIDE_SECONDS and stretch.similarity >= 0.85 * seed.similarity


def _is_enough(members: list[Stretch], outline: Outline, rules: Rules) -> bool:
    found = sum(outline.voting_seconds(member.query) for member in members)
    shorter_side = min(outline.voting_seconds(outline.span), members[0].content.videos[0].summary.duration)
    return found >= min(rules.least_coverage * shorter_side, rules.enough_seconds)


def score(members: list[Stretch], outline: Outline, rules: Rules) -> Occurrence:
    proven = [pair for member in members for pair in member.pairs]
    query_shots = _shots(outline.span, outline.cuts, [pair.query for pair in proven])
    video_span = hull([member.video for member in members])
    cuts = frozenset().union(*(member.nearby_cuts for member in members))
    video_shots = _shots(video_span, cuts, [pair.video for pair in proven])
    weights = np.zeros((len(query_shots), len(video_shots)))
    edges = {}
    for pair in sorted(proven, key=lambda pair: pair.query.duration):
        edge = _shot_at(query_shots, pair.query.middle), _shot_at(video_shots, pair.video.middle)
        weights[edge], edges[edge] = pair.similarity, pair
    voting = np.flatnonzero(weights.any(axis=1) | [outline.voting_seconds(s) > s.duration / 2 for s in query_shots])
    similarity = clip_similarity(weights[voting], rules)
    pairs = [edges[int(voting[row]), column] for row, column in similarity.pairs]

    missing = [gap for gap in gaps(outline.span, [p.query for p in pairs]) if outline.voting_seconds(gap) >= _LEAST_GAP]
    sound = max((member.sound for member in members), key=lambda sound: sound.value)
    changes = _distinct([change for member in members for change in member.changes])
    return Occurrence(
        stretches=members,
        pairs=pairs,
        similarity=similarity,
        score=similarity.score * rules.change_discount ** (min(len(changes), 4) + (sound == Sound.DIFFERENT)),
        coverage=1 - sum(gap.duration for gap in missing) / outline.span.duration,
        missing=missing,
        inserted=gaps(video_span, [pair.video for pair in pairs]),
        sound=sound,
        changes=changes,
    )


def gaps(whole: Span, parts: Iterable[Span]) -> list[Span]:
    found, reached = [], whole.start
    for part in [*sorted(parts), Span(whole.end, whole.end)]:
        if part.start - reached >= _LEAST_GAP:
            found.append(Span(reached, part.start))
        reached = max(reached, part.end)
    return found


def _shots(whole: Span, cuts: Iterable[float], matched: Sequence[Span]) -> list[Span]:
    """One side's shots: each matched one, and between them the rest, divided at its own cuts."""
    shots = list(matched)
    for gap in gaps(whole, matched):
        inner = sorted(cut for cut in cuts if gap.start + SLACK < cut < gap.end - SLACK)
        shots += (Span(start, end) for start, end in pairwise([gap.start, *inner, gap.end]))
    return sorted(shots)


def _shot_at(shots: list[Span], time: float) -> int:
    return max(0, bisect_right(shots, time, key=lambda shot: shot.start) - 1)


def _distinct(changes: list[PictureChange]) -> list[PictureChange]:
    """The first sighting of the change in each place."""
    kept: list[PictureChange] = []
    for change in sorted(changes):
        if not any(change.region.touches(earlier.region) for earlier in kept):
            kept.append(change)
    return kept
