"""Finds the framing from paired thumbnails of the motion tracks.

Resampling is separable and linear, so the correlation under every pair of a horizontal and a vertical map follows from
three covariance matrices by matrix products: thousands of framings take a millisecond.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clipmatch_services.common.pictures import Box
from clipmatch_services.common.tracks import GRID
from clipmatch_services.matching.framing import FEWEST_CELLS, Floats, Framing, Margins, axis_maps, detail_filter

_MOST_SHIFT = 4  # cells, where each frame has a margin that the other lacks
_SAME_EDGE = 0.6  # cells
_MOST_ZOOM = 1.55  # between two views that the descriptor found alike
_MOST_DRIFT = 0.5  # between their centres, in their own widths
_MOST_STRETCH = 1.35  # of one axis against the other, beyond what the views or the frames imply


class Clue(NamedTuple):
    """Two views that look alike, and so show roughly the same part of the picture. The query's is already turned."""

    query: Box
    video: Box

    def framing(self, turns: int, mirrored: bool) -> Framing:
        """The framing under which the two views coincide exactly, as they do where both are a picture's own edges."""
        margins = []
        for (start, end), (video_start, video_end) in self.seen(mirrored).axes():
            scale = (end - start) / (video_end - video_start)
            beyond = start - video_start * scale, 1 - end - (1 - video_end) * scale
            before, after = (GRID * margin / (1 if margin > 0 else scale) for margin in beyond)
            margins.append((before, after) if max(abs(before), abs(after)) > _SAME_EDGE else (0.0, 0.0))
        return Framing(turns, mirrored, across=margins[1], down=margins[0])

    def seen(self, mirrored: bool) -> "Clue":
        return self._replace(query=self.query.mirrored()) if mirrored else self

    def axes(self) -> Iterator[tuple[tuple[float, ...], tuple[float, ...]]]:
        """Both views' top and bottom, and then their left and right."""
        return ((self.query[first::2], self.video[first::2]) for first in (1, 0))


class _Bank(NamedTuple):
    margins: NDArray[np.float64]
    cells: NDArray[np.intp]
    products: Floats  # (query by video, query by query, video by video; maps; cell by cell)


class _Fit(NamedTuple):
    merit: float
    correlation: float
    across: Margins
    down: Margins


def register(query: Floats, video: Floats, turns: int, clues: Sequence[Clue], aspects: float) -> tuple[Framing, float]:
    """The framing that fits a clue and under which the thumbnails agree best, and their correlation under it.

    `aspects` is the turned query's aspect over the video's.
    """
    moments = _moments(np.rot90(query, turns, axes=(1, 2)), video)
    bank = _whole_cell_bank()
    clues = [*clues, *_usual_clues(aspects)]
    choices = []
    for mirrored in (False, True):
        allowed = np.zeros((len(bank.margins),) * 2, bool)
        for clue in clues:
            allowed |= _allowed(bank.margins, clue.seen(mirrored), aspects)
        rows, columns = (np.asarray(allowed.any(axis=axis)) for axis in (1, 0))
        if rows.any():
            fit = _best(moments, _select(bank, columns), _select(bank, rows), mirrored, allowed[rows][:, columns])
            choices.append((fit, mirrored))
    if not choices:
        return Framing(turns), 0.0
    fit, mirrored = max(choices)
    nudges = np.array(list(product((-0.6, -0.3, 0, 0.3, 0.6), repeat=2)))
    fit = _best(moments, _bank(fit.across + nudges), _bank(fit.down + nudges), mirrored, np.True_)
    return Framing(turns, mirrored, fit.across, fit.down), fit.correlation


def _usual_clues(aspects: float) -> list[Clue]:
    """Whichever views were found alike, a copy is most often the whole frame, or a strip of one in the other."""
    if 0.5 < aspects < 2:
        return [Clue(Box(), Box())]
    margin = (1 - min(aspects, 1 / aspects)) / 2
    strip, band = Box(margin, 0, 1 - margin, 1), Box(0, margin, 1, 1 - margin)
    return [Clue(Box(), strip), Clue(band, Box())] if aspects < 1 else [Clue(strip, Box()), Clue(Box(), band)]


