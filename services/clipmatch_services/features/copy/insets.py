"""Finds a picture within a picture: by straight edges that stay put or keep their distance, or on a still page."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from clipmatch_services.common.pictures import Box, Picture
from clipmatch_services.common.rectangles import (
    MAX_AREA,
    MIN_EVIDENCE,
    MIN_SIDE,
    NOISE,
    Evidence,
    changing_region,
    straight_edges,
    widescreen_inset,
)

_LINES = 6  # candidate edges in each direction, besides the frame's own
_DISTINCT = 0.15
_CLEAR = 0.58  # ordinary footage seldom has so much evidence on all four sides of a 16:9 rectangle
_CLEAR_ALONE = 0.7  # likewise in one frame, where texture does not average out
_MIN_MOVING_WIDTH = 0.4  # of the frame's; in one frame, texture frames smaller rectangles as clearly
_SAME_WIDTH = 0.02


class Inset(NamedTuple):
    region: Box
    is_likely: bool  # a library stores only these, while a query tries them all


def find_insets(greys: Sequence[Picture]) -> list[Inset]:
    """The clearest rectangles in these frames, the video on a page, or the panes of a split screen."""
    height, width = greys[0].shape
    across, down = straight_edges(greys)
    (tops, bottoms), (lefts, rights) = _edge_pairs(across), _edge_pairs(down)
    sides = np.stack(
        [
            _along(across, tops, lefts, rights),
            _along(across, bottoms, lefts, rights),
            _along(down, lefts, tops, bottoms).T,
            _along(down, rights, tops, bottoms).T,
        ]
    )
    area = np.outer(bottoms - tops, rights - lefts) / (height * width)
    aspect = np.outer(1 / (bottoms - tops), rights - lefts)
    plausible = (area <= MAX_AREA) & (aspect > 0.5) & (aspect < 2.6) & (sides.min(axis=0) >= MIN_EVIDENCE)
    # The frame's own edges are always there, so they count for less than a clear edge inside it.
    merit = np.where(plausible, np.where(sides == 1, MIN_EVIDENCE, sides).mean(axis=0) + sides.min(axis=0), 0)
    insets: list[Box] = []
    while len(insets) < 2 and merit.any():
        row, column = np.unravel_index(merit.argmax(), merit.shape)
        insets.append(Box(lefts[column] / width, tops[row] / height, rights[column] / width, bottoms[row] / height))
        rows = np.abs(tops - tops[row]) + np.abs(bottoms - bottoms[row]) < _DISTINCT * height
        merit[np.ix_(rows, np.abs(lefts - lefts[column]) + np.abs(rights - rights[column]) < _DISTINCT * width)] = 0
    if insets and (panes := _panes(insets[0], across, down)):
        return [Inset(pane, True) for pane in panes]
    # A backdrop full of straight lines outvotes a small inset's, but seldom frames a 16:9 rectangle clearly in several
    # frames. In a single picture, any texture does.
    widescreen, faintest = widescreen_inset(across, down, _CLEAR) if len(greys) > 1 else (Box(), 0)
    likely = [*insets[:1], *([widescreen] if faintest >= _CLEAR else [])]
    likely += _equal_panes(across, down) + _video_on_a_page(greys) if len(greys) > 1 else []
    return [*(Inset(box, True) for box in likely), *(Inset(box, False) for box in insets[1:])]


def find_moving_inset(greys: Sequence[Picture]) -> list[Box]:
    """Its place in each of these frames, if they hold a 16:9 rectangle of one size. Most cost a look at one frame."""
    if len(greys) < 2:
        return []
    box, faintest = widescreen_inset(*straight_edges([greys[len(greys) // 2]]), _CLEAR_ALONE, _MIN_MOVING_WIDTH)
    if faintest < _CLEAR_ALONE:
        return []
    width = box.right - box.left
    found = [widescreen_inset(*straight_edges([grey]), 0, width - _SAME_WIDTH, width + _SAME_WIDTH) for grey in greys]
    boxes, evidence = zip(*found, strict=True)
    return list(boxes) if np.median(evidence) >= _CLEAR_ALONE else []


def _panes(first: Box, across: Evidence, down: Evidence) -> list[Box]:
    """If an inset fills a corner and its two inner edges run on across the frame, the four panes that they make."""
    xs, ys = (sorted({0.0, 1.0, *edges}) for edges in (first[0::2], first[1::2]))
    if len(xs) != 3 or len(ys) != 3:
        return []
    lines = down[round(xs[1] * (len(down) - 1))], across[round(ys[1] * (len(across) - 1))]
    if min(half.mean() for line in lines for half in np.array_split(line, 2)) < MIN_EVIDENCE:
        return []
    return _boxes_between(xs, ys)


def _boxes_between(xs: Sequence[float], ys: Sequence[float]) -> list[Box]:
    return [Box(left, top, right, bottom) for left, right in pairwise(xs) for top, bottom in pairwise(ys)]


def _video_on_a_page(greys: Sequence[Picture]) -> list[Box]:
    """As in a recording of a feed, where text and other posts have clearer edges than the video, but never change."""
    is_page = (cv2.absdiff(greys[0][::4, ::4], greys[-1][::4, ::4]) <= NOISE).mean() > 1 / 2
    box = changing_region(greys) if is_page else None
    return [box] if box and 2 * MIN_SIDE**2 <= box.area <= 1 / 2 else []


def _equal_panes(across: Evidence, down: Evidence) -> list[Box]:
    """The halves or quarters that clear lines through the middle make, whatever other lines the panes hold."""
    xs, ys = ([0, 1 / 2, 1] if _has_middle_line(evidence) else [0, 1] for evidence in (down, across))
    panes = _boxes_between(xs, ys)
    return panes if len(panes) > 1 else []


def _has_middle_line(evidence: Evidence) -> bool:
    middle = len(evidence) // 2
    return all(half.mean() >= _CLEAR for half in np.array_split(evidence[middle - 1 : middle + 2].max(axis=0), 2))


def _edge_pairs(evidence: Evidence) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Every pair of the clearest lines that lie far enough apart."""
    clarity = cv2.blur(evidence, (round(1.5 * MIN_SIDE * evidence.shape[1]), 1)).max(axis=1)
    peaks = np.flatnonzero(clarity >= cv2.dilate(clarity, np.ones((3, 1), np.uint8)).ravel())
    lines = peaks[np.argsort(-clarity[peaks])[: _LINES + 2]]
    first, second = np.nonzero(lines - lines[:, None] >= MIN_SIDE * len(evidence))
    return lines[first], lines[second]


def _along(evidence: Evidence, lines: NDArray[np.intp], starts: NDArray[np.intp], ends: NDArray[np.intp]) -> Evidence:
    """Mean evidence on each line between each start and end."""
    totals = np.zeros((len(lines), evidence.shape[1] + 1), np.float32)
    np.cumsum(evidence[lines], axis=1, out=totals[:, 1:])
    return np.asarray((totals[:, ends] - totals[:, starts]) / (ends - starts), np.float32)
