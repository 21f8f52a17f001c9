"""Proposes how the query's clock runs against a video's: an offset and a rate."""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from clipmatch_services.matching.align.signals import Signals
from clipmatch_services.matching.transform import Floats

ANY_RATE = 2.0 ** (np.arange(-14, 15) / 14)  # 0.5 to 2, close enough that one of them holds for a few seconds
SAME_RATE = np.ones(1)

_ROW_SECONDS = 0.12
_ROWS_A_BLOCK = 4
_TOLL = 0.3  # what a row must score to be worth having in a run
_MAX_STEPS = 4
_WORTH_IMPROVING, _BEYOND_IMPROVING = 0.7, 1.85  # of agreement, which runs from 0 to 2
_MIN_GAIN = 0.6
_OTHER_RATE_HANDICAP = 0.85

Doubles = NDArray[np.float64]


class TimeMap(NamedTuple):
    """Position in the video = offset + slope * position in the query, in ticks from each side's start."""

    offset: float
    slope: float

    def ref_ticks(self, query_ticks: NDArray[np.intp]) -> NDArray[np.intp]:
        return np.floor(self.offset + self.slope * (query_ticks + 0.5)).astype(np.intp)

    def at(self, query_position: float) -> float:
        return self.offset + self.slope * query_position

    def inside(self, query_length: int, video_length: int) -> NDArray[np.intp]:
        """The query's ticks that fall in the video."""
        ticks = self.ref_ticks(np.arange(query_length))
        return np.flatnonzero((ticks >= 0) & (ticks < video_length))


