"""Tracks the shared picture as it moves about one side's frame, as a moving inset or a panning crop does."""

from itertools import pairwise

import cv2
import numpy as np

from clipmatch_services.common.pictures import Box
from clipmatch_services.common.tracks import GRID
from clipmatch_services.matching.align.signals import Ticks
from clipmatch_services.matching.config import ALIGN
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.transform import Doubles, Floats, Sampler, SpatialTransform, onto_box

_REACH = GRID // 2  # cells of the shared grid, on every side


def tracked(
    start: SpatialTransform, query: FingerprintWindow, ref: FingerprintWindow, ticks: tuple[Ticks, Ticks]
) -> SpatialTransform:
    """The drift that lays the frames at these ticks of each side on each other, by shifting a fixed transform."""
    grid, frames = start.grid, [query.track[ticks[0]], ref.track[ticks[1]]]
    (fixed, moving), (templates, scenes) = (
        ((grid.query, grid.ref), frames) if grid.lies_on_query else ((grid.ref, grid.query), frames[::-1])
    )
    cells = np.array(grid.shape[::-1])
    wider = moving.matrix @ onto_box(Box(*(-_REACH / cells), *(1 + _REACH / cells)))
    scenes = Sampler(wider, (grid.shape[0] + 2 * _REACH, grid.shape[1] + 2 * _REACH)).sample(scenes)
    scores = [
        cv2.matchTemplate(_at_half_cells(scene), _at_half_cells(template), cv2.TM_CCOEFF_NORMED)
        for scene, template in zip(scenes, fixed.sample(templates), strict=True)
    ]
    shifts = (_best_path(np.array(scores)) / 2 - _REACH) / cells
    across = [moving.matrix @ onto_box(Box(*shift, *(1 + shift))) @ np.linalg.inv(fixed.matrix) for shift in shifts]
    matrices = across if grid.lies_on_query else np.linalg.inv(across)
    times = query.tick_times[ticks[0]].tolist(), ref.tick_times[ticks[1]].tolist()
    return SpatialTransform.drifting(zip(*times, matrices, strict=True))


def _at_half_cells(cells: Floats) -> Floats:
    detail = cells - cv2.GaussianBlur(cells, (0, 0), ALIGN.detail_cells / 2)
    return np.asarray(cv2.resize(detail, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC), np.float32)


def _best_path(scores: Floats) -> Doubles:
    """Viterbi's path through (frames, rows, columns), which moves one place a frame at most, as smooth (x, y)."""
    totals = scores.copy()
    for before, now in pairwise(totals):
        now += np.maximum(before, cv2.dilate(before, np.ones((3, 3), np.uint8)) - ALIGN.slide_penalty)
    path = [cv2.minMaxLoc(totals[-1])[3]]
    for total in totals[-2::-1]:
        x, y = path[-1]
        near = np.zeros(total.shape, np.uint8)
        near[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2] = 1
        total[y, x] += ALIGN.slide_penalty
        path.append(cv2.minMaxLoc(total, near)[3])
    steps = np.array(path[::-1], np.float64)
    return np.asarray(cv2.GaussianBlur(steps, (1, 7), 0, borderType=cv2.BORDER_REPLICATE), np.float64)
