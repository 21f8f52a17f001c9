"""Proposes a time map for a query that plays at the reference's speed, but leaves stretches of it out."""

import math

import numpy as np

from clipmatch_services.common.tracks import MAX_KEYFRAME_GAP_SECONDS
from clipmatch_services.matching.align.signals import Signals
from clipmatch_services.matching.align.temporal import TimeMap, best_path, coarse_gains
from clipmatch_services.matching.config import ALIGN


def best_jumping_line(query: Signals, ref: Signals) -> TimeMap | None:
    """The best line that jumps ahead now and then, or None if the best line needs no jump."""
    ticks, gains = coarse_gains(query, ref)
    slope = query.step / ref.step
    lead = math.ceil(slope * len(query))  # offsets start this far before the reference does
    by_offset = np.full((len(ticks), len(ref) + lead), -ALIGN.row_cost, np.float32)
    firsts = lead - np.floor(slope * (ticks + 0.5)).astype(np.intp)
    np.put_along_axis(by_offset, firsts[:, None] + np.arange(len(ref)), gains, axis=1)
    first, path = best_path(by_offset, round(MAX_KEYFRAME_GAP_SECONDS / ref.step), move_cost=ALIGN.jump_cost)
    rows = ticks[first : first + len(path)].tolist()
    if len(set(path)) < 2:
        return None
    jumps: dict[int, float] = {}
    for row in np.flatnonzero(np.diff(path)).tolist():
        # Rows near a jump say little, as their motion spans it. It lies where the picture changes most.
        near = range(max(rows[row] - query.reach, rows[0] + 1), min(rows[row + 1] + query.reach, rows[-1]) + 1)
        tick = max([near[int(query.steps[near].argmax())], *jumps])
        jumps[tick] = jumps.get(tick, 0) + path[row + 1] - path[row]
    return TimeMap(float(path[0] - lead), slope, jumps=tuple(jumps.items()))
