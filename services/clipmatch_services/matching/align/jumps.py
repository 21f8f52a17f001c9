"""Proposes a time map for a query that plays at the reference's speed, but leaves stretches of it out."""

import math

import cv2
import numpy as np

from clipmatch_services.common.tracks import MAX_KEYFRAME_GAP_SECONDS
from clipmatch_services.matching.align.signals import Signals
from clipmatch_services.matching.align.temporal import TimeMap, coarse_gains
from clipmatch_services.matching.config import ALIGN
from clipmatch_services.matching.transform import Floats


def best_jumping_line(query: Signals, ref: Signals) -> TimeMap | None:
    """The best line that jumps ahead now and then, or None if the best line needs no jump."""
    ticks, gains = coarse_gains(query, ref)
    slope = query.step / ref.step
    lead = math.ceil(slope * len(query))  # offsets start this far before the reference does
    by_offset = np.full((len(ticks), len(ref) + lead), -ALIGN.row_cost, np.float32)
    firsts = lead - np.floor(slope * (ticks + 0.5)).astype(np.intp)
    np.put_along_axis(by_offset, firsts[:, None] + np.arange(len(ref)), gains, axis=1)
    first, path = _best_path(by_offset, round(MAX_KEYFRAME_GAP_SECONDS / ref.step))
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


def _best_path(gains: Floats, longest: int) -> tuple[int, list[int]]:
    """Viterbi's path with free ends through (rows, offsets): its first row, and its offset in each row."""
    totals, kernel = gains.copy(), np.ones((1, longest + 1), np.uint8)
    for row in range(1, len(totals)):
        jumped = cv2.dilate(totals[row - 1 : row], kernel, anchor=(longest, 0))[0] - ALIGN.jump_cost
        totals[row] += np.maximum(totals[row - 1], jumped).clip(0)
    row, offset = map(int, np.unravel_index(totals.argmax(), totals.shape))
    path = [offset]
    while row and totals[row, path[-1]] > gains[row, path[-1]]:
        first = max(0, path[-1] - longest)
        choices = totals[row - 1, first : path[-1] + 1] - ALIGN.jump_cost
        choices[-1] += ALIGN.jump_cost
        path.append(first + int(choices.argmax()))
        row -= 1
    return row, path[::-1]
