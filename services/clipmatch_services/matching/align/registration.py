"""Finds the crop, box or mirror under which paired thumbnails of the two motion tracks agree best.

Along one axis, such a transform is two margins, in cells: positive where the query's frame goes on beyond the picture
that both show, and negative where the reference's does. Resampling is separable and linear, so the correlation under
every pair of a horizontal and a vertical map follows from three covariance matrices by matrix products. Thousands of
transforms take a millisecond.
"""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clipmatch_services.common.pictures import Box
from clipmatch_services.common.tracks import GRID
from clipmatch_services.matching.align.signals import detail_filter
from clipmatch_services.matching.config import ALIGN
from clipmatch_services.matching.transform import Doubles, Floats, bells, onto_box, orientation

Margins = tuple[float, float]


class RegistrationPrior(NamedTuple):
    """Two views that look alike, and so show roughly the same part of the picture."""

    query: Box
    ref: Box

    def matrix(self, mirrored: bool) -> Doubles:
        """The transform under which the views coincide exactly, as they do where both are a picture's own edges."""
        margins = []
        for (start, end), (ref_start, ref_end) in self.seen(mirrored).axes():
            scale = (end - start) / (ref_end - ref_start)
            beyond = start - ref_start * scale, 1 - end - (1 - ref_end) * scale
            before, after = (GRID * margin / (1 if margin > 0 else scale) for margin in beyond)
            margins.append((before, after) if max(abs(before), abs(after)) > ALIGN.same_cells else (0.0, 0.0))
        return _matrix(mirrored, across=margins[1], down=margins[0])

    def seen(self, mirrored: bool) -> "RegistrationPrior":
        return self._replace(query=self.query.mirrored()) if mirrored else self

    def axes(self) -> Iterator[tuple[tuple[float, ...], tuple[float, ...]]]:
        """Both views' top and bottom, and then their left and right."""
        return ((self.query[first::2], self.ref[first::2]) for first in (1, 0))


class Registration(NamedTuple):
    correlation: float
    matrix: Doubles
    mirrored: bool


class _Bank(NamedTuple):
    margins: Doubles
    cells: NDArray[np.intp]
    products: Floats  # (query by reference, query by query, reference by reference; maps; cell by cell)


class _Fit(NamedTuple):
    merit: float
    correlation: float
    across: Margins
    down: Margins


def register(query: Floats, ref: Floats, priors: Sequence[RegistrationPrior], aspects: float) -> Registration:
    """The best transform that fits one of the priors. `aspects` is the query's aspect over the reference's."""
    moments, bank = _moments(query, ref), _whole_cell_bank()
    choices = []
    for mirrored in (False, True):
        seen = {prior.seen(mirrored) for prior in (*priors, *_usual_priors(aspects))}
        allowed = np.logical_or.reduce([_allowed(prior, aspects) for prior in seen])
        rows, columns = (np.asarray(allowed.any(axis=axis)) for axis in (1, 0))
        if rows.any():
            fit = _best(moments, _select(bank, columns), _select(bank, rows), mirrored, allowed[rows][:, columns])
            choices.append((fit, mirrored))
    if not choices:
        return Registration(0.0, np.eye(3), False)
    fit, mirrored = max(choices)
    nudges = np.array(list(product(np.linspace(-ALIGN.same_cells, ALIGN.same_cells, 5), repeat=2)))
    fit = _best(moments, _bank(fit.across + nudges), _bank(fit.down + nudges), mirrored, np.True_)
    return Registration(fit.correlation, _matrix(mirrored, fit.across, fit.down), mirrored)


def _matrix(mirrored: bool, across: Margins, down: Margins) -> Doubles:
    def frame(side: int) -> Doubles:
        left, right, top, bottom = (min(max(0.0, side * margin) / GRID, 1 - 1e-3) for margin in (*across, *down))
        return onto_box(Box(left, top, max(1 - right, left + 1e-3), max(1 - bottom, top + 1e-3)))

    return np.asarray(frame(-1) @ np.linalg.inv(frame(1)) @ orientation(0, mirrored))


