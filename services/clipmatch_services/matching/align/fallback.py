"""Aligns one shot of the query on its own, around the keyframe that it looks most like.

Within a whole candidate, a brief or quiet shot makes too weak a line to be proposed at all.
"""

from clipmatch_services.common.tracks import MAX_KEYFRAME_GAP_SECONDS
from clipmatch_services.matching.align.hypotheses import TemporalAligner
from clipmatch_services.matching.align.segments import segments_of
from clipmatch_services.matching.align.temporal import TimeMap
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.model import Model
from clipmatch_services.matching.retrieve.candidates import Candidate
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.transform import SpatialTransform


def align_shot(
    shot: FingerprintWindow,
    ref: FingerprintWindow,
    candidate: Candidate,
    transform: SpatialTransform,
    boundaries: Model,
) -> list[MatchedSegment]:
    edge, ticks = candidate.best_edges[0], range(len(shot.track))
    aligner = TemporalAligner(shot, ref, transform, boundaries)
    start = shot.span.start + edge.time - edge.query_time
    line = TimeMap(round((start - ref.span.start) / ref.step), shot.step / ref.step)
    line = line.shifted(aligner.best_shift(line, ticks, MAX_KEYFRAME_GAP_SECONDS, within=edge.time))
    return segments_of(aligner.follow(line, ticks), candidate, ref)
