"""Proposes how the query's clock runs against a reference's: along a straight line, or along a time warp."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from clipmatch_services.matching.align.signals import Signals, Ticks
from clipmatch_services.matching.config import ALIGN
from clipmatch_services.matching.transform import Doubles, Floats

ANY_RATE = 2.0 ** (np.arange(-ALIGN.rate_steps, ALIGN.rate_steps + 1) / ALIGN.rate_steps)  # from a half to double
SAME_RATE = np.ones(1)


class TimeMap(NamedTuple):
    """Position in the reference = offset + slope * position in the query, in ticks from each side's start."""

    offset: float
    slope: float
    bends: tuple[tuple[float, float], ...] = ()  # for a warp: positions in the query, and the departure from the line
    jumps: tuple[tuple[int, float], ...] = ()  # for dropped stretches: ticks of the query, and how far the line jumps

    @property
    def jump_ticks(self) -> Ticks:
        return np.array([tick for tick, _ in self.jumps], np.intp)

    def at(self, position: float) -> float:
        return float(self.positions(np.array(position)))

    def positions(self, positions: Doubles) -> Doubles:
        straight = self.offset + self.slope * positions + sum(by * (positions >= tick) for tick, by in self.jumps)
        return straight + np.interp(positions, *np.transpose(self.bends)) if self.bends else straight

    def ref_ticks(self, query_ticks: Ticks) -> Ticks:
        return np.floor(self.positions(query_ticks + 0.5)).astype(np.intp)

    def shifted(self, ticks: float) -> "TimeMap":
        return self._replace(offset=self.offset + ticks)


