"""Tracks the shared picture as it moves about one side's frame, as a moving inset or a panning crop does.

Under a fixed transform, such a move passes for another moment or another speed. So time and place are sought together.
"""

from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from clipmatch_services.common.pictures import Box
from clipmatch_services.common.tracks import GRID, MAX_KEYFRAME_GAP_SECONDS
from clipmatch_services.matching.align.signals import Signals, Ticks
from clipmatch_services.matching.align.temporal import TimeMap
from clipmatch_services.matching.config import ALIGN, FINGERPRINT
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.transform import CORNERS, Doubles, Floats, Sampler, SpatialTransform, onto_box, project


class Track(NamedTuple):
    correlation: float  # of the two pictures along it
    transform: SpatialTransform
    ticks: tuple[Ticks, Ticks]  # of the query and of the reference, paired


def tracked(start: SpatialTransform, query: FingerprintWindow, ref: FingerprintWindow, line: TimeMap) -> Track | None:
    """The best drift that shifts a fixed transform about, on any line that is parallel to this one and near it."""
    grid = start.grid
    sides = [(query, grid.query), (ref, grid.ref)]
    (fixed_side, fixed), (moving_side, moving) = sides if grid.lies_on_query else sides[::-1]
    rows = np.arange(0, len(moving_side.track), max(1, round(FINGERPRINT.min_seconds / moving_side.step)))
    centres = (rows - line.offset) / line.slope if grid.lies_on_query else line.offset + line.slope * rows
    lags = np.arange(-MAX_KEYFRAME_GAP_SECONDS, MAX_KEYFRAME_GAP_SECONDS, ALIGN.change_seconds) / fixed_side.step
    columns = np.rint(centres[:, None] + lags).astype(np.intp)  # (rows, lines)
    is_paired = (columns >= 0) & (columns < len(fixed_side.track))
    rows, columns, is_paired = (each[is_paired.any(axis=1)] for each in (rows, columns, is_paired))
    if len(rows) < 2:
        return None

    cells = np.array(grid.shape[::-1])
    across, down = (_room(moving.matrix, np.eye(2)[axis] / cells) for axis in (0, 1))
    shifted = _at_each_shift(moving_side.track[rows], moving.matrix, grid.shape, across, down)
    scenes = Signals(shifted.reshape(-1, *grid.shape), moving_side.step).appearance
    pictures = Signals(fixed.sample(fixed_side.track), fixed_side.step).appearance
    templates = pictures[columns * is_paired] * is_paired[..., None]
    scores = scenes.reshape(len(rows), len(down) * len(across), -1) @ templates.mT
    totals = _best_totals(scores.reshape(len(rows), len(down), len(across), -1))
    best = int(totals[-1].max(axis=(0, 1)).argmax())
    if (kept := is_paired[:, best]).sum() < 2:
        return None

    shifts = (_smooth(_best_path(totals[..., best].copy())[kept]) / 2 + (across[0], down[0])) / cells
    onward = [moving.matrix @ onto_box(Box(*shift, *(1 + shift))) @ np.linalg.inv(fixed.matrix) for shift in shifts]
    matrices, ticks = onward, (columns[kept, best], rows[kept])
    if not grid.lies_on_query:
        matrices, ticks = list(np.linalg.inv(onward)), ticks[::-1]
    knots = zip(query.tick_times[ticks[0]].tolist(), ref.tick_times[ticks[1]].tolist(), matrices, strict=True)
    return Track(float(totals[-1].max() / kept.sum()), SpatialTransform.drifting(knots), ticks)


def _room(matrix: Doubles, cell: Doubles) -> Doubles:
    """The shifts, half a cell apart and in cells, that keep the grid about as far inside the frame as it is."""
    shifts = np.arange(-GRID, GRID + 0.5, 0.5)
    points = (CORNERS + shifts[:, None, None] * cell).reshape(-1, 2)
    beyond = (np.abs(project(matrix, points) - 0.5) - 0.5).clip(0).reshape(len(shifts), -1).max(axis=1)
    allowed = shifts[beyond <= beyond[len(shifts) // 2] + ALIGN.same_cells / GRID]
    return np.arange(allowed[0], allowed[-1] + 0.5, 0.5)


def _at_each_shift(frames: Floats, matrix: Doubles, shape: tuple[int, int], across: Doubles, down: Doubles) -> Floats:
    """The grid's cells, as (frames, shifts down, shifts across, rows, columns)."""
    height, width = shape
    first, last = np.array([across[[0, -1]], down[[0, -1]]]).T
    box = Box(*((first + 1 / 4) / (width, height)), *(1 + (last - 1 / 4) / (width, height)))
    window = 2 * height - 1, 2 * width - 1
    half_cells = Sampler(matrix @ onto_box(box), (window[0] + len(down) - 1, window[1] + len(across) - 1))
    return sliding_window_view(half_cells.sample(frames), window, (1, 2))[..., ::2, ::2]


def _best_totals(scores: Floats) -> Floats:
    """Viterbi's totals through (frames, rows, columns, lines), for paths that move one place a frame at most."""
    totals = scores.copy()
    for before, now in pairwise(totals):
        now += np.maximum(before, cv2.dilate(before, np.ones((3, 3), np.uint8)) - ALIGN.slide_penalty / 4)
    return totals


def _best_path(totals: Floats) -> Doubles:
    """The (x, y) in each frame."""
    path = [cv2.minMaxLoc(totals[-1])[3]]
    for total in totals[-2::-1]:
        x, y = path[-1]
        near = np.zeros(total.shape, np.uint8)
        near[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2] = 1
        total[y, x] += ALIGN.slide_penalty / 4
        path.append(cv2.minMaxLoc(total, near)[3])
    return np.array(path[::-1], np.float64)


def _smooth(path: Doubles) -> Doubles:
    return np.asarray(cv2.GaussianBlur(path, (1, 7), 0, borderType=cv2.BORDER_REPLICATE), np.float64)
