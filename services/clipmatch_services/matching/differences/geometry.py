"""Where one side's picture lies in the other's, as precisely as the motion tracks can tell."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipmatch_services.common.pictures import Box
from clipmatch_services.common.tracks import GRID

Floats = NDArray[np.floating[Any]]  # single precision, for frames
Doubles = NDArray[np.floating[Any]]  # double precision, for times and matrices

_FINE = 4  # points to a cell, between which a track is interpolated
_CELL_RADIUS = 0.5  # the standard deviation of a cell's bell, in cells
_CORRELATION_CELLS = 4.0  # how far natural pictures resemble themselves

_CENTRES = (np.arange(GRID) + 0.5) / GRID
CELLS = np.stack([np.tile(_CENTRES, GRID), np.repeat(_CENTRES, GRID), np.ones(GRID * GRID)])  # x, y and 1
_REACHES = (
    CELLS + 2.2 * _CELL_RADIUS / GRID * np.array([[1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]])[..., None]
).clip(0, 1)


@dataclass(frozen=True)
class Warp:
    """A homography between two frames that may change steadily with time. Points run from 0 to 1 across a frame.

    A phase is a moment of the segment, from -0.5 at its start to 0.5 at its end.
    """

    middle: Doubles
    drift: Doubles

    @property
    def is_identity(self) -> bool:
        return not self.drift.any() and np.array_equal(self.middle, np.eye(3))

    def at(self, phase: float) -> Doubles:
        return self.middle + phase * self.drift

    def cells(self, phases: Doubles) -> tuple[Floats, Floats, Floats]:
        """Where each cell's centre goes at each phase: x, y, and the homogeneous scale."""
        middle, drift = (np.asarray(matrix @ CELLS, np.float32)[:, None] for matrix in (self.middle, self.drift))
        x, y, scale = middle + drift * phases.astype(np.float32)[:, None]
        return x / scale, y / scale, scale

    def inside(self) -> NDArray[np.bool_]:
        """The cells that stay clear of the other frame's edge. Any other holds something else as well."""
        x, y, scale = np.concatenate([self.at(-0.5) @ _REACHES, self.at(0.5) @ _REACHES]).swapaxes(0, 1)
        return np.asarray((np.maximum(np.abs(x / scale - 0.5), np.abs(y / scale - 0.5)) <= 0.505).all(axis=0))

    def distance(self, other: "Warp") -> float:
        """The furthest that a cell goes by one warp from where it goes by the other, in cells."""
        ends = np.array([-0.5, 0.5])
        return GRID * float(np.abs(np.subtract(self.cells(ends)[:2], other.cells(ends)[:2])).max())


def steady(matrix: Doubles) -> Warp:
    return Warp(matrix / (matrix[2] @ (0.5, 0.5, 1)), np.zeros((3, 3)))


IDENTITY = steady(np.eye(3))


def jacobian(matrix: Doubles) -> Doubles:
    """The linear part of a homography, at the middle of the frame."""
    x, y, scale = matrix @ (0.5, 0.5, 1)
    return np.asarray((matrix[:2, :2] - np.outer((x / scale, y / scale), matrix[2, :2])) / scale)


def upright(matrix: Doubles) -> Warp:
    """The nearest warp that only crops, mirrors and turns by quarters."""
    linear, (x, y, scale) = jacobian(matrix), matrix @ (0.5, 0.5, 1)
    diagonal = linear * np.eye(2)
    linear = max(diagonal, linear - diagonal, key=lambda part: abs(float(np.linalg.det(part))))
    return steady(np.vstack([np.column_stack([linear, (x / scale, y / scale) - linear @ (0.5, 0.5)]), (0, 0, 1)]))


def magnification(matrix: Doubles) -> float:
    return math.sqrt(abs(np.linalg.det(jacobian(matrix))))


def mapped(matrix: Doubles, box: Box) -> Box:
    """The part of the other frame that holds a box."""
    x, y, scale = matrix @ np.array([[box.left, box.right] * 2, [box.top] * 2 + [box.bottom] * 2, [1] * 4])
    x, y = (x / scale).clip(0, 1), (y / scale).clip(0, 1)
    return Box(float(x.min()), float(y.min()), float(x.max()), float(y.max()))


class Resampler:
    """Reads a track between its cells, as blurred as the coarser track that it is compared with."""

    def __init__(self, frames: Floats, warp: Warp) -> None:
        across, down = (round(float(scale), 2) for scale in np.linalg.norm(jacobian(warp.middle), axis=1))
        self._fine = (_interpolation(down) @ frames @ _interpolation(across).T).ravel()

    def read(self, x: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
        """Each frame's values at its points, and their slopes along x and y."""
        last = GRID * _FINE
        x, y = (x * last).clip(0, last - 1e-3), (y * last).clip(0, last - 1e-3)
        column, row = np.floor(x), np.floor(y)
        x, y = x - column, y - row
        at = (row * (last + 1) + column).astype(np.intp) + np.arange(len(x))[:, None] * (last + 1) ** 2
        top, bottom = self._fine[at], self._fine[at + last + 1]
        top_slope, bottom_slope = self._fine[at + 1] - top, self._fine[at + last + 2] - bottom
        top, bottom = top + x * top_slope, bottom + x * bottom_slope
        return top + y * (bottom - top), (top_slope + y * (bottom_slope - top_slope)) * last, (bottom - top) * last


@lru_cache(128)
def _interpolation(scale: float) -> Floats:
    """The best linear estimate (kriging) of cells `scale` times as wide, at each fine point, from a line of cells."""
    pixels = (np.arange(GRID * _FINE) + 0.5) / _FINE

    def bells(centres: Doubles, radius: float) -> Doubles:
        weights = np.exp(-0.5 * ((pixels - centres[:, None]) / radius) ** 2)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    covariance = 10 + np.exp(-np.abs(pixels - pixels[:, None]) / _CORRELATION_CELLS)
    known = bells(_CENTRES * GRID, _CELL_RADIUS)
    wanted = bells(np.arange(GRID * _FINE + 1) / _FINE, _CELL_RADIUS * max(scale, 0.5))
    return np.asarray(np.linalg.solve(known @ covariance @ known.T, known @ covariance @ wanted.T).T, np.float32)
