"""Looks beside proven footage for the rest of the query, in shots whose keyframes were not found."""

import numpy as np

from clipmatch_services.matching.align.hypotheses import TemporalAligner
from clipmatch_services.matching.assemble.nms import non_maximum_suppression
from clipmatch_services.matching.config import Settings
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.spans import Span, gaps

_REACH = 3  # seconds of the video, on each side, for a second of the query that is still unexplained


def surroundings(found: list[MatchedSegment], query: FingerprintWindow, settings: Settings) -> list[Span]:
    """Where in the video the rest may lie. Nowhere, if all is explained or nothing is proven by its motion."""
    moving = _moving(found)
    reach = min(settings.bridge_seconds, _REACH * sum(gap.duration for gap in _unexplained(moving, query)))
    return [segment.ref.widened(reach) for segment in moving] if reach else []


def completed(
    found: list[MatchedSegment], query: FingerprintWindow, ref: FingerprintWindow, settings: Settings, is_wider: bool
) -> list[MatchedSegment]:
    """`is_wider` says that the two sides hold more than was compared so far."""
    main = _moving(found)[0]
    overlay = TemporalAligner(query, ref, main.content, main.transform, settings)
    if is_wider:
        rates = np.array([1 / main.speed if main.is_retimed else 1.0])
        found = non_maximum_suppression(found + [hypothesis.segment for hypothesis in overlay.hypotheses(rates)])
    if moving := _moving(found):
        found = non_maximum_suppression([*found, *overlay.adjoining(moving, _unexplained(moving, query))])
    return found


def _moving(found: list[MatchedSegment]) -> list[MatchedSegment]:
    return sorted((segment for segment in found if segment.moves_alike), key=lambda segment: -segment.weight)


def _unexplained(moving: list[MatchedSegment], query: FingerprintWindow) -> list[Span]:
    return gaps(query.span, [segment.query for segment in moving])
