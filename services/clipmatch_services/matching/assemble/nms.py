"""Non-maximum suppression: joins the parts of a segment that windows divided, and gives each place to its best fit."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from clipmatch_services.matching.config import ALIGN, FINGERPRINT, VERIFY
from clipmatch_services.matching.evidence import fisher
from clipmatch_services.matching.findings import merged
from clipmatch_services.matching.segment import MatchedSegment, ShotPair
from clipmatch_services.matching.spans import gaps, hull

_TOLERANCE = FINGERPRINT.edge_tolerance


def non_maximum_suppression(segments: Iterable[MatchedSegment]) -> list[MatchedSegment]:
    """Of two segments that lay one part of the query on one part of a video, the better one has the place."""
    kept: list[MatchedSegment] = []
    by_minute: defaultdict[tuple[str, int], list[MatchedSegment]] = defaultdict(list)

    def minutes(segment: MatchedSegment) -> list[list[MatchedSegment]]:
        first, last = (int(time // 60) for time in segment.ref)
        return [by_minute[segment.content.id, minute] for minute in range(first, last + 1)]

    for segment in sorted(_joined(segments), key=_merit, reverse=True):
        better = [other for minute in minutes(segment) for other in minute if other.duplicates(segment)]
        for part in _left_by(better, segment) if better else [segment]:
            kept.append(part)
            for minute in minutes(part):
                minute.append(part)
    return _best_in_each_shot(kept)


def _merit(segment: MatchedSegment) -> tuple[bool, bool, float]:
    """In quiet or covered footage a wrong place may be as similar, so surety and significant motion come first."""
    is_significant = segment.evidence.significance >= math.log1p(ALIGN.distinct_significance)
    fit = segment.weight * segment.similarity**4 * ALIGN.retime_penalty**segment.evidence.retimed
    return segment.is_sure, is_significant, float(segment.confidence * fit)


def _left_by(better: list[MatchedSegment], segment: MatchedSegment) -> list[MatchedSegment]:
    if segment.still:
        return []
    left = gaps(segment.query, [other.query for other in better])
    # If the better segments account for nearly all of its agreement, the rest is other footage that it overran.
    taken = sum(other.similarity * max(0.0, other.query.overlap(segment.query)) for other in better)
    if segment.weight - taken < segment.similarity / 2 * sum(gap.duration for gap in left):
        return []
    return [
        part for part in map(segment.part, left) if part.query.duration >= 1 and not any(map(part.duplicates, better))
    ]


def _best_in_each_shot(segments: list[MatchedSegment]) -> list[MatchedSegment]:
    """Within one shot, a still fits anywhere and a recurring movement nearly fits again. A true loop fits as well."""
    kept: defaultdict[tuple[str, int | None], list[MatchedSegment]] = defaultdict(list)
    for segment in sorted(segments, key=_merit, reverse=True):
        same_shot = kept[segment.content.id, segment.shot]
        if segment.shot is None or not any(_echoes(segment, better) for better in same_shot[: VERIFY.max_rivals]):
            same_shot.append(segment)
    return [segment for same_shot in kept.values() for segment in same_shot]


def _echoes(segment: MatchedSegment, better: MatchedSegment) -> bool:
    if segment.query.overlap(better.query) < segment.query.duration / 2:
        return False
    is_worse = fisher(segment.similarity) < fisher(better.similarity) - ALIGN.distinct_margin
    return is_worse or segment.still or segment.evidence.peak_margin < ALIGN.distinct_margin


def _joined(segments: Iterable[MatchedSegment]) -> list[MatchedSegment]:
    joined: list[MatchedSegment] = []
    running: list[MatchedSegment] = []
    for segment in sorted(segments, key=lambda segment: (segment.content.id, segment.ref.start)):
        still_running = []
        for earlier in running:
            if earlier.content.id != segment.content.id or earlier.ref.end < segment.ref.start - _TOLERANCE:
                joined.append(earlier)
            elif _continues(earlier, segment):
                segment = _join(earlier, segment)
            else:
                still_running.append(earlier)
        running = [*still_running, segment]
    return joined + running


def _continues(earlier: MatchedSegment, later: MatchedSegment) -> bool:
    """Whether the later one overlaps the earlier on the same straight line, and goes on past its end."""
    moment = later.query.start
    return (
        not (earlier.reversed or later.reversed or earlier.warp or later.warp)
        and earlier.query.start + _TOLERANCE < moment < earlier.query.end - _TOLERANCE
        and later.query.end > earlier.query.end
        and abs(earlier.ref_time(moment) - later.ref.start) <= _TOLERANCE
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
        confidence=max(earlier.confidence, later.confidence),
        findings=merged([earlier.findings, later.findings]),
    )
