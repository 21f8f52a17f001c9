"""Finds footage that both sides hold beyond the verified segments, such as black, or a shot under a large banner.

It is no evidence of a match. But it must not be called lacking on one side and inserted on the other.
"""

from collections.abc import Iterator

import numpy as np

from clipmatch_services.matching.config import FINGERPRINT
from clipmatch_services.matching.differences.overlay import Overlay
from clipmatch_services.matching.differences.residuals import Residuals
from clipmatch_services.matching.findings import Correspondence
from clipmatch_services.matching.spans import Span

_MIN_SECONDS = 0.1
_IN_STEP = 2 * FINGERPRINT.edge_tolerance
_STEP_SECONDS = 2.0  # most footage differs at once, so little is compared at a time
_MIN_EQUAL_SHARE = 0.95  # of the cells
_MIN_UNCHANGED_SHARE = 0.25  # of the cells, beside a large change
_MIN_MOTION_CORRELATION = 0.7


def shared_gaps(overlay: Overlay, residuals: Residuals, others: list[Correspondence]) -> Iterator[Overlay]:
    """The stretches before and after a segment that both sides hold. `others` are those that are known already."""
    own = overlay.place
    # Footage of the reference that another segment explains is no gap, wherever that segment lies in the query.
    taken = [Span(*map(own.query_time, other.ref)) for other in others]
    whole = Span(*map(own.query_time, overlay.ref.window.span))
    start = max(overlay.query.window.span.start, whole.start, *(s.end for s in taken if s.middle < own.query.start))
    end = min(overlay.query.window.span.end, whole.end, *(s.start for s in taken if s.middle > own.query.end))
    if own.query.start - (reached := _shared_until(overlay, residuals, own.query.start, start, -1)) >= _MIN_SECONDS:
        yield overlay.carried_on(Span(reached, own.query.start))
    resumes = any(max(abs(o.query.start - end), abs(o.ref.start - own.ref_time(end))) <= _IN_STEP for o in others)
    if resumes and end - own.query.end >= _MIN_SECONDS:
        between = overlay.carried_on(Span(own.query.end, end))
        if Residuals(between, residuals.weights).equal_contrast_share() >= _MIN_UNCHANGED_SHARE:
            yield between
            return
    if (reached := _shared_until(overlay, residuals, own.query.end, end, 1)) - own.query.end >= _MIN_SECONDS:
        yield overlay.carried_on(Span(own.query.end, reached))


def _shared_until(overlay: Overlay, residuals: Residuals, edge: float, limit: float, direction: int) -> float:
    """How far from a time of the query the two sides stay equal, or go on moving alike beside a large change."""
    while (left := direction * (limit - edge)) >= _MIN_SECONDS:
        further = edge + direction * min(left, _STEP_SECONDS)
        # A cut at the edge that both sides make is motion too, so the step begins just before it.
        span = Span(*sorted((edge - direction * _MIN_SECONDS / 2, further)))
        step = Residuals(overlay.carried_on(span), residuals.weights)
        equal, count = step.equal_shares(), len(step.times)
        wholly, partly = (
            int(np.append(step.lasting(equal < share)[::direction], True).argmax())
            for share in (_MIN_EQUAL_SHARE, _MIN_UNCHANGED_SHARE)
        )
        samples = slice(partly) if direction > 0 else slice(count - partly, count)
        shared = partly if partly > wholly and step.equal_motion(samples) >= _MIN_MOTION_CORRELATION else wholly
        if shared < count:
            return edge + direction * max(0.0, span.duration * shared / count - _MIN_SECONDS / 2)
        edge = further
    return edge
