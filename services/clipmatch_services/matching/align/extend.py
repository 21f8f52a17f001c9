"""Looks beside footage that agrees for the rest of the query, with no need for its keyframes to be retrieved."""

import numpy as np

from clipmatch_services.common.pictures import Box
from clipmatch_services.matching.align.hypotheses import TemporalAligner
from clipmatch_services.matching.align.segments import segments_of
from clipmatch_services.matching.align.temporal import TimeMap
from clipmatch_services.matching.config import RetrieveSettings
from clipmatch_services.matching.fingerprint import FingerprintWindow, View
from clipmatch_services.matching.model import Model
from clipmatch_services.matching.retrieve.candidates import Candidate, Edge
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.spans import MIN_GAP, Span, gaps


def surroundings(anchors: list[MatchedSegment], query: FingerprintWindow) -> list[Span]:
    """Where in the reference the rest of the query may lie. An edition may have made it a few times as long."""
    unexplained = sum(gap.duration for gap in gaps(query.span, [anchor.query for anchor in anchors]))
    reach = min(RetrieveSettings.bridge_seconds, 3 * unexplained)
    return [anchor.ref.widened(reach) for anchor in anchors] if reach else []


def extensions(
    anchors: list[MatchedSegment],
    query: FingerprintWindow,
    ref: FingerprintWindow,
    candidate: Candidate,
    boundaries: Model,
    is_wider: bool,
) -> list[MatchedSegment]:
    """Segments that show more of the query. `is_wider` says that the windows hold more than was compared so far."""
    main = max(anchors, key=lambda anchor: anchor.weight)
    if main.reversed:
        return []
    aligner = TemporalAligner(query, ref, main.transform, boundaries)
    found = list(aligner.along_lines(np.array([1 / main.speed]))) if is_wider else []
    known = [(one.query, one.ref) for one in anchors]
    found = [
        one for one in found if not any(_within(one.query, own) and _within(one.ref, place) for own, place in known)
    ]
    known += [(one.query, one.ref) for one in found if one.run.is_distinct]
    unexplained = gaps(query.span, [own for own, _ in known])
    if len(anchors) > 1 and unexplained:  # it may go on as it began, in pieces
        found += aligner.across_dropped_stretches()
    found += aligner.adjoining([place for _, place in known], unexplained, main.speed)
    return segments_of(found, candidate, ref)


def continuation(
    segment: MatchedSegment, query: FingerprintWindow, ref: FingerprintWindow, boundaries: Model
) -> list[MatchedSegment]:
    """What lies in the query's next window along the line of a segment that reaches into it."""
    start, aligner = query.span.start, TemporalAligner(query, ref, segment.transform, boundaries)
    line = TimeMap((segment.ref_time(start) - ref.span.start) / ref.step, query.step / ref.step / segment.speed)
    edge = Edge(start, segment.ref_time(start), 0, segment.evidence.descriptor, View(Box()), Box())
    found = aligner.follow(line, range(query.tick_at(segment.query.end)))
    return segments_of(found, Candidate(segment.content, [edge]), ref)


def _within(part: Span, whole: Span) -> bool:
    return part.overlap(whole) > max(part.duration - MIN_GAP, 0)