def _usual_priors(aspects: float) -> list[RegistrationPrior]:
    """Whichever views were found alike, a copy is most often the whole frame, or a strip of one in the other."""
    if 0.5 < aspects < 2:
        return [RegistrationPrior(Box(), Box())]
    margin = (1 - min(aspects, 1 / aspects)) / 2
    strip, band = Box(margin, 0, 1 - margin, 1), Box(0, margin, 1, 1 - margin)
    pairs = [(Box(), strip), (band, Box())] if aspects < 1 else [(strip, Box()), (Box(), band)]
    return list(map(RegistrationPrior._make, pairs))


@lru_cache(256)
def _allowed(prior: RegistrationPrior, aspects: float) -> NDArray[np.bool_]:
    """Which (vertical, horizontal) pairs of the bank's maps lay the query's view roughly on the reference's."""
    margins = _whole_cell_bank().margins
    query, ref = np.maximum(margins, 0) / GRID, np.maximum(-margins, 0) / GRID
    scale = (1 - ref.sum(axis=1)) / (1 - query.sum(axis=1))
    near, zooms = [], []
    for (start, end), (ref_start, ref_end) in prior.axes():
        zoom = np.log(scale * (end - start) / (ref_end - ref_start))
        shift = ref[:, 0] + scale * ((start + end) / 2 - query[:, 0]) - (ref_start + ref_end) / 2
        near.append((np.abs(zoom) <= np.log(ALIGN.max_zoom)) & (np.abs(shift) <= (ref_end - ref_start) / 2))
        zooms.append(zoom)
    stretches = np.subtract.outer(*zooms), np.subtract.outer(np.log(scale), np.log(scale / aspects))
    return np.asarray(np.outer(*near) & (np.minimum(*np.abs(stretches)) <= np.log(ALIGN.max_stretch)))


@cache
def _whole_cell_bank() -> _Bank:
    most = GRID - ALIGN.min_cells
    pairs = product(range(-most, most + 1), repeat=2)
    usable = [(a, b) for a, b in pairs if (abs(a + b) <= most if a * b >= 0 else max(abs(a), abs(b)) <= GRID // 4)]
    return _bank(np.array(usable, np.float64))


def _bank(margins: Doubles) -> _Bank:
    """For each pair of margins, the products of the maps from each side's cells to the shared cells' detail."""
    sides = np.maximum(margins, 0), np.maximum(-margins, 0)
    widths = [GRID - side.sum(axis=1, keepdims=True) for side in sides]
    narrower = np.minimum(*widths)
    cells = np.rint(narrower)
    inset = np.minimum(np.abs(margins), ALIGN.edge_cells) / narrower
    position = inset[:, :1] + (np.arange(GRID) + 0.5) / cells * (1 - inset.sum(axis=1, keepdims=True))
    filters = np.zeros((len(margins), GRID, GRID), np.float32)
    for padded, count in zip(filters, cells.ravel().astype(int).tolist(), strict=True):
        padded[:count, :count] = detail_filter(count)
    query, ref = (
        filters @ bells(side[:, :1] + position * width, width / narrower)
        for side, width in zip(sides, widths, strict=True)
    )
    return _Bank(margins, cells.ravel().astype(np.intp), np.stack([query.mT @ ref, query.mT @ query, ref.mT @ ref]))


def _select(bank: _Bank, chosen: NDArray[np.bool_]) -> _Bank:
    return _Bank(bank.margins[chosen], bank.cells[chosen], bank.products[:, chosen])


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
    merit = np.arctanh(correlation.clip(-1, 1) * 9 / 10) * np.outer(_plausibility(down), _plausibility(across))
    row, column = np.unravel_index(np.where(allowed, merit, -np.inf).argmax(), merit.shape)
    (left, right), (top, bottom) = across.margins[column].tolist(), down.margins[row].tolist()
    return _Fit(float(merit[row, column]), float(correlation[row, column]), (left, right), (top, bottom))


def _plausibility(bank: _Bank) -> Floats:
    """Another moment of a pan would pass for a picture that was slid, which editors seldom do."""
    slide = np.where(bank.margins.prod(axis=1) < 0, np.abs(bank.margins).min(axis=1), 0)
    return np.asarray((bank.cells - 2) ** ALIGN.area_exponent * (1 - ALIGN.slide_penalty * slide), np.float32)
