"""Scores an occurrence of the query by OM, DP and interference, and says how it differs."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from clipmatch_services.matching.graph import Similarity, clip_similarity
from clipmatch_services.matching.outline import Outline
from clipmatch_services.matching.rules import Rules
from clipmatch_services.matching.spans import LEAST_GAP, Span, gaps, hull
from clipmatch_services.matching.stretch import SLACK, PictureChange, ShotPair, Sound, Stretch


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
    voting = [
        row
        for row, shot in enumerate(query_shots)
        if weights[row].any() or outline.voting_seconds(shot) > shot.duration / 2
    ]
    similarity = clip_similarity(weights[voting], rules)
    pairs = [edges[voting[row], column] for row, column in similarity.pairs]

    missing = [gap for gap in gaps(outline.span, [p.query for p in pairs]) if outline.voting_seconds(gap) >= LEAST_GAP]
    sound = max(member.sound for member in members)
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
