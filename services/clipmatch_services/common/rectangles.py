"""Finds where keyframes hold a smaller picture: by straight edges that stay in place, or by where they change."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from clipmatch_services.common.pictures import Box, Picture

MIN_SIDE = 0.22  # of an inset, as a share of the frame's
MAX_AREA = 0.7  # a larger inset is most of the frame, and the whole frame's descriptor finds it
MIN_EVIDENCE = 0.4  # along an inset's faintest side
NOISE = 2.0  # grey levels

Evidence = NDArray[np.float32]


def straight_edges(greys: Sequence[Picture]) -> tuple[Evidence, Evidence]:
    """The evidence of an edge along each gap between rows, and along each gap between columns."""
    return _steps(greys), _steps([np.asarray(cv2.transpose(grey), np.uint8) for grey in greys])


def widescreen_inset(
    across: Evidence, down: Evidence, min_evidence: float = 0, min_width: float = MIN_SIDE, max_width: float = 1
) -> tuple[Box, float]:
    """The 16:9 rectangle with the clearest sides, and the evidence along its faintest.

    Its shape tells it from the backdrop's own lines, so every place and size can be tried, two pixels apart. Sizes
    at which no two lines have `min_evidence` are passed over. The widths are shares of the frame's.
    """
    height, width = down.shape[1], across.shape[1]
    rows, columns = _running_sums(across), _running_sums(down).T.copy()
    best, best_merit = (Box(), 0.0), 0.0
    widest = min(width, height * 16 / 9, (MAX_AREA * width * height * 16 / 9) ** 0.5)
    narrowest = max(2, round(min_width * width / 2))
    heights, widths = _spacings(rows, narrowest, min_evidence), _spacings(columns.T, narrowest * 9 // 16, min_evidence)
    for wide in range(narrowest, min(int(widest / 2) - 1, round(max_width * width / 2) + 1)):
        if wide not in widths or (high := round(wide * 9 / 16)) not in heights:
            continue
        level, upright = (rows[:, wide:] - rows[:, :-wide]) / wide, (columns[high:] - columns[:-high]) / high
        top, bottom, left, right = level[:-high], level[high:], upright[:, :-wide], upright[:, wide:]
        faintest = np.minimum(np.minimum(top, bottom), np.minimum(left, right))
        _, merit, _, (x, y) = cv2.minMaxLoc(faintest + (top + bottom + left + right) / 4)
        if merit > best_merit:
            box = Box(2 * x / width, 2 * y / height, 2 * (x + wide) / width, 2 * (y + high) / height)
            best, best_merit = (box, float(faintest[y, x])), merit
    return best


def changing_region(greys: Sequence[Picture]) -> Box | None:
    """The largest region in which keyframes differ: the video in a screenshot or a meme, whose surroundings stay."""
    change = np.ptp(np.array(greys), axis=0)
    changed = (change > np.quantile(change, 31 / 32) / 4 + NOISE).astype(np.uint8)
    specks, holes = np.ones((3, 3), np.uint8), np.ones((15, 15), np.uint8)
    solid = cv2.morphologyEx(cv2.morphologyEx(changed, cv2.MORPH_OPEN, specks), cv2.MORPH_CLOSE, holes)
    regions = cv2.connectedComponentsWithStats(solid)[2][1:].tolist()
    left, top, width, height, _ = max(regions, key=lambda region: region[cv2.CC_STAT_AREA], default=[0] * 5)
    rows, columns = change.shape
    box = Box(left / columns, top / rows, (left + width) / columns, (top + height) / rows)
    return box if min(width, height) > len(holes) else None


def _spacings(sums: Evidence, length: int, min_evidence: float) -> set[int]:
    """The distances between the lines that have this much evidence along some stretch of this length."""
    lines = np.flatnonzero((sums[:, length:] - sums[:, :-length]).max(axis=1, initial=0) >= min_evidence * length)
    return set(np.unique(lines - lines[:, None]).tolist())


def _running_sums(evidence: Evidence) -> Evidence:
    """Along every other line, at every other pixel. The frame's own edges count as faint ones."""
    near = np.asarray(cv2.dilate(evidence[1:-1], np.ones((3, 1), np.uint8)), np.float32)
    lines = np.pad(near, ((1, 1), (0, 0)), constant_values=MIN_EVIDENCE)[::2]
    return np.asarray(np.pad(lines.cumsum(axis=1), ((0, 0), (1, 0)))[:, ::2] / 2, np.float32)


def _steps(greys: Sequence[Picture]) -> Evidence:
    """For each gap between rows, 0 to 1: how much the step there stands out from the steps beside it, on average."""
    height, width = greys[0].shape
    evidence = np.zeros((height + 1, width), np.float32)
    for grey in greys if height > 7 else ():
        step = cv2.absdiff(grey[2:], grey[:-2])
        excess = cv2.addWeighted(step[2:-2], 1, cv2.min(step[4:], step[:-4]), -1.5, 0)
        cv2.accumulate(cv2.divide(excess, cv2.convertScaleAbs(step[2:-2], beta=NOISE), scale=255), evidence[3:-4])
    evidence *= 1 / (255 * len(greys))
    evidence[[0, -1]] = 1
    return evidence
