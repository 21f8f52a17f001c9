"""The evidence that segments give about each other."""

import math
from statistics import median

from clipmatch_services.matching.config import ALIGN, FINGERPRINT, VERIFY, AssembleSettings
from clipmatch_services.matching.evidence import Evidence, fisher
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.spans import Span, union


def with_rivals(segments: list[MatchedSegment], earlier: list[MatchedSegment]) -> list[Evidence]:
    """Footage that fits many places about as well, or another place far better, is likelier a look-alike."""
    everything = [(other, fisher(other.similarity)) for other in (*earlier, *segments)]
    evidence = []
    for segment in segments:
        own, count, margin = fisher(segment.similarity), 0, 0.0
        for other, fit in everything:
            if other.query.overlap(segment.query) >= segment.query.duration / 2 and not other.duplicates(segment):
                count += fit > own - ALIGN.distinct_margin
                margin = max(margin, fit - own) if other.content.id == segment.content.id else margin
        evidence.append(segment.evidence._replace(rivals=math.log1p(count), rival_margin=margin))
    return evidence


def with_support(segments: list[MatchedSegment]) -> list[Evidence]:
    """A brief or still shot is likelier the same footage if it lies beside footage that is, in the same order."""
    evidence = []
    for segment in segments:
        adjoining = nearby = 0.0
        for other in segments:
            query_gap, ref_gap = -other.query.overlap(segment.query), -other.ref.overlap(segment.ref)
            if ref_gap > VERIFY.near_seconds or other.clashes(segment):
                continue
            if ref_gap <= FINGERPRINT.edge_tolerance:
                adjoining = max(adjoining, other.confidence)
            if query_gap <= VERIFY.near_seconds and (other.query < segment.query) == (other.ref < segment.ref):
                nearby = max(nearby, other.confidence)
        evidence.append(segment.evidence._replace(adjoining=adjoining, nearby=nearby))
    return evidence


def with_coverage(segments: list[MatchedSegment], query: Span) -> list[Evidence]:
    """A copy mostly holds all of a clip, while footage that only resembles it mostly matches a shot or less."""
    evidence = []
    for segment in segments:
        others = (other for other in segments if other.confidence > 0.5 and not other.clashes(segment))
        seconds = sum(span.duration for span in union([segment.query, *(other.query for other in others)]))
        whole = min(query.duration - segment.frozen_seconds, segment.content.duration, AssembleSettings.enough_seconds)
        evidence.append(segment.evidence._replace(unmatched=max(0.0, 1 - seconds / (whole + 1e-6)) if whole else 0))
    return evidence


def with_rest_found(segments: list[MatchedSegment], earlier: list[MatchedSegment], query: Span) -> list[Evidence]:
    """In an edit that is made of the library's footage, one more shot likelier is too, if it agrees about as well."""
    verified = [other for other in (*earlier, *segments) if other.is_verified]
    found, evidence = union(other.query for other in verified), []
    for segment in segments:
        seconds = sum(span.duration - max(0.0, span.overlap(segment.query)) for span in found)
        others = [other for other in verified if not other.query.shares(segment.query)] or [segment]
        own = segment.evidence
        facts = own._replace(
            rest_found=seconds / query.duration,
            motion_shortfall=max(0.0, median(other.evidence.motion for other in others) - own.motion) * own.activity,
            appearance_shortfall=max(0.0, median(other.evidence.appearance for other in others) - own.appearance),
            reframing=math.log1p(median(segment.transform.distance(other.transform) for other in others)),
        )
        evidence.append(facts)
    return evidence
