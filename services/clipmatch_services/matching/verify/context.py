"""The evidence that segments give about each other."""

import math

from clipmatch_services.matching.config import ALIGN, FINGERPRINT, VERIFY
from clipmatch_services.matching.evidence import Evidence, fisher
from clipmatch_services.matching.segment import MatchedSegment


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
