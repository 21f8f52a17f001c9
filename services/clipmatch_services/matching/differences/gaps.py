"""Finds footage that both sides hold beyond the verified segments, such as black, or a shot under a large banner.

It is no evidence of a match. But it must not be called lacking on one side and inserted on the other.
"""

from collections.abc import Iterator

import numpy as np

from clipmatch_services.matching.config import FINGERPRINT
from clipmatch_services.matching.differences.overlay import Overlay
from clipmatch_services.matching.differences.residuals import Residuals
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.spans import Span

_MIN_SECONDS = 0.1
_STEP_SECONDS = 2.0  # most footage differs at once, so little is compared at a time
_MIN_EQUAL_SHARE = 0.95  # of the cells
_MIN_SHARE_BETWEEN = 0.25  # of the cells with contrast, between two segments that are in step


def shared_gaps(overlay: Overlay, residuals: Residuals, others: list[MatchedSegment]) -> Iterator[Overlay]:
    """The stretches before and after a segment that both sides hold. `others` are the candidate's other segments."""
    own = overlay.place
    ref_span = overlay.ref.window.span
    start = max(overlay.query.window.span.start, own.query_time(ref_span.start))
    end = min(overlay.query.window.span.end, own.query_time(ref_span.end))
    in_step = [
        other.query
        for other in others
        if abs(own.ref_time(other.query.middle) - other.ref.middle) <= 2 * FINGERPRINT.edge_tolerance
    ]
    start = max([start, *(span.end for span in in_step if span.middle < own.query.start)])
    following = min((span.start for span in in_step if span.middle > own.query.end), default=None)
    if following is not None and following - own.query.end >= _MIN_SECONDS:
        between = overlay.carried_on(Span(own.query.end, following))
        if Residuals(between, residuals.weights).equal_contrast_share() >= _MIN_SHARE_BETWEEN:
            yield between
            following = own.query.end
    for edge, limit in ((own.query.start, start), (own.query.end, end if following is None else following)):
        if (limit > edge) == (edge == own.query.end):
            reached = _equal_until(overlay, residuals, edge, limit)
            if abs(reached - edge) >= _MIN_SECONDS:
                yield overlay.carried_on(Span(*sorted((edge, reached))))


def _equal_until(overlay: Overlay, residuals: Residuals, edge: float, limit: float) -> float:
    """How far the two sides stay equal, from a time of the query towards another."""
    while abs(limit - edge) >= _MIN_SECONDS:
        further = edge + float(np.clip(limit - edge, -_STEP_SECONDS, _STEP_SECONDS))
        step = Residuals(overlay.carried_on(Span(*sorted((edge, further)))), residuals.weights)
        unequal = np.flatnonzero(step.lasting(step.equal_shares() < _MIN_EQUAL_SHARE)[:: 1 if limit > edge else -1])
        if len(unequal):
            return edge + (further - edge) * float(unequal[0]) / len(step.times)
        edge = further
    return edge
