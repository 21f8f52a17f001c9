"""Aligns one shot of the query on its own, around the keyframe that it looks most like.

Within a whole candidate, a brief or quiet shot makes too weak a line to be proposed at all.
"""

from collections.abc import Sequence
from dataclasses import replace

from clipmatch_services.common.tracks import MAX_KEYFRAME_GAP_SECONDS
from clipmatch_services.matching.align.hypotheses import TemporalAligner
from clipmatch_services.matching.align.segments import segments_of
from clipmatch_services.matching.align.temporal import SAME_RATE, TimeMap
from clipmatch_services.matching.config import ALIGN, VERIFY
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.model import Model
from clipmatch_services.matching.retrieve.candidates import Candidate
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.transform import SpatialTransform


def usual_transform(segments: Sequence[MatchedSegment]) -> SpatialTransform:
    """The transform that most of an edit's segments agree on. One alone may mistake a moment of a pan for a crop."""
    fixed = [replace(segment.transform, drift=()) for segment in segments[: VERIFY.max_rivals]]
    votes = dict.fromkeys(fixed, 0.0)
    for transform, segment in zip(fixed, segments, strict=False):
        for other in votes:
            votes[other] += segment.evidence.motion * other.resembles(transform, ALIGN.same_cells / 2)
    return max(votes, key=votes.__getitem__, default=SpatialTransform())


def align_shot(
    shot: FingerprintWindow,
    ref: FingerprintWindow,
    candidate: Candidate,
    transform: SpatialTransform,
    boundaries: Model,
) -> list[MatchedSegment]:
    edge, ticks = candidate.best_edges[0], range(len(shot.track))
    aligner = TemporalAligner(shot, ref, transform, boundaries)
    if aligner.resemblance() < ALIGN.min_correlation:
        return []
    start = shot.span.start + edge.time - edge.query_time
    line = TimeMap(round((start - ref.span.start) / ref.step), shot.step / ref.step)
    line = line.shifted(aligner.best_shift(line, ticks, MAX_KEYFRAME_GAP_SECONDS, within=edge.time))
    found = segments_of([*aligner.follow(line, ticks), *aligner.along_lines(SAME_RATE)], candidate, ref)
    best = max(found, key=lambda segment: segment.weight * segment.similarity, default=None)
    if best and best.query.duration < ALIGN.most * shot.span.duration:  # a shot mostly has one source from end to end
        offset = round((shot.span.start + best.ref.middle - best.query.middle - ref.span.start) / ref.step)
        found += segments_of(aligner.throughout(line._replace(offset=offset)), candidate, ref)
    # Many places are tried, and some agree with a part of the shot by chance. So most of the shot must agree.
    return [segment for segment in found if segment.query.duration > shot.span.duration * ALIGN.most]
