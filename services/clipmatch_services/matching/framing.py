"""Which part of the query's frame is which part of the video's, found from the motion tracks alone.

Along one axis, a framing is two margins, in cells: positive where the query's frame goes on beyond the picture that
both show, negative where the video's does. Resampling is separable and linear, so the correlation under every pair of
a horizontal and a vertical map follows from three covariance matrices by matrix products: 80,000 framings take 4 ms.
"""

from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clipmatch_services.common.pictures import Box
from clipmatch_services.common.tracks import GRID

Floats = NDArray[np.float32]
Margins = tuple[float, float]

_FEWEST_CELLS = 4  # a side of the shared picture
_MOST_SHIFT = 3  # cells, where each frame has a margin that the other lacks
_DETAIL_SCALE = 2.0  # cells; broader shading is left out, and with it bars and vignettes
_STRETCH_PENALTY = 0.2


@dataclass(frozen=True)
class Framing:
    """The query's picture is turned, then mirrored, and then has these margins."""

    quarter_turns: int = 0
    mirrored: bool = False
    across: Margins = (0.0, 0.0)
    down: Margins = (0.0, 0.0)

    def orient(self, pictures: NDArray[np.generic]) -> NDArray[np.generic]:
        """Turns and mirrors the last two axes of the query's pictures."""
        turned = np.rot90(pictures, self.quarter_turns, axes=(-2, -1))
        return turned[..., ::-1] if self.mirrored else turned

    def shared(self, query: Floats, video: Floats) -> tuple[Floats, Floats]:
        """Both tracks on one grid over the picture that they share."""
        across, down = _maps(np.array([self.across])), _maps(np.array([self.down]))
        columns, rows = int(across.cells[0]), int(down.cells[0])
        return (
            resample(np.asarray(self.orient(query), np.float32), down.query[0, :rows], across.query[0, :columns]),
            resample(video, down.video[0, :rows], across.video[0, :columns]),
        )

    @property
    def video_region(self) -> Box:
        return self._region(-1)

    @property
    def oriented_query_region(self) -> Box:
        return self._region(1)

    @property
    def query_region(self) -> Box:
        left, top, right, bottom = self.oriented_query_region
        if self.mirrored:
            left, right = 1 - right, 1 - left
        for _ in range(self.quarter_turns):
            left, top, right, bottom = 1 - bottom, left, 1 - top, right
        return Box(left, top, right, bottom)

    def resembles(self, other: "Framing", cells: float) -> bool:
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


def best_framing(query: Floats, video: Floats, quarter_turns: int, aspect_ratio: float) -> tuple[Framing, float]:
    """The framing under which paired thumbnails agree best, and their correlation under it.

    `aspect_ratio` is the turned query's aspect over the video's: framings that stretch the picture need more evidence.
    """
    turned = np.rot90(query, quarter_turns, axes=(1, 2))
    bank = _whole_cell_bank()
    choices = []
    for mirrored in (False, True):
        moments = _moments(turned[..., ::-1] if mirrored else turned, video)
        choices.append((*_best(moments, bank, bank, aspect_ratio), mirrored, moments))
    _, correlation, across, down, mirrored, moments = max(choices, key=lambda choice: choice[0])
    nudges = np.array(list(product(np.arange(-0.75, 0.8, 0.25), repeat=2)))
    _, correlation, across, down = _best(moments, _bank(across + nudges), _bank(down + nudges), aspect_ratio)
    return Framing(quarter_turns, mirrored, across, down), correlation


class _Maps(NamedTuple):
    """For each pair of margins, the weights from each side's cells to the shared cells, padded with zeros."""

    cells: NDArray[np.intp]
    query: Floats
    video: Floats
    zoom: NDArray[np.float64]  # the query's share of its frame over the video's


def _maps(margins: NDArray[np.float64]) -> _Maps:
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
    return _Maps(cells.ravel().astype(np.intp), weights[0], weights[1], (widths[0] / widths[1]).ravel())


class _Bank(NamedTuple):
    margins: NDArray[np.float64]
    maps: _Maps
    products: tuple[Floats, Floats, Floats]  # query by video, query by query, video by video


def _bank(margins: NDArray[np.float64]) -> _Bank:
    maps = _maps(margins)
    filters = np.zeros((len(margins), GRID, GRID), np.float32)
    for padded, cells in zip(filters, maps.cells.tolist(), strict=True):
        padded[:cells, :cells] = detail_filter(cells)
    query, video = filters @ maps.query, filters @ maps.video
    cross, own, other = ((a.mT @ b).reshape(len(a), -1) for a, b in ((query, video), (query, query), (video, video)))
    return _Bank(margins, maps, (cross, own, other))


@cache
def _whole_cell_bank() -> _Bank:
    most = GRID - _FEWEST_CELLS
    pairs = product(range(-most, most + 1), repeat=2)
    usable = [(a, b) for a, b in pairs if (abs(a + b) <= most if a * b >= 0 else max(abs(a), abs(b)) <= _MOST_SHIFT)]
    return _bank(np.array(usable, np.float64))


def _moments(query: Floats, video: Floats) -> list[Floats]:
    """Sums of products of every two cells, with the two rows as one index and the two columns as the other."""
    query, video = (side.reshape(len(side), -1) for side in (query, video))
    return [
        (a.T @ b).reshape((GRID,) * 4).transpose(0, 2, 1, 3).reshape(GRID**2, GRID**2)
        for a, b in ((query, video), (query, query), (video, video))
    ]


def _best(
    moments: list[Floats], across: _Bank, down: _Bank, aspect_ratio: float
) -> tuple[float, float, Margins, Margins]:
    cross, query, video = (
        rows @ moment @ columns.T for rows, moment, columns in zip(down.products, moments, across.products, strict=True)
    )
    floor = 1e-3 * (query.max() * video.max()) ** 0.5 + 1e-9
    correlation = cross / (np.sqrt(np.abs(query * video)) + floor)
    # A few cells agree by chance more easily than many.
    merit = np.arctanh(0.95 * correlation.clip(-1, 1)) * np.outer(down.maps.cells, across.maps.cells) ** 0.3
    stretch = np.abs(np.subtract.outer(np.log(down.maps.zoom), np.log(across.maps.zoom * aspect_ratio)))
    merit *= 1 - _STRETCH_PENALTY * np.minimum(2 * stretch, 1)
    row, column = np.unravel_index(merit.argmax(), merit.shape)
    (left, right), (top, bottom) = across.margins[column].tolist(), down.margins[row].tolist()
    return float(merit[row, column]), float(correlation[row, column]), (left, right), (top, bottom)
