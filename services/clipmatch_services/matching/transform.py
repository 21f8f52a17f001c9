"""The spatial transform between the query's frame and the reference's, and both motion tracks on one grid under it.

Points are (x, y) in fractions of a frame's width and height, so a frame of any shape is the unit square.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from clipmatch_services.common.pictures import Box
from clipmatch_services.common.tracks import GRID
from clipmatch_services.matching.config import ALIGN

Floats = NDArray[np.float32]
Doubles = NDArray[np.floating]
Coefficients = tuple[float, ...]  # a 3x3 matrix, row by row

CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float64)
MIRROR = np.array([[-1, 0, 1], [0, 1, 0], [0, 0, 1]], np.float64)
_QUARTER_TURN = np.array([[0, 1, 0], [-1, 0, 1], [0, 0, 1]], np.float64)
_STORED_BLUR = 0.5**2  # the variance of a stored cell


def project(matrices: Doubles, points: Doubles) -> Doubles:
    """Applies one homography, or a stack of them, to (points, 2)."""
    mapped = matrices[..., :2] @ points.T + matrices[..., 2:]
    return np.asarray(mapped[..., :2, :] / mapped[..., 2:, :]).mT


def onto(corners: Doubles) -> Doubles:
    """The homography that takes the unit square to a quadrilateral."""
    return np.asarray(cv2.getPerspectiveTransform(CORNERS.astype(np.float32), corners.astype(np.float32)), np.float64)


def onto_box(box: Box) -> Doubles:
    return np.array([[box.right - box.left, 0, box.left], [0, box.bottom - box.top, box.top], [0, 0, 1]])


def from_pixels(width: int, height: int) -> Doubles:
    """From the column and row of a picture's pixel to the point at its centre."""
    return np.array([[1 / width, 0, 0.5 / width], [0, 1 / height, 0.5 / height], [0, 0, 1]])


def orientation(quarter_turns: int, mirrored: bool) -> Doubles:
    """Turns a frame anticlockwise, and then mirrors it."""
    turned = np.linalg.matrix_power(_QUARTER_TURN, quarter_turns % 4)
    return np.asarray(MIRROR @ turned if mirrored else turned)


def bounding_box(points: Doubles) -> Box:
    return Box(*points.min(axis=0).clip(0, 1).tolist(), *points.max(axis=0).clip(0, 1).tolist())


class Knot(NamedTuple):
    """A drifting transform at one moment."""

    query_time: float
    ref_time: float
    coefficients: Coefficients


