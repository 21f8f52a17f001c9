"""Chooses the few places that are worth more work, for footage that the first pass left unexplained."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from clipmatch_services.common.tracks import MAX_KEYFRAME_GAP_SECONDS
from clipmatch_services.matching.config import RetrieveSettings
from clipmatch_services.matching.counts import StageCounts
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.reference import Reference
from clipmatch_services.matching.retrieve.candidates import Candidate, retrieve
from clipmatch_services.matching.spans import Span


def places_like(shot: Span, candidates: Sequence[Candidate], settings: RetrieveSettings) -> list[Candidate]:
    """The places that look most like one shot, best first. Each is a candidate of one edge."""
    places: list[Candidate] = []
    edges = [(edge, candidate) for candidate in candidates for edge in candidate.edges if shot.holds(edge.query_time)]
    for edge, candidate in sorted(edges, key=lambda pair: -pair[0].similarity):
        near = (place for place in places if place.content.id == candidate.content.id)
        if not any(abs(place.span.start - edge.time) < MAX_KEYFRAME_GAP_SECONDS for place in near):
            places.append(Candidate(candidate.content, [edge]))
        if len(places) == settings.shortlist:
            break
    return places


def nearest_at_any_distance(
    window: FingerprintWindow, shots: Sequence[Span], reference: Reference, settings: RetrieveSettings
) -> list[Candidate]:
    """Candidates for these shots, at half the usual threshold of similarity.

    A shot with little detail, under a caption, may be far from its source and yet nearer to it than to anything else.
    """
    keyframes = [keyframe for keyframe in window.keyframes if any(shot.holds(keyframe.time) for shot in shots)]
    lenient = replace(settings, edge_threshold=settings.edge_threshold / 2, max_neighbours=0)
    return retrieve(keyframes, reference, lenient, StageCounts())


def one_video_at_a_time(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Best first, but a video's n-th candidate counts 1/n of its strength, so that one video cannot take every try."""
    seen: Counter[str] = Counter()
    ranked = []  # each candidate, with the number of stronger ones in its video
    for candidate in sorted(candidates, key=lambda one: -one.strength):
        ranked.append((seen[candidate.content.id], candidate))
        seen[candidate.content.id] += 1
    return [candidate for _, candidate in sorted(ranked, key=lambda pair: pair[1].strength / -(1 + pair[0]))]
