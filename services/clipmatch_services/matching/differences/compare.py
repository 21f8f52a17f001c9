"""Compares the pictures and the sound of segments while both sides' fingerprints are at hand."""

from dataclasses import replace

from clipmatch_services.matching.differences.appearance import colour, framing, is_motionless
from clipmatch_services.matching.differences.changes import ChangeFinder
from clipmatch_services.matching.differences.gaps import shared_gaps
from clipmatch_services.matching.differences.keyframes import keyframe_pairs, polished_warp
from clipmatch_services.matching.differences.logos import Logos
from clipmatch_services.matching.differences.overlay import Overlay
from clipmatch_services.matching.differences.residuals import Residuals
from clipmatch_services.matching.differences.sound import compare_sound
from clipmatch_services.matching.findings import Correspondence, Findings, merged
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.spans import hull

_MIN_EQUAL = 0.9  # of the cells


def with_findings(
    segments: list[MatchedSegment], query: FingerprintWindow, ref: FingerprintWindow
) -> list[MatchedSegment]:
    """The segments of one candidate, each with how it differs. `ref` must hold its keyframes' pictures."""
    if not segments:
        return []
    query_logos = Logos(query, hull([segment.query for segment in segments]))  # as when it is a stream
    ref_logos = Logos(ref, hull([segment.ref for segment in segments]))
    shared: list[Correspondence] = []  # the gaps so far, so that none is compared from both of its ends

    def findings(segment: MatchedSegment, sound_offset: float) -> Findings:
        place = Correspondence(segment.query, segment.ref, segment.reversed, segment.warp)
        overlay = Overlay(place, query, ref, segment.transform.matrix)
        overlay.register()
        pairs = keyframe_pairs(overlay)
        overlay.adopt(polished_warp(overlay, pairs))
        logos = (ref_logos, query_logos) if overlay.ref_is_fixed else (query_logos, ref_logos)
        residuals = Residuals(overlay)
        # The warp follows a steady zoom, but not the shake of a camera that films a screen.
        is_shaky = bool(segment.transform.drift) and (
            residuals.is_noisy or residuals.equal_shares().mean() < _MIN_EQUAL
        )
        changes = [] if is_shaky else ChangeFinder(overlay, residuals, pairs, logos).changes()
        own = Findings(
            seconds=segment.query.duration,
            framing=framing(overlay),
            colour=colour(overlay, pairs, changes),
            changes=tuple(changes),
            is_uncertain=residuals.is_noisy or is_shaky,
            is_motionless=is_motionless(overlay),
            sound=compare_sound(overlay.place, query, ref, sound_offset),
        )
        others = [Correspondence(other.query, other.ref) for other in segments if other is not segment]
        is_straight = not (segment.reversed or segment.warp or is_shaky) and len(query.frame_times) > 1
        gaps = list(shared_gaps(overlay, residuals, others + shared)) if is_straight else []
        shared.extend(gap.place for gap in gaps)
        return merged([own, *(_of_gap(gap, residuals, logos, own.sound.offset) for gap in gaps)])

    longest = max(segments, key=lambda segment: segment.query.duration)
    main = findings(longest, 0)
    return [replace(s, findings=main if s is longest else findings(s, main.sound.offset)) for s in segments]


def _of_gap(gap: Overlay, beside: Residuals, logos: tuple[Logos, Logos], sound_offset: float) -> Findings:
    gap.register()  # other footage may show that the warp was a little out
    changes = ChangeFinder(gap, Residuals(gap, beside.weights), keyframe_pairs(gap), logos).changes()
    sound = compare_sound(gap.place, gap.query.window, gap.ref.window, sound_offset)
    return Findings(changes=tuple(changes), sound=sound, shared_gaps=(gap.place,))