@dataclass(frozen=True)
class SpatialTransform:
    """A homography from the query's frame to the reference's. It may drift, as under a hand-held camera."""

    coefficients: Coefficients = (1, 0, 0, 0, 1, 0, 0, 0, 1)
    drift: tuple[Knot, ...] = ()  # in the query's order

    @classmethod
    def of(cls, matrix: Doubles) -> Self:
        return cls(tuple((matrix / matrix[2, 2]).round(6).ravel().tolist()))

    @classmethod
    def drifting(cls, knots: Iterable[tuple[float, float, Doubles]]) -> Self:
        drift = tuple(Knot(query_time, ref_time, cls.of(matrix).coefficients) for query_time, ref_time, matrix in knots)
        return cls(tuple(np.mean([knot.coefficients for knot in drift], axis=0).tolist()), drift)

    @property
    def matrix(self) -> Doubles:
        """The homography, or its mean if it drifts."""
        return np.array(self.coefficients, np.float64).reshape(3, 3)

    def matrices_at(self, times: Doubles, on_ref_clock: bool = False) -> Doubles:
        knots = self.drift or (Knot(0, 0, self.coefficients),)
        clock, columns = [knot[on_ref_clock] for knot in knots], zip(*(k.coefficients for k in knots), strict=True)
        return np.stack([np.interp(times, clock, column) for column in columns], axis=1).reshape(-1, 3, 3)

    @cached_property
    def grid(self) -> "SharedGrid":
        return _shared_grid(self.coefficients)

    @property
    def is_usable(self) -> bool:
        """Whether the frames overlap in enough cells to be compared."""
        return min(self.grid.shape) >= ALIGN.min_cells - 1

    @cached_property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(_jacobian(self.matrix, self.grid.query_outline.mean(axis=0))) < 0)

    @cached_property
    def quarter_turns(self) -> int:
        """Anticlockwise and before any mirroring, to the nearest quarter."""
        unmirrored = orientation(0, self.mirrored) @ self.matrix
        (a, b), (c, d) = _jacobian(unmirrored, self.grid.query_outline.mean(axis=0))
        return round(math.atan2(b - c, a + d) / (math.pi / 2)) % 4

    @property
    def is_reframed(self) -> bool:
        return self.grid.is_reframed

    @property
    def query_region(self) -> Box:
        return bounding_box(self.grid.query_outline)

    @property
    def ref_region(self) -> Box:
        return bounding_box(project(self.matrix, self.grid.query_outline))

    def distance(self, other: "SpatialTransform") -> float:
        """In cells, by how much the two differ where they differ most."""
        points = self.grid.query_outline
        return float(np.abs(project(self.matrix, points) - project(other.matrix, points)).max() * GRID)

    def resembles(self, other: "SpatialTransform", cells: float = ALIGN.same_cells) -> bool:
        return self.distance(other) <= cells

    def shared(self, query: Floats, ref: Floats, times: tuple[Doubles, Doubles] | None = None) -> tuple[Floats, Floats]:
        """Frames of both motion tracks on the shared grid. Drift needs the times of each side's frames."""
        grid = self.grid
        if not (self.drift and times):
            return grid.query.sample(query), grid.ref.sample(ref)
        if grid.lies_on_query:
            matrices = self.matrices_at(times[1], on_ref_clock=True) @ grid.query.matrix
            return grid.query.sample(query), Sampler(matrices, grid.shape).sample(ref)
        matrices = np.linalg.inv(self.matrices_at(times[0])) @ grid.ref.matrix
        return Sampler(matrices, grid.shape).sample(query), grid.ref.sample(ref)

    def clear(self, query: Floats, ref: Floats) -> Floats:
        """The shared cells that show the footage on both sides, from those of each side."""
        return np.asarray(np.minimum(*self.shared(query[None], ref[None]))[0] * self.grid.inside)


class Sampler:
    """Resamples one side's cells to a grid. `matrix` takes the grid to its frame: one, or one for each frame."""

    def __init__(self, matrix: Doubles, shape: tuple[int, int]) -> None:
        self.matrix, self._shape = matrix, shape
        self.points = project(matrix, cell_centres(shape))
        usual = matrix.reshape(-1, 3, 3).mean(axis=0)
        spacing = np.linalg.norm(_jacobian(usual, np.full(2, 0.5)) * GRID / shape[::-1], axis=1)
        self._spacing = spacing.clip(1)

    @cached_property
    def _weights(self) -> Floats:
        weights = bells((self.points * GRID).clip(0, GRID), self._spacing)
        return np.asarray(weights[:, 1, :, None] * weights[:, 0, None, :]).reshape(-1, GRID * GRID).T

    def sample(self, frames: Floats) -> Floats:
        if self.matrix.ndim == 2:
            return (frames.reshape(len(frames), -1) @ self._weights).reshape(-1, *self._shape)
        # Weights for each frame would cost too much. So each is blurred to half cells, and interpolated between those.
        side = 2 * GRID + 1
        across, down = bells(np.arange(side) / 2 * np.ones((2, 1)), self._spacing[:, None])
        fine = down @ (frames.reshape(-1, GRID) @ across.T).reshape(len(frames), GRID, side)
        xs, ys = np.moveaxis((self.points * (side - 1)).clip(0, side - 1), -1, 0).astype(np.float32, order="C")
        batch = 512  # frames are stacked into one tall picture, and OpenCV takes up to 32,767 rows
        ys += (np.arange(len(frames)) % batch * side)[:, None]
        batches = (slice(first, first + batch) for first in range(0, len(frames), batch))
        cells = [cv2.remap(fine[some].reshape(-1, side), xs[some], ys[some], cv2.INTER_LINEAR) for some in batches]
        return np.concatenate(cells, dtype=np.float32).reshape(-1, *self._shape)


