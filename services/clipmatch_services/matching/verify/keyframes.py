"""A closer look at what the motion tracks turned up: its keyframes and its sound."""

from collections.abc import Iterator
from dataclasses import replace

from clipmatch_services.matching.differences.pictures import Comparison, KeyframePair, keyframe_pairs
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.segment import MatchedSegment, Proof
from clipmatch_services.matching.transform import Floats

_PICTURES_TO_PROVE = 2
_FAITHFUL = 0.9  # changes mean something only between pictures that otherwise agree this well
_FAITHFUL_MOTION = 0.85
_MAX_DRIFT_ALLOWANCE = 0.3


def inspect(
    segments: list[MatchedSegment], query: FingerprintWindow, ref: FingerprintWindow
) -> Iterator[MatchedSegment]:
    """Settles what motion could not, and notes how each stretch differs. `video` must hold its keyframes' pictures."""
    for segment in segments:
        pairs = keyframe_pairs(segment, query, ref)
        clear = segment.transform.clear(query.clear, ref.clear)
        if not segment.is_verified and _pictures_agree(segment, pairs, clear):
            segment = replace(segment, proof=Proof.PICTURE)
        if len(query.frame_times) == 1:
            segment = _for_as_long_as_it_shows(segment, ref)
        yield segment


def _pictures_agree(segment: MatchedSegment, pairs: list[KeyframePair], clear: Floats) -> bool:
    for pair in pairs[:_PICTURES_TO_PROVE] if segment.is_provable else []:
        # An image may be a frame of moving footage, of which the library keeps only a nearby one.
        allowed = segment.still and segment.similarity >= _FAITHFUL
        allowance = min(_MAX_DRIFT_ALLOWANCE, 0.05 * float(pair.drift.mean())) if allowed else 0
        if Comparison(pair, segment.transform, clear).agreement >= segment.agreement_needed - allowance:
            return True
    return False


def _for_as_long_as_it_shows(segment: MatchedSegment, ref: FingerprintWindow) -> MatchedSegment:
    shown = ref.frozen_around(segment.ref.start)
    return segment.moved_to(shown, ref.frames_in(shown))
