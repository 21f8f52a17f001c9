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
from clipmatch_services.matching.transform import MIN_CELLS, Floats, Margins, SpatialTransform, axis_maps, detail_filter

_MAX_SHIFT = 4  # cells, where each frame has a margin that the other lacks
_SAME_EDGE = 0.6  # cells
_MAX_ZOOM = 1.55  # between two views that the descriptor found alike
_MAX_DRIFT = 0.5  # between their centres, in their own widths
_MAX_STRETCH = 1.35  # of one axis against the other, beyond what the views or the frames imply


class RegistrationPrior(NamedTuple):
    """Two views that look alike, and so show roughly the same part of the picture. The query's is already turned."""

    query: Box
    ref: Box

    def transform(self, turns: int, mirrored: bool) -> SpatialTransform:
        """The framing under which the two views coincide exactly, as they do where both are a picture's own edges."""
        margins = []
        for (start, end), (video_start, video_end) in self.seen(mirrored).axes():
            scale = (end - start) / (video_end - video_start)
            beyond = start - video_start * scale, 1 - end - (1 - video_end) * scale
            before, after = (GRID * margin / (1 if margin > 0 else scale) for margin in beyond)
            margins.append((before, after) if max(abs(before), abs(after)) > _SAME_EDGE else (0.0, 0.0))
        return SpatialTransform(turns, mirrored, across=margins[1], down=margins[0])

    def seen(self, mirrored: bool) -> "RegistrationPrior":
        return self._replace(query=self.query.mirrored()) if mirrored else self

    def axes(self) -> Iterator[tuple[tuple[float, ...], tuple[float, ...]]]:
        """Both views' top and bottom, and then their left and right."""
        return ((self.query[first::2], self.ref[first::2]) for first in (1, 0))


class _Bank(NamedTuple):
    margins: NDArray[np.float64]
    cells: NDArray[np.intp]
    products: Floats  # (query by video, query by query, video by video; maps; cell by cell)


class _Fit(NamedTuple):
    merit: float
    correlation: float
    across: Margins
    down: Margins


def register(
    query: Floats, ref: Floats, turns: int, priors: Sequence[RegistrationPrior], aspects: float
) -> tuple[SpatialTransform, float]:
    """The framing that fits a clue and under which the thumbnails agree best, and their correlation under it.

    `aspects` is the turned query's aspect over the video's.
    """
    moments = _moments(np.rot90(query, turns, axes=(1, 2)), ref)
    bank = _whole_cell_bank()
    priors = [*priors, *_usual_priors(aspects)]
    choices = []
    for mirrored in (False, True):
        allowed = np.zeros((len(bank.margins),) * 2, bool)
        for prior in priors:
            allowed |= _allowed(bank.margins, prior.seen(mirrored), aspects)
        rows, columns = (np.asarray(allowed.any(axis=axis)) for axis in (1, 0))
        if rows.any():
            fit = _best(moments, _select(bank, columns), _select(bank, rows), mirrored, allowed[rows][:, columns])
            choices.append((fit, mirrored))
    if not choices:
        return SpatialTransform(turns), 0.0
    fit, mirrored = max(choices)
    nudges = np.array(list(product((-0.6, -0.3, 0, 0.3, 0.6), repeat=2)))
    fit = _best(moments, _bank(fit.across + nudges), _bank(fit.down + nudges), mirrored, np.True_)
    return SpatialTransform(turns, mirrored, fit.across, fit.down), fit.correlation


def _usual_priors(aspects: float) -> list[RegistrationPrior]:
    """Whichever views were found alike, a copy is most often the whole frame, or a strip of one in the other."""
    if 0.5 < aspects < 2:
        return [RegistrationPrior(Box(), Box())]
    margin = (1 - min(aspects, 1 / aspects)) / 2
    strip, band = Box(margin, 0, 1 - margin, 1), Box(0, margin, 1, 1 - margin)
    return (
        [RegistrationPrior(Box(), strip), RegistrationPrior(band, Box())]
        if aspects < 1
        else [RegistrationPrior(strip, Box()), RegistrationPrior(Box(), band)]
    )


def _allowed(margins: NDArray[np.float64], prior: RegistrationPrior, aspects: float) -> NDArray[np.bool_]:
    """Which (vertical, horizontal) pairs of maps lay the query's view roughly on the video's."""
    own, theirs = np.maximum(margins, 0) / GRID, np.maximum(-margins, 0) / GRID
    scale = (1 - theirs.sum(axis=1)) / (1 - own.sum(axis=1))
    near, zooms = [], []
    for (start, end), (video_start, video_end) in prior.axes():
        zoom = np.log(scale * (end - start) / (video_end - video_start))
        drift = theirs[:, 0] + scale * ((start + end) / 2 - own[:, 0]) - (video_start + video_end) / 2
        near.append((np.abs(zoom) <= np.log(_MAX_ZOOM)) & (np.abs(drift) <= _MAX_DRIFT * (video_end - video_start)))
        zooms.append(zoom)
    segments = np.subtract.outer(*zooms), np.subtract.outer(np.log(scale), np.log(scale / aspects))
    return np.asarray(np.outer(*near) & (np.minimum(*np.abs(segments)) <= np.log(_MAX_STRETCH)))


def _bank(margins: NDArray[np.float64]) -> _Bank:
    maps = axis_maps(margins)
    filters = np.zeros((len(margins), GRID, GRID), np.float32)
    for padded, cells in zip(filters, maps.cells.tolist(), strict=True):
        padded[:cells, :cells] = detail_filter(cells)
    query, ref = filters @ maps.query, filters @ maps.ref
    return _Bank(margins, maps.cells, np.stack([query.mT @ ref, query.mT @ query, ref.mT @ ref]))


def _select(bank: _Bank, chosen: NDArray[np.bool_]) -> _Bank:
    return _Bank(bank.margins[chosen], bank.cells[chosen], bank.products[:, chosen])


@cache
def _whole_cell_bank() -> _Bank:
    most = GRID - MIN_CELLS
    pairs = product(range(-most, most + 1), repeat=2)
    usable = [(a, b) for a, b in pairs if (abs(a + b) <= most if a * b >= 0 else max(abs(a), abs(b)) <= _MAX_SHIFT)]
    return _bank(np.array(usable, np.float64))


def _moments(query: Floats, ref: Floats) -> Floats:
    """Sums of products of every two cells, with the two rows as one index and the two columns as the other."""
    query, ref = (side.reshape(len(side), -1) for side in (query, ref))
    sums = np.stack([query.T @ ref, query.T.copy() @ query, ref.T.copy() @ ref])
    return sums.reshape(3, GRID, GRID, GRID, GRID).transpose(0, 1, 3, 2, 4).reshape(3, GRID**2, GRID**2)


def _best(moments: Floats, across: _Bank, down: _Bank, mirrored: bool, allowed: NDArray[np.bool_] | np.bool_) -> _Fit:
    columns = across.products
    if mirrored:
        columns = np.stack([columns[0, :, ::-1], columns[1, :, ::-1, ::-1], columns[2]])
    cross, query, ref = down.products.reshape(3, -1, GRID**2) @ moments @ columns.reshape(3, -1, GRID**2).mT
    correlation = cross / (np.sqrt(np.abs(query * ref)) + 1e-3 * (query.max() * ref.max()) ** 0.5 + 1e-9)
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