def bells(positions: Doubles, spacing: Doubles) -> Floats:
    """Along a new last axis, the weight of each stored cell in a new cell at each position. Both are in stored cells.

    The wider the spacing of the new cells, the more they are blurred, so that both sides end up equally sharp.
    """
    variance = ALIGN.resampling_blur * spacing**2 - _STORED_BLUR
    distance = positions.astype(np.float32)[..., None] - (np.arange(GRID, dtype=np.float32) + 0.5)
    weights = np.exp(np.maximum(distance * distance * (-0.5 / variance).astype(np.float32)[..., None], -20))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


@lru_cache(256)
def cell_centres(shape: tuple[int, int]) -> Doubles:
    ys, xs = ((np.arange(count) + 0.5) / count for count in shape)
    return np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)


class SharedGrid:
    """A grid over the picture that both frames show, as fine as the coarser side allows.

    It lies square on the side that the shared picture fills more of, and so stays put there if the transform drifts.
    """

    def __init__(self, matrix: Doubles) -> None:
        self.query_outline: Doubles = CORNERS
        self.shape, self.lies_on_query, self.is_reframed = (0, 0), True, True
        outline = _outline(matrix)
        if outline is None:
            return
        self.query_outline = outline
        outlines = outline, project(matrix, outline)
        query_area, ref_area = (cv2.contourArea(each.astype(np.float32)) for each in outlines)
        self.lies_on_query, self.is_reframed = query_area >= ref_area, min(query_area, ref_area) < 1 - 0.5 / GRID
        box = onto_box(bounding_box(outlines[not self.lies_on_query]))
        across = matrix if self.lies_on_query else np.linalg.inv(matrix)
        cells = np.minimum(*(np.linalg.norm(_jacobian(m, np.full(2, 0.5)), axis=0) for m in (box, across @ box))) * GRID
        self.shape = round(cells[1]), round(cells[0])
        x, y = np.minimum(ALIGN.edge_cells, (GRID - cells) / 2) / cells
        box = box @ onto_box(Box(x, y, 1 - x, 1 - y))
        self._matrices = (box, across @ box) if self.lies_on_query else (across @ box, box)

    @cached_property
    def query(self) -> Sampler:
        return Sampler(self._matrices[0], self.shape)

    @cached_property
    def ref(self) -> Sampler:
        return Sampler(self._matrices[1], self.shape)

    @cached_property
    def inside(self) -> Floats:
        """1 for a cell that lies within both frames, and 0 for one that a rotation leaves outside either."""
        beyond = np.abs(np.hstack([self.query.points, self.ref.points]) - 0.5).max(axis=1) > 0.5
        return np.asarray(~beyond, np.float32).reshape(self.shape)


@lru_cache(256)
def _shared_grid(coefficients: Coefficients) -> SharedGrid:
    return SharedGrid(np.array(coefficients, np.float64).reshape(3, 3))


def _outline(matrix: Doubles) -> Doubles | None:
    """The part of the query's frame that lies in the reference's, unless the homography is degenerate."""
    if not np.isfinite(matrix).all() or abs(np.linalg.det(matrix)) < 1e-6:
        return None
    outline, inverse = CORNERS, np.linalg.inv(matrix)
    if len(set(np.sign(CORNERS @ inverse[2, :2] + inverse[2, 2]))) > 1:  # the horizon crosses the frame
        return None
    # A frame that is a hair larger keeps OpenCV clear of edges that coincide.
    other = project(inverse, CORNERS + (CORNERS - 0.5) * 1e-4)
    area, points = cv2.intersectConvexConvex(outline.astype(np.float32), other.astype(np.float32))
    return np.asarray(points, np.float64).reshape(-1, 2) if area > 1 / GRID**2 else None


def _jacobian(matrix: Doubles, point: Doubles) -> Doubles:
    mapped = matrix[:, :2] @ point + matrix[:, 2]
    return np.asarray((matrix[:2, :2] - np.outer(mapped[:2] / mapped[2], matrix[2, :2])) / mapped[2])
