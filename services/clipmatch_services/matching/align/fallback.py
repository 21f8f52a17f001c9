"""Tries each shot that is still unexplained on its own, around the keyframe that it looks most like.

Within a whole candidate, a brief or quiet shot makes too weak a line to be proposed at all.
"""

from collections.abc import Iterator, Sequence

from clipmatch_services.matching.align.hypotheses import TemporalAligner
from clipmatch_services.matching.align.refine import best_place, refine_offset
from clipmatch_services.matching.align.temporal import TimeMap
from clipmatch_services.matching.assemble.nms import non_maximum_suppression
from clipmatch_services.matching.config import Settings
from clipmatch_services.matching.differences.compare import with_findings
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.reference import Content, Reference
from clipmatch_services.matching.retrieve.candidates import Candidate, Edge
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.spans import gaps
from clipmatch_services.matching.transform import SpatialTransform
from clipmatch_services.matching.verify.keyframes import inspect

_KEYFRAME_GAP = 3.5  # seconds; a little more than the most between two keyframes


def leftovers(
    window: FingerprintWindow,
    found: list[MatchedSegment],
    candidates: Sequence[Candidate],
    transform: SpatialTransform,
    library: Reference,
    settings: Settings,
) -> Iterator[MatchedSegment]:
    for gap in gaps(window.span, [segment.query for segment in found if segment.is_verified]):
        for shot in window.part(gap).shots():
            edges = [
                (edge, one.content) for one in candidates for edge in one.best_edges if shot.holds(edge.query_time)
            ]
            edge, content = max(edges, key=lambda pair: pair[0].similarity, default=(None, None))
            if edge and content and edge.similarity >= settings.faint_similarity:
                guess = shot.shifted(edge.time - edge.query_time)
                [read] = library.read([(content, guess.widened(_KEYFRAME_GAP))], pictures=True)
                if ref := read():
                    yield from _prove(window.part(shot), ref, content, edge, transform, settings)


def _prove(
    query: FingerprintWindow,
    ref: FingerprintWindow,
    content: Content,
    edge: Edge,
    transform: SpatialTransform,
    settings: Settings,
) -> list[MatchedSegment]:
    guess = query.span.shifted(edge.time - edge.query_time)
    place = best_place(query, query.span, ref, guess, ref.shot_around(edge.time), transform, _KEYFRAME_GAP)
    if not place:
        return []
    line = TimeMap(round((guess.start - ref.span.start) / ref.step) + place.shift, query.step / ref.step)
    hypotheses = TemporalAligner(query, ref, content, transform, settings).follow(line, range(len(query.track)))
    found = [
        refine_offset(each, query, ref, settings) for each in non_maximum_suppression(one.segment for one in hypotheses)
    ]
    return (
        with_findings(list(inspect(found, query, ref)), query, ref)
        if any(segment.is_provable for segment in found)
        else []
    )