def _allowed(margins: NDArray[np.float64], clue: Clue, aspects: float) -> NDArray[np.bool_]:
    """Which (vertical, horizontal) pairs of maps lay the query's view roughly on the video's."""
    own, theirs = np.maximum(margins, 0) / GRID, np.maximum(-margins, 0) / GRID
    scale = (1 - theirs.sum(axis=1)) / (1 - own.sum(axis=1))
    near, zooms = [], []
    for (start, end), (video_start, video_end) in clue.axes():
        zoom = np.log(scale * (end - start) / (video_end - video_start))
        drift = theirs[:, 0] + scale * ((start + end) / 2 - own[:, 0]) - (video_start + video_end) / 2
        near.append((np.abs(zoom) <= np.log(_MOST_ZOOM)) & (np.abs(drift) <= _MOST_DRIFT * (video_end - video_start)))
        zooms.append(zoom)
    stretches = np.subtract.outer(*zooms), np.subtract.outer(np.log(scale), np.log(scale / aspects))
    return np.asarray(np.outer(*near) & (np.minimum(*np.abs(stretches)) <= np.log(_MOST_STRETCH)))


def _bank(margins: NDArray[np.float64]) -> _Bank:
    maps = axis_maps(margins)
    filters = np.zeros((len(margins), GRID, GRID), np.float32)
    for padded, cells in zip(filters, maps.cells.tolist(), strict=True):
        padded[:cells, :cells] = detail_filter(cells)
    query, video = filters @ maps.query, filters @ maps.video
    return _Bank(margins, maps.cells, np.stack([query.mT @ video, query.mT @ query, video.mT @ video]))


def _select(bank: _Bank, chosen: NDArray[np.bool_]) -> _Bank:
    return _Bank(bank.margins[chosen], bank.cells[chosen], bank.products[:, chosen])


@cache
def _whole_cell_bank() -> _Bank:
    most = GRID - FEWEST_CELLS
    pairs = product(range(-most, most + 1), repeat=2)
    usable = [(a, b) for a, b in pairs if (abs(a + b) <= most if a * b >= 0 else max(abs(a), abs(b)) <= _MOST_SHIFT)]
    return _bank(np.array(usable, np.float64))


def _moments(query: Floats, video: Floats) -> Floats:
    """Sums of products of every two cells, with the two rows as one index and the two columns as the other."""
    query, video = (side.reshape(len(side), -1) for side in (query, video))
    sums = np.stack([query.T @ video, query.T.copy() @ query, video.T.copy() @ video])
    return sums.reshape(3, GRID, GRID, GRID, GRID).transpose(0, 1, 3, 2, 4).reshape(3, GRID**2, GRID**2)


def _best(moments: Floats, across: _Bank, down: _Bank, mirrored: bool, allowed: NDArray[np.bool_] | np.bool_) -> _Fit:
    columns = across.products
    if mirrored:
        columns = np.stack([columns[0, :, ::-1], columns[1, :, ::-1, ::-1], columns[2]])
    cross, query, video = down.products.reshape(3, -1, GRID**2) @ moments @ columns.reshape(3, -1, GRID**2).mT
    correlation = cross / (np.sqrt(np.abs(query * video)) + 1e-3 * (query.max() * video.max()) ** 0.5 + 1e-9)
    # A few cells agree by chance more easily than many.
    merit = np.arctanh(0.9 * correlation.clip(-1, 1)) * np.outer(down.cells - 2, across.cells - 2) ** 0.4
    merit *= np.outer(_likelihood(down.margins), _likelihood(across.margins))
    row, column = np.unravel_index(np.where(allowed, merit, -np.inf).argmax(), merit.shape)
    (left, right), (top, bottom) = across.margins[column].tolist(), down.margins[row].tolist()
    return _Fit(float(merit[row, column]), float(correlation[row, column]), (left, right), (top, bottom))


def _likelihood(margins: NDArray[np.float64]) -> NDArray[np.float64]:
    """Editors crop or box a picture far more often than they slide it, as another moment of a pan would seem to."""
    slide = np.where(margins.prod(axis=1) < 0, np.abs(margins).min(axis=1), 0)
    return np.asarray(1 - 0.06 * slide)
