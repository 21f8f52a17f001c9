"""The proof's result: footage that plays on, unbroken, in both the query and a video."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from clipmatch_services.common.pictures import Box
from clipmatch_services.matching.framing import Framing
from clipmatch_services.matching.library import Content
from clipmatch_services.matching.spans import Span, gaps, hull

SLACK = 0.13  # seconds by which two sightings of one edge may differ
_WORTH_KEEPING = 1.0  # seconds
_ECHOED = 50  # bounds the work on a shot that loops thousands of times

Times = TypeVar("Times", float, NDArray[np.float64])


class Proof(Enum):
    MOTION = "it moves alike"
    PICTURE = "it moves too little or too steadily to tell, and the pictures agree"
    PLACE = "it looks alike, and adjoins proven footage"
    NONE = "it looks alike, which counts only beside proven footage"


class Sound(Enum):
    ABSENT = 0
    SAME = 1
    DIFFERENT = 2


class ShotPair(NamedTuple):
    query: Span
    video: Span
    similarity: float


class PictureChange(NamedTuple):
    time: float
    region: Box


@dataclass(frozen=True)
class Stretch:
    content: Content
    pairs: list[ShotPair]
    frames: range  # in the video
    shot: int | None  # of the video, if it lies within one
    speed: float  # of the video, beside the query
    framing: Framing
    proof: Proof
    still: bool
    agreement_needed: float  # of its keyframes, to make up for what the motion left unproven; above 1 if nothing can
    nearby_cuts: frozenset[float]  # of the video
    sound: Sound = Sound.ABSENT
    changes: tuple[PictureChange, ...] = ()

    @property
    def query(self) -> Span:
        return Span(self.pairs[0].query.start, self.pairs[-1].query.end)

    @property
    def video(self) -> Span:
        return Span(self.pairs[0].video.start, self.pairs[-1].video.end)

    @property
    def weight(self) -> float:
        return sum(pair.similarity * pair.query.duration for pair in self.pairs)

    @property
    def similarity(self) -> float:
        return self.weight / self.query.duration

    def video_time(self, query_time: Times) -> Times:
        return self.video.start + (query_time - self.query.start) * self.video.duration / self.query.duration

    def part(self, span: Span) -> "Stretch":
        """What lies in a span of the query."""
        pairs = []
        for pair in self.pairs:
            if pair.query.overlap(span) > 0:
                query = Span(max(pair.query.start, span.start), min(pair.query.end, span.end))
                video = Span(*map(self.video_time, query))
                pairs.append(pair if query == pair.query else ShotPair(query, video, pair.similarity))
        frame_rate = len(self.frames) / self.video.duration
        first, stop = (
            round((time - self.video.start) * frame_rate) for time in (pairs[0].video.start, pairs[-1].video.end)
        )
        return replace(self, pairs=pairs, frames=self.frames[first : max(stop, first + 1)] or self.frames[-1:])

    def moved_to(self, video: Span, frames: range) -> "Stretch":
        """For a stretch of one shot."""
        return replace(self, pairs=[self.pairs[0]._replace(video=video)], frames=frames)

    def rivals(self, other: "Stretch") -> bool:
        """Whether the two give one part of the query two places in one part of the video."""
        return self.content.id == other.content.id and all(
            own.overlap(theirs) > min(2 * SLACK, own.duration / 2, theirs.duration / 2)
            for own, theirs in ((self.query, other.query), (self.video, other.video))
        )


def consolidated(stretches: Iterable[Stretch]) -> list[Stretch]:
    """Joins sightings of one stretch from overlapping windows. Of two rivals, the better one has the place."""
    kept: list[Stretch] = []
    by_minute: defaultdict[tuple[str, int], list[Stretch]] = defaultdict(list)

    def minutes(stretch: Stretch) -> list[list[Stretch]]:
        first, last = (int(time // 60) for time in stretch.video)
        return [by_minute[stretch.content.id, minute] for minute in range(first, last + 1)]

    for stretch in sorted(_joined(stretches), key=_merit, reverse=True):
        rivals = [other for minute in minutes(stretch) for other in minute if other.rivals(stretch)]
        for part in _left_by(rivals, stretch) if rivals else [stretch]:
            kept.append(part)
            for minute in minutes(part):
                minute.append(part)
    return _without_echoes(kept)


def _left_by(rivals: list[Stretch], stretch: Stretch) -> list[Stretch]:
    if stretch.proof != Proof.MOTION:
        return []
    parts = (stretch.part(gap) for gap in gaps(stretch.query, [rival.query for rival in rivals]))
    return [part for part in parts if part.query.duration >= _WORTH_KEEPING and not any(map(part.rivals, rivals))]


def _joined(stretches: Iterable[Stretch]) -> list[Stretch]:
    joined: list[Stretch] = []
    running: list[Stretch] = []
    for stretch in sorted(stretches, key=lambda stretch: (stretch.content.id, stretch.video.start)):
        still_running = []
        for earlier in running:
            if earlier.content.id != stretch.content.id or earlier.video.end < stretch.video.start - SLACK:
                joined.append(earlier)
            elif _continues(earlier, stretch):
                stretch = _join(earlier, stretch)
            else:
                still_running.append(earlier)
        running = [*still_running, stretch]
    return joined + running


def _without_echoes(stretches: list[Stretch]) -> list[Stretch]:
    """Within one shot, a still fits anywhere and a recurring movement nearly fits again: only the best place counts."""
    kept: defaultdict[tuple[str, int | None], list[Stretch]] = defaultdict(list)
    for stretch in sorted(stretches, key=_merit, reverse=True):
        same_shot = kept[stretch.content.id, stretch.shot]
        if stretch.shot is None or not any(_is_echo(stretch, better) for better in same_shot[:_ECHOED]):
            same_shot.append(stretch)
    return [stretch for same_shot in kept.values() for stretch in same_shot]


def _is_echo(stretch: Stretch, better: Stretch) -> bool:
    if better.proof == Proof.NONE or stretch.query.overlap(better.query) < stretch.query.duration / 2:
        return False
    return stretch.proof != Proof.MOTION or 1.01 - stretch.similarity > 2 * (1.01 - better.similarity)


def _merit(stretch: Stretch) -> tuple[bool, bool, float]:
    likelihood = (1.1 if stretch.proof == Proof.PLACE else 1) * (1 if abs(stretch.speed - 1) < 0.01 else 0.9)
    proven = stretch.proof != Proof.NONE
    return proven, proven or stretch.agreement_needed <= 1, likelihood * stretch.weight * stretch.similarity**4


def _continues(earlier: Stretch, later: Stretch) -> bool:
    """Whether the later one overlaps the earlier on the same line, and goes on past its end."""
    moment = later.query.start
    return (
        earlier.query.start + SLACK < moment < earlier.query.end - SLACK
        and later.query.end > earlier.query.end + SLACK
        and abs(earlier.video_time(moment) - later.video.start) <= SLACK
    )


def _join(earlier: Stretch, later: Stretch) -> Stretch:
    seam = (later.query.start + earlier.query.end) / 2
    before = [pair for pair in earlier.pairs if pair.query.start <= seam]
    after = [pair for pair in later.pairs if pair.query.end > seam]
    left, right = before.pop(), after.pop(0)
    across = ShotPair(
        hull([left.query, right.query]), hull([left.video, right.video]), (left.similarity + right.similarity) / 2
    )
    return replace(
        max(earlier, later, key=_merit),
        pairs=[*before, across, *after],
        shot=earlier.shot if earlier.shot == later.shot else None,
        frames=range(earlier.frames.start, later.frames.stop),
        nearby_cuts=earlier.nearby_cuts | later.nearby_cuts,
        sound=max(earlier.sound, later.sound, key=lambda sound: sound.value),
        changes=earlier.changes + later.changes,
    )