def coarse_gains(query: Signals, ref: Signals) -> tuple[Ticks, Floats]:
    """Some of the query's ticks, and what pairing each with each tick of the reference adds to a run."""
    stride = max(1, round(ALIGN.row_seconds / query.step))
    ticks = np.arange(min(stride // 2, len(query) - 1), len(query), stride)
    # Where the query stands still, only its appearance can say where it belongs.
    weight = np.float32(ALIGN.appearance_weight) + 0.5 * (1 - query.activity[ticks, None]) ** 2
    agreement = query.motion[ticks] @ ref.motion.T + (weight * query.appearance[ticks]) @ ref.appearance.T
    if query.robust:  # a faint agreement counts if it stands a standard deviation above the rest of its row
        agreement -= agreement.mean(axis=1, keepdims=True)
        agreement *= ALIGN.row_cost / (agreement.std(axis=1, keepdims=True) + 1e-3)
    return ticks, np.asarray(agreement - ALIGN.row_cost, np.float32)


class LineProposals:
    """Runs along which the two sides agree, best first, from a coarse search of every offset at each rate."""

    def __init__(self, query: Signals, ref: Signals, rates: Doubles) -> None:
        self._ticks, gains = coarse_gains(query, ref)
        self._block = max(1, round(ALIGN.row_seconds / query.step)) * ALIGN.block_rows  # ticks
        self._slopes = rates * query.step / ref.step
        self._preference = np.where(rates == 1, 1, ALIGN.retime_penalty).astype(np.float32)[:, None]
        self._lead = int(self._slopes.max() * len(query)) + 1  # offsets start this far before the reference does
        self._length = len(query)
        boost = max(1, ALIGN.block_rows // len(self._ticks)) ** 2  # an image has one row in which to make a run
        self._gains = self._along_lines(gains * boost)

    def best(self) -> tuple[TimeMap, range] | None:
        """The line with the best run that is left, and the query's ticks in that run."""
        run, most = np.zeros_like(self._gains[0]), np.zeros_like(self._gains[0])
        for block in self._gains:
            np.maximum(np.add(run, block, out=run), 0, out=run)
            np.maximum(most, run, out=most)
        rate, offset = np.unravel_index((most * self._preference).argmax(), most.shape)
        if most[rate, offset] < 2 * ALIGN.row_cost:
            return None
        totals = np.concatenate([[0], np.cumsum(self._gains[:, rate, offset])])
        last = int((totals - np.minimum.accumulate(totals)).argmax())
        ticks = range(int(totals[:last].argmin()) * self._block, min(last * self._block, self._length))
        return TimeMap(float(offset - self._lead), float(self._slopes[rate])), ticks

    def exclude(self, ticks: range, line: TimeMap, reach: float) -> None:
        """Leaves out, from now on, every pairing of these ticks with the reference within `reach` ticks of the line."""
        size = self._block
        first = ticks.start // size + (ticks.start % size > size / 2)
        first = min(first, (ticks.stop - 1) // size, len(self._gains) - 1)
        gains = self._gains[first : max(first + 1, round(ticks.stop / size)) if ticks.stop < self._length else None]
        if math.isinf(reach):
            gains[:] = -ALIGN.block_rows
            return
        middles = np.minimum((first + np.arange(len(gains)) + 0.5) * size, self._length)[:, None]
        centres = np.rint(line.offset + self._lead + middles * (line.slope - self._slopes)).astype(np.intp)
        offsets = (centres[:, :, None] + np.arange(-round(reach), round(reach) + 1)).clip(0, gains.shape[2] - 1)
        np.put_along_axis(gains, offsets, -ALIGN.block_rows, axis=2)

    def _along_lines(self, gains: Floats) -> Floats:
        """Sums of `gains` over blocks of rows, as (blocks, rates, offsets)."""
        spare_rows = -len(gains) % ALIGN.block_rows
        padded = np.zeros((len(gains) + spare_rows, gains.shape[1] + 2 * self._lead + 1), np.float32)
        padded[: len(gains)] = -ALIGN.row_cost
        padded[: len(gains), self._lead : -self._lead - 1] = gains
        shifted = sliding_window_view(padded, self._lead + gains.shape[1], axis=1)
        rows = np.arange(len(shifted))
        shears = np.floor(np.outer(self._slopes, self._ticks.take(rows, mode="clip") + 0.5)).astype(np.intp)
        sums = np.empty((len(rows) // ALIGN.block_rows, len(self._slopes), shifted.shape[2]), np.float32)
        for index, shear in enumerate(shears):
            shifted[rows, shear].reshape(len(sums), ALIGN.block_rows, -1).sum(axis=1, out=sums[:, index])
        return sums


def best_warp(query: Signals, ref: Signals) -> tuple[TimeMap, range] | None:
    """Dynamic time warping with free ends: the best path at any speed from a freeze to the fastest, and its ticks."""
    ticks, gains = coarse_gains(query, ref)
    if len(ticks) < 2 * ALIGN.block_rows:
        return None
    usual_step = (ticks[1] - ticks[0]) * query.step / ref.step
    longest = math.ceil(ALIGN.max_rate * usual_step) + 1
    # A path gains nothing by resting on one frame of the reference while the query moves on.
    row, path = best_path(gains, longest, rest_costs=ALIGN.row_cost * query.activity[ticks])
    if len(path) < 2 * ALIGN.block_rows:
        return None
    positions, places = ticks[row : row + len(path)] + 0.5, np.array(path) + 0.5
    slope, offset = np.polyfit(positions, places, 1).tolist()
    if slope * ref.step / query.step < ALIGN.most / ALIGN.max_rate:
        return None
    bends = tuple(zip(positions.tolist(), (places - offset - slope * positions).tolist(), strict=True))
    return TimeMap(offset, slope, bends), range(int(positions[0]), int(positions[-1]) + 1)


def best_path(
    gains: Floats, longest: int, rest_costs: Floats | float = 0, move_cost: float = 0
) -> tuple[int, list[int]]:
    """Viterbi's path with free ends: its first row, and its column in each row.

    From row to row it rests in its column, or moves on by up to `longest` columns.
    """
    rests = np.broadcast_to(np.float32(rest_costs), len(gains))
    totals, kernel = gains.copy(), np.ones((1, longest), np.uint8)
    for row in range(1, len(totals)):
        before = totals[row - 1] - rests[row]
        moved = cv2.dilate(totals[row - 1 : row], kernel, anchor=(longest - 1, 0))[0] - move_cost
        np.maximum(before[1:], moved[:-1], out=before[1:])
        totals[row] += before.clip(0)
    row, column = map(int, np.unravel_index(totals.argmax(), totals.shape))
    path = [column]
    while row and totals[row, path[-1]] > gains[row, path[-1]]:
        first = max(0, path[-1] - longest)
        choices = totals[row - 1, first : path[-1] + 1] - move_cost
        choices[-1] = totals[row - 1, path[-1]] - rests[row]
        path.append(first + int(choices.argmax()))
        row -= 1
    return row, path[::-1]


def sharpen(line: TimeMap, ticks: range, query: Signals, ref: Signals) -> TimeMap:
    """Climbs from a rough line to the one that fits those ticks best."""
    for _ in range(ALIGN.max_tries + 1):
        line, before = _climb(line, ticks, query, ref), line
        if all(abs(line.at(end) - before.at(end)) < 2 * ref.reach for end in (ticks.start, ticks.stop)):
            break
    return line


def _climb(line: TimeMap, ticks: range, query: Signals, ref: Signals) -> TimeMap:
    """The best line near this one. It keeps the query's speed unless another is clearly better."""
    rows = np.arange(ticks.start, ticks.stop)
    centres = line.ref_ticks(rows)
    band = _band(query, ref, rows, centres)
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
    best_possible = float(band.max(axis=1).mean())
    is_hopeless = len(rows) * query.step < 0.5 or best_possible < ALIGN.min_correlation
    if is_hopeless or best_possible < plain_fit + ALIGN.retime_gain / 2:
        is_as_good = plain_fit >= band[:, reach].mean() - 2 * ALIGN.retime_gain
        return plain if line.slope == plain_slope or is_as_good else line

    ends = np.arange(2 - reach, reach - 1, 0.5)
    early = np.repeat(line.at(ticks.start) + ends, len(ends))
    slopes = (np.tile(line.at(ticks.stop) + ends, len(ends)) - early) / len(rows)
    slopes = slopes.clip(line.slope / 2, line.slope * 2)
    offsets = early - slopes * ticks.start
    free_fits = fits(offsets, slopes, 1 + len(rows) // ALIGN.max_frames)
    tied = free_fits >= free_fits.max() - 1e-6  # lines less than a tick apart choose the same frames: take their middle
    offset, slope = offsets[tied].mean(keepdims=True), slopes[tied].mean(keepdims=True)
    free_fit = float(fits(offset, slope)[0])
    chance_gain = (1 - free_fit) / (4 * len(rows) ** 0.5)
    is_better = free_fit - plain_fit > ALIGN.retime_gain / 2 + chance_gain
    return TimeMap(offset.item(), slope.item()) if is_better else plain


def _band(query: Signals, ref: Signals, rows: Ticks, centres: Ticks) -> Floats:
    """Agreement, up to 1, of each row with the reference's ticks around its centre. Its outer columns are 0."""
    reach, batch = 2 * ref.reach + 1, 32
    band = np.zeros((len(rows), 2 * reach + 3), np.float32)
    for first in range(0, len(rows), batch):
        columns = centres[first : first + batch, None] + np.arange(-reach, reach + 1)
        near = columns.clip(0, len(ref) - 1)
        own, theirs = slice(rows[first], rows[first] + len(near)), slice(near[0, 0], near[-1, -1] + 1)
        products = query.motion[own] @ ref.motion[theirs].T + query.appearance[own] @ ref.appearance[theirs].T
        band[first : first + batch, 1:-1] = products[np.arange(len(near))[:, None], near - near[0, 0]] * (
            near == columns
        )
    return band / np.float32(2)
