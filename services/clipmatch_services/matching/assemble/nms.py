"""Makes one account of many sightings: joins those of one stretch, and gives each place to the best of its rivals."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from clipmatch_services.matching.findings import merged
from clipmatch_services.matching.segment import SLACK, MatchedSegment, Proof, ShotPair
from clipmatch_services.matching.spans import gaps, hull

_WORTH_KEEPING = 1.0  # seconds
_ECHOED = 50  # bounds the work on a shot that loops thousands of times


def non_maximum_suppression(segments: Iterable[MatchedSegment]) -> list[MatchedSegment]:
    """Joins sightings of one stretch from overlapping windows. Of two rivals, the better one has the place."""
    kept: list[MatchedSegment] = []
    by_minute: defaultdict[tuple[str, int], list[MatchedSegment]] = defaultdict(list)

    def minutes(segment: MatchedSegment) -> list[list[MatchedSegment]]:
        first, last = (int(time // 60) for time in segment.ref)
        return [by_minute[segment.content.id, minute] for minute in range(first, last + 1)]

    for segment in sorted(_joined(segments), key=_merit, reverse=True):
        rivals = [other for minute in minutes(segment) for other in minute if other.rivals(segment)]
        for part in _left_by(rivals, segment) if rivals else [segment]:
            kept.append(part)
            for minute in minutes(part):
                minute.append(part)
    return _without_echoes(kept)


def _left_by(rivals: list[MatchedSegment], segment: MatchedSegment) -> list[MatchedSegment]:
    if not segment.moves_alike:
        return []
    parts = (segment.part(gap) for gap in gaps(segment.query, [rival.query for rival in rivals]))
    return [part for part in parts if part.query.duration >= _WORTH_KEEPING and not any(map(part.rivals, rivals))]


def _joined(segments: Iterable[MatchedSegment]) -> list[MatchedSegment]:
    joined: list[MatchedSegment] = []
    running: list[MatchedSegment] = []
    for segment in sorted(segments, key=lambda segment: (segment.content.id, segment.ref.start)):
        still_running = []
        for earlier in running:
            if earlier.content.id != segment.content.id or earlier.ref.end < segment.ref.start - SLACK:
                joined.append(earlier)
            elif _continues(earlier, segment):
                segment = _join(earlier, segment)
            else:
                still_running.append(earlier)
        running = [*still_running, segment]
    return joined + running


def _without_echoes(segments: list[MatchedSegment]) -> list[MatchedSegment]:
    """Within one shot, a still fits anywhere and a recurring movement nearly fits again: only the best place counts."""
    kept: defaultdict[tuple[str, int | None], list[MatchedSegment]] = defaultdict(list)
    for segment in sorted(segments, key=_merit, reverse=True):
        same_shot = kept[segment.content.id, segment.shot]
        if segment.shot is None or not any(_is_echo(segment, better) for better in same_shot[:_ECHOED]):
            same_shot.append(segment)
    return [segment for same_shot in kept.values() for segment in same_shot]


def _is_echo(segment: MatchedSegment, better: MatchedSegment) -> bool:
    if not better.is_verified or segment.query.overlap(better.query) < segment.query.duration / 2:
        return False
    return not segment.moves_alike or 1.01 - segment.similarity > 2 * (1.01 - better.similarity)


def _merit(segment: MatchedSegment) -> tuple[bool, bool, float]:
    likelihood = (1.1 if segment.proof == Proof.PLACE else 1) * (0.9 if segment.is_retimed else 1)
    return segment.is_verified, segment.is_provable, likelihood * segment.weight * segment.similarity**4


def _continues(earlier: MatchedSegment, later: MatchedSegment) -> bool:
    """Whether the later one overlaps the earlier on the same line, and goes on past its end."""
    moment = later.query.start
    return (
        earlier.query.start + SLACK < moment < earlier.query.end - SLACK
        and later.query.end > earlier.query.end + SLACK
        and abs(earlier.ref_time(moment) - later.ref.start) <= SLACK
    )


def _join(earlier: MatchedSegment, later: MatchedSegment) -> MatchedSegment:
    seam = (later.query.start + earlier.query.end) / 2
    before = [pair for pair in earlier.pairs if pair.query.start <= seam]
    after = [pair for pair in later.pairs if pair.query.end > seam]
    left, right = before.pop(), after.pop(0)
    across = ShotPair(
        hull([left.query, right.query]), hull([left.ref, right.ref]), (left.similarity + right.similarity) / 2
    )
    return replace(
        max(earlier, later, key=_merit),
        pairs=[*before, across, *after],
        shot=earlier.shot if earlier.shot == later.shot else None,
        frames=range(earlier.frames.start, later.frames.stop),
        nearby_cuts=earlier.nearby_cuts | later.nearby_cuts,
        findings=merged([earlier.findings, later.findings]),
    )