class Proposals:
    """Runs along which the two sides agree, best first, from a coarse search of every offset at each rate."""

    def __init__(self, query: Signals, ref: Signals, rates: Doubles) -> None:
        self._stride = max(1, round(_ROW_SECONDS / query.step))
        self._ticks = np.arange(min(self._stride // 2, len(query) - 1), len(query), self._stride)
        self._slopes = rates * query.step / ref.step
        self._handicap = np.where(rates == 1, 1, _OTHER_RATE_HANDICAP).astype(np.float32)[:, None]
        self._lead = int(self._slopes.max() * len(query)) + 1  # offsets start this far before the video does
        self._length = len(query)
        # Where the query stands still, only its look can say where it belongs.
        trust = np.float32(0.2) + 0.5 * (1 - query.activity[self._ticks, None]) ** 2
        agreement = query.motion[self._ticks] @ ref.motion.T + (trust * query.look[self._ticks]) @ ref.look.T
        boost = max(1, _ROWS_A_BLOCK // len(self._ticks)) ** 2  # an image has one row in which to make a run
        self._gains = self._along_lines(np.asarray((agreement - _TOLL) * boost, np.float32))

    def best(self) -> tuple[TimeMap, range] | None:
        """The line with the best run that is left, and the query's ticks in that run."""
        run, most = np.zeros_like(self._gains[0]), np.zeros_like(self._gains[0])
        for block in self._gains:
            np.maximum(np.add(run, block, out=run), 0, out=run)
            np.maximum(most, run, out=most)
        rate, offset = np.unravel_index((most * self._handicap).argmax(), most.shape)
        if most[rate, offset] < _MIN_GAIN:
            return None
        totals = np.concatenate([[0], np.cumsum(self._gains[:, rate, offset])])
        last = int((totals - np.minimum.accumulate(totals)).argmax())
        first, size = int(totals[:last].argmin()), self._stride * _ROWS_A_BLOCK
        line = TimeMap(float(offset - self._lead), float(self._slopes[rate]))
        return line, range(first * size, min(last * size, self._length))

    def exclude(self, ticks: range, line: TimeMap, reach: float) -> None:
        """Leaves out, from now on, every pairing of these ticks with the video within `reach` ticks of the line."""
        size = self._stride * _ROWS_A_BLOCK
        first = ticks.start // size + (ticks.start % size > size / 2)
        first = min(first, (ticks.stop - 1) // size, len(self._gains) - 1)
        gains = self._gains[first : max(first + 1, round(ticks.stop / size) if ticks.stop < self._length else 10**9)]
        middles = np.minimum((first + np.arange(len(gains)) + 0.5) * size, self._length)[:, None]
        if math.isinf(reach):
            gains[:] = -_ROWS_A_BLOCK
            return
        centres = np.rint(line.offset + self._lead + middles * (line.slope - self._slopes)).astype(np.intp)
        offsets = (centres[:, :, None] + np.arange(-round(reach), round(reach) + 1)).clip(0, gains.shape[2] - 1)
        np.put_along_axis(gains, offsets, -_ROWS_A_BLOCK, axis=2)

    def _along_lines(self, gains: Floats) -> Floats:
        """Sums of `gains` over blocks of rows, as (blocks, rates, offsets)."""
        spare_rows = -len(gains) % _ROWS_A_BLOCK
        padded = np.zeros((len(gains) + spare_rows, gains.shape[1] + 2 * self._lead + 1), np.float32)
        padded[: len(gains)] = -_TOLL
        padded[: len(gains), self._lead : -self._lead - 1] = gains
        shifted = sliding_window_view(padded, self._lead + gains.shape[1], axis=1)
        rows = np.arange(len(shifted))
        ticks = self._ticks.take(rows, mode="clip")
        sums = np.empty((len(rows) // _ROWS_A_BLOCK, len(self._slopes), shifted.shape[2]), np.float32)
        for index, slope in enumerate(self._slopes):
            sheared = shifted[rows, TimeMap(0, slope).ref_ticks(ticks)]
            sheared.reshape(len(sums), _ROWS_A_BLOCK, -1).sum(axis=1, out=sums[:, index])
        return sums


def sharpen(line: TimeMap, ticks: range, query: Signals, ref: Signals) -> TimeMap:
    """Climbs from a rough line to the one that fits those ticks best."""
    for _ in range(_MAX_STEPS):
        line, before = _step(line, ticks, query, ref), line
        if all(abs(line.at(end) - before.at(end)) < 2 * ref.reach for end in (ticks.start, ticks.stop)):
            break
    return line


def _step(line: TimeMap, ticks: range, query: Signals, ref: Signals) -> TimeMap:
    """The best line near this one. It keeps the query's speed unless another is clearly better."""
    rows = np.arange(ticks.start, ticks.stop)
    centres = line.ref_ticks(rows)
    band = np.pad(_band(query, ref, rows, centres), ((0, 0), (1, 1)))  # nothing agrees beyond the band
    reach, plain_slope = band.shape[1] // 2, query.step / ref.step

    def fits(offsets: Doubles, slopes: Doubles, every: int = 1) -> Floats:
        columns = np.floor(offsets[:, None] + slopes[:, None] * (rows[::every] + 0.5) - centres[::every] + reach)
        cells = columns.clip(0, 2 * reach).astype(np.intp) + np.arange(0, band.size, every * band.shape[1])
        return np.asarray(band.take(cells).mean(axis=1))

    middle = (ticks.start + ticks.stop) / 2
    shifts = np.arange(1 - reach, reach, 1 if abs(plain_slope - 1) < 1e-3 else 0.5)
    offsets = round(line.at(middle) - plain_slope * middle) + shifts
    plain_fits = fits(offsets, np.full(len(offsets), plain_slope))
    plain, plain_fit = TimeMap(float(offsets[plain_fits.argmax()]), plain_slope), float(plain_fits.max())
    if len(rows) * query.step < 0.5 or plain_fit > _BEYOND_IMPROVING or band.max(axis=1).mean() < _WORTH_IMPROVING:
        return plain if line.slope == plain_slope or plain_fit >= band[:, reach].mean() - 0.1 else line

    ends = np.arange(2 - reach, reach - 1, 0.5)
    early = np.repeat(line.at(ticks.start) + ends, len(ends))
    slopes = (np.tile(line.at(ticks.stop) + ends, len(ends)) - early) / len(rows)
    slopes = slopes.clip(0.45 * plain_slope, 2.2 * plain_slope)
    offsets = early - slopes * ticks.start
    free_fits = fits(offsets, slopes, 1 + len(rows) // 64)
    tied = free_fits >= free_fits.max() - 1e-6  # lines less than a tick apart choose the same frames: take their middle
    offset, slope = offsets[tied].mean(keepdims=True), slopes[tied].mean(keepdims=True)
    free_fit = float(fits(offset, slope)[0])
    clearly_better = free_fit - plain_fit > 0.03 + 0.25 / len(rows) ** 0.5 * (2 - free_fit)
    return TimeMap(offset.item(), slope.item()) if clearly_better else plain


def _band(query: Signals, ref: Signals, rows: NDArray[np.intp], centres: NDArray[np.intp]) -> Floats:
    """Agreement, 0 to 2, of each row with the video's ticks around its centre."""
    reach = 2 * ref.reach + 1
    own = np.hstack([query.motion[rows], query.look[rows]])
    band = np.zeros((len(rows), 2 * reach + 1), np.float32)
    for first in range(0, len(rows), 32):
        columns = centres[first : first + 32, None] + np.arange(-reach, reach + 1)
        near = columns.clip(0, len(ref) - 1)
        low, high = near[0, 0], near[-1, -1] + 1
        products = own[first : first + 32] @ np.hstack([ref.motion[low:high], ref.look[low:high]]).T
        band[first : first + 32] = np.take_along_axis(products, near - low, axis=1) * (near == columns)
    return band
