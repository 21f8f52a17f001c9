"""Compares the pictures and the sound of segments while both sides' fingerprints are at hand."""

from collections.abc import Iterator
from dataclasses import replace

from clipmatch_services.matching.differences.logos import Logos
from clipmatch_services.matching.differences.pictures import Comparison, keyframe_pairs
from clipmatch_services.matching.differences.sound import compare_sound
from clipmatch_services.matching.findings import Findings, PictureChange
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.spans import hull
from clipmatch_services.matching.transform import SpatialTransform

_FAITHFUL = 0.9  # changes mean something only between pictures that otherwise agree this well
_FAITHFUL_MOTION = 0.85


def with_findings(
    segments: list[MatchedSegment], query: FingerprintWindow, ref: FingerprintWindow
) -> list[MatchedSegment]:
    """The segments of one candidate, each with how it differs. `ref` must hold its keyframes' pictures."""
    if not segments:
        return []
    verified = [segment for segment in segments if segment.is_verified] or segments
    query_logos = Logos(query, hull([segment.query for segment in verified]))  # as when it is a stream
    ref_logos = Logos(ref, hull([segment.ref for segment in verified]))
    compared = []
    for segment in segments:
        logos = [ref_logos, query_logos] if segment.transform == SpatialTransform() else [ref_logos]
        changes = (c for c in _changes(segment, query, ref) if not any(logo.cover(c.region) for logo in logos))
        compared.append(replace(segment, findings=Findings(compare_sound(segment, query, ref), tuple(changes))))
    return compared


def _changes(segment: MatchedSegment, query: FingerprintWindow, ref: FingerprintWindow) -> Iterator[PictureChange]:
    if not segment.is_verified or segment.similarity < _FAITHFUL_MOTION:
        return
    pairs, clear = keyframe_pairs(segment, query, ref), segment.transform.clear(query.clear, ref.clear)
    for pair in pairs:
        if pair.steady.mean() >= 0.5:
            comparison = Comparison(pair, segment.transform, clear)
            if comparison.agreement >= _FAITHFUL:
                yield from comparison.changes()
            elif pair is pairs[0] and segment.transform.is_reframed:
                return
