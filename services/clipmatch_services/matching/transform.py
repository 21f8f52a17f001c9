"""Which part of the query's frame is which part of the video's.

Along one axis, a framing is two margins, in cells of the motion track: positive where the query's frame goes on beyond
the picture that both show, negative where the video's does.
"""

from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clipmatch_services.common.pictures import Box
from clipmatch_services.common.tracks import GRID

Floats = NDArray[np.float32]
Margins = tuple[float, float]

MIN_CELLS = 4  # a side of the shared picture
_DETAIL_SCALE = 2.0  # cells; broader shading is left out, and with it bars and vignettes


@dataclass(frozen=True)
class SpatialTransform:
    """The query's picture is turned, then mirrored, and then has these margins."""

    quarter_turns: int = 0
    mirrored: bool = False
    across: Margins = (0.0, 0.0)
    down: Margins = (0.0, 0.0)

    def orient(self, pictures: NDArray[np.generic]) -> NDArray[np.generic]:
        """Turns and mirrors the last two axes of the query's pictures."""
        turned = np.rot90(pictures, self.quarter_turns, axes=(-2, -1))
        return turned[..., ::-1] if self.mirrored else turned

    def shared(self, query: Floats, ref: Floats) -> tuple[Floats, Floats]:
        """Both tracks on one grid over the picture that they share."""
        across, down = _axis_map(self.across), _axis_map(self.down)
        oriented = np.asarray(self.orient(query), np.float32)
        return resample(oriented, down[0], across[0]), resample(ref, down[1], across[1])

    def clear(self, query: Floats, ref: Floats) -> Floats:
        """The shared cells that show the footage on both sides, from those of each side."""
        return np.asarray(np.minimum(*self.shared(query[None], ref[None]))[0])

    @property
    def matrix(self) -> NDArray[np.float64]:
        """The homography from the query's frame to the reference's, both as (x, y) from 0 to 1."""
        turn, flip = np.array([[0, 1, 0], [-1, 0, 1], [0, 0, 1.0]]), np.array([[-1, 0, 1], [0, 1, 0], [0, 0, 1.0]])
        oriented = np.linalg.matrix_power(flip, self.mirrored) @ np.linalg.matrix_power(turn, self.quarter_turns)
        query, ref = (
            np.array([[box.right - box.left, 0, box.left], [0, box.bottom - box.top, box.top], [0, 0, 1]])
            for box in (self.oriented_query_region, self.ref_region)
        )
        return np.asarray(ref @ np.linalg.inv(query) @ oriented)

    @property
    def is_reframed(self) -> bool:
        return any(self.across + self.down)

    @property
    def is_usable(self) -> bool:
        boxes = self.ref_region, self.oriented_query_region
        return all(min(box.right - box.left, box.bottom - box.top) * GRID >= MIN_CELLS - 1 for box in boxes)

    @property
    def ref_region(self) -> Box:
        return self._region(-1)

    @property
    def oriented_query_region(self) -> Box:
        return self._region(1)

    @property
    def query_region(self) -> Box:
        region = self.oriented_query_region
        return (region.mirrored() if self.mirrored else region).turned(-self.quarter_turns)

    def resembles(self, other: "SpatialTransform", cells: float) -> bool:
        margins = np.subtract((self.across, self.down), (other.across, other.down))
        same_way_up = (self.quarter_turns, self.mirrored) == (other.quarter_turns, other.mirrored)
        return same_way_up and bool(np.abs(margins).max() <= cells)

    def _region(self, side: int) -> Box:
        left, right, top, bottom = (max(0.0, side * margin) / GRID for margin in (*self.across, *self.down))
        return Box(left, top, 1 - right, 1 - bottom)


def resample(frames: Floats, down: Floats, across: Floats) -> Floats:
    narrowed = (frames.reshape(-1, frames.shape[2]) @ across.T).reshape(len(frames), frames.shape[1], -1)
    return down @ narrowed


@cache
def detail_filter(cells: int) -> Floats:
    """Takes the broad shading out of a line of cells."""
    blur = np.exp(-0.5 * (np.subtract.outer(np.arange(cells), np.arange(cells)) / _DETAIL_SCALE) ** 2)
    return np.asarray(np.eye(cells) - blur / blur.sum(axis=1, keepdims=True), np.float32)


class AxisMaps(NamedTuple):
    """For each pair of margins, the weights from each side's cells to the shared cells, padded with zeros."""

    cells: NDArray[np.intp]
    query: Floats
    ref: Floats


@lru_cache(256)
def _axis_map(margins: Margins) -> tuple[Floats, Floats]:
    [cells], [query], [ref] = axis_maps(np.array([margins]))
    return query[:cells], ref[:cells]


def axis_maps(margins: NDArray[np.float64]) -> AxisMaps:
    sides = np.maximum(margins, 0), np.maximum(-margins, 0)
    widths = [GRID - side.sum(axis=1, keepdims=True) for side in sides]
    narrower = np.minimum(*widths)
    cells = np.rint(narrower)
    # The cell on a margin's edge is half background: keep off it.
    inset = np.minimum(np.abs(margins), 0.4) / narrower
    position = inset[:, :1] + (np.arange(GRID) + 0.5) / cells * (1 - inset.sum(axis=1, keepdims=True))
    weights = []
    for side, width in zip(sides, widths, strict=True):
        distance = (side[:, :1] + position * width)[:, :, None] - (np.arange(GRID) + 0.5)
        variance = 0.41 * (width / narrower) ** 2 - 0.25  # leaves both sides equally blurred
        bell = np.exp(np.maximum(-0.5 * distance**2 / variance[:, :, None], -20)).astype(np.float32)
        weights.append(bell / bell.sum(axis=2, keepdims=True) * (np.arange(GRID) < cells)[:, :, None])
    return AxisMaps(cells.ravel().astype(np.intp), weights[0], weights[1])
