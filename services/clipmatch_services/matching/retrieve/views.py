"""The extra views of a second look: turned pictures, tiles, insets, and the part of the frame that changes."""

from collections.abc import Sequence
from functools import cache
from itertools import product

import cv2
import numpy as np

from clipmatch_services.common.pictures import Box, Picture
from clipmatch_services.common.rectangles import changing_region, straight_edges, widescreen_inset
from clipmatch_services.matching.config import RetrieveSettings
from clipmatch_services.matching.fingerprint import View
from clipmatch_services.matching.transform import SpatialTransform, from_pixels

_MIDDLE = Box(1 / 8, 1 / 8, 7 / 8, 7 / 8)  # near enough to the middle view that the library stores


@cache
def fixed_views(aspect: float) -> list[View]:
    """Any turn, and a window for an inset, a pane of a split screen or an upright crop wherever it lies."""
    step = RetrieveSettings.turn_degrees
    turns = [View(_MIDDLE, warp=_turn(degrees, aspect)) for degrees in range(step, 360, step) if degrees % 90]
    upright = aspect < 1
    sizes = [(1 / 2, 1 / 2), (1 / 3, 1 / 3), (1 / 2, 1), (1 / 3, 1)]
    return turns + [View(box) for size in sizes for box in _tiles(*(size[::-1] if upright else size))]


def _turn(degrees: int, aspect: float) -> SpatialTransform:
    square = np.diag([aspect, 1, 1])
    turn = np.vstack([cv2.getRotationMatrix2D((aspect / 2, 0.5), degrees, 1), [0, 0, 1]])
    return SpatialTransform.of(np.linalg.inv(square) @ turn @ square)


def _tiles(width: float, height: float) -> list[Box]:
    """Each overlaps its neighbours by half."""
    lefts, tops = (np.linspace(0, 1 - side, round(2 / side) - 1).tolist() for side in (width, height))
    return [Box(left, top, left + width, top + height) for left, top in product(lefts, tops)]


def changing_part(pictures: Sequence[Picture]) -> list[View]:
    return [View(box)] if (box := changing_region(_greys(pictures))) else []


def framed_part(pictures: Sequence[Picture]) -> View:
    """Where these keyframes most likely hold a widescreen inset."""
    return View(widescreen_inset(*straight_edges(_greys(pictures)))[0])


def _greys(pictures: Sequence[Picture]) -> list[Picture]:
    alike = (picture for picture in pictures if picture.shape == pictures[0].shape)
    return [np.asarray(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), np.uint8) for picture in alike]


def cut_out(view: View, picture: Picture) -> Picture:
    if view.warp:
        pixels = from_pixels(*picture.shape[1::-1])
        warp = np.linalg.inv(pixels) @ view.warp.matrix @ pixels
        picture = np.asarray(cv2.warpAffine(picture, warp[:2], picture.shape[1::-1]), np.uint8)
    return view.region.cut(picture)


def coarsened(picture: Picture) -> Picture:
    """As the picture looks in a library that holds it small, such as in an inset."""
    return np.asarray(cv2.resize(picture, None, fx=1 / 3, fy=1 / 3, interpolation=cv2.INTER_AREA), np.uint8)
