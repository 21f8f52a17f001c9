"""Divides an alignment at every cut of either side, and finds the runs of sub-segments that agree."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from clipmatch_services.matching.align.signals import Signals, Ticks, correlation
from clipmatch_services.matching.align.temporal import TimeMap
from clipmatch_services.matching.config import ALIGN, FINGERPRINT
from clipmatch_services.matching.evidence import fisher
from clipmatch_services.matching.model import Model
from clipmatch_services.matching.transform import Floats


@dataclass(frozen=True)
class SubSegment:
    """Ticks of the query with no cut between them on either side."""

    ticks: range
    inner: Ticks  # those whose motion is measured within the sub-segment
    appearance: float
    plain: int  # 1 if both sides are mostly one shade, and -1 if only one is, as a title card beside footage
    correlation: float = 0.0
    activity: float = 0.0  # of the quieter side
    change_ratio: float = 0.0  # the log of the livelier side's change over the quieter side's
    residual_offset: int = 0  # it agrees clearly better this many ticks further on in the reference


class BoundaryEvidence(NamedTuple):
    """The boundary model's inputs: a sub-segment, and the standard that the best ones on its line set."""

    motion: float
    appearance: float
    activity: float
    change_ratio: float
    duration: float
    plain: float
    is_between: float  # the lesser appearance of its two neighbours
    beside: float  # and the greater
    shortfall: float  # of its appearance, as a share of the line's
    line_motion: float
    line_appearance: float
    line_duration: float


class FrameMap:
    """Each tick of the query, and the reference's tick that a time map gives it."""

    def __init__(self, time_map: TimeMap, query: Signals, ref: Signals, cuts: tuple[Ticks, Ticks]) -> None:
        self.time_map, self.rate = time_map, time_map.slope * ref.step / query.step
        ticks = time_map.ref_ticks(np.arange(len(query)))
        self.inside = np.flatnonzero((ticks >= 0) & (ticks < len(ref)))
        self.paired = ticks.clip(0, len(ref) - 1)
        # Each side's cuts are laid on the other, so the two need not agree about them.
        self.cuts = np.concatenate([cuts[0], np.searchsorted(self.paired, cuts[1]), time_map.jump_ticks])
        self._query_breaks = np.concatenate([cuts[0], query.jumps])
        self._breaks = np.concatenate([self.cuts, query.jumps, np.searchsorted(self.paired, ref.jumps)])
        is_one_held = (query.held_ticks is None) != (ref.held_ticks is None)
        if time_map.bends or time_map.jumps or is_one_held or abs(math.log2(self.rate)) > 0.5:
            query, ref = _played_alike(query, ref, self.paired, self.rate)
            self.paired = np.arange(len(query))
        self.query, self.ref = query, ref
        self._appearance = np.vecdot(query.appearance, ref.appearance[self.paired])

    def subsegments(self) -> list[SubSegment]:
        if not len(self.inside):
            return []
        edges = np.unique(np.append(self._breaks, [0, len(self.query)]).clip(self.inside[0], self.inside[-1] + 1))
        spans = (part for span in pairwise(edges.tolist()) for part in self._split_at_dissolves(range(*span)))
        return [half for span in spans for half in self._split_at_a_missed_cut(self.subsegment(span))]

    def shots_around(self, ticks: range) -> range:
        """From the query's last cut before some ticks to its first cut after them, give or take a few frames."""
        breaks, reach = self._query_breaks, self.query.reach
        start = breaks[breaks <= ticks.start + reach].max(initial=0)
        stop = breaks[breaks >= ticks.stop - reach].min(initial=len(self.query))
        return range(min(start, ticks.start), max(stop, ticks.stop))

    def subsegment(self, ticks: range) -> SubSegment:
        query, ref = self.query, self.ref
        inner = np.arange(ticks.start + query.reach, ticks.stop - query.reach)
        appearance, middle = float(self._appearance[ticks.start : ticks.stop].mean()), ticks[len(ticks) // 2]
        sides = query.is_plain(middle) + ref.is_plain(self.paired[middle]) if appearance < ALIGN.high_correlation else 0
        plain = (0, -(appearance < ALIGN.min_correlation), 1)[sides]
        if len(inner) < 2 or (appearance < ALIGN.min_correlation / 4 and plain <= 0):
            return SubSegment(ticks, inner[:0], appearance, plain)
        paired, motion = self.paired[inner], query.motion[inner[0] : inner[-1] + 1]
        agreement = correlation(motion, ref.motion[paired])
        activity = float(np.minimum(query.activity[inner], ref.activity[paired]).mean())
        some = slice(None, None, 1 + len(inner) // 8)
        least, most = sorted(map(_usual_change, (query.change[inner[some]], ref.change[paired[some]])))
        offset = 0
        is_imperfect = ALIGN.min_correlation < agreement < 1 - ALIGN.min_gain / 3
        if is_imperfect and activity > ALIGN.most and len(inner) >= 4 * query.reach:
            shifts = 0, -1, 1, -query.reach - 1, query.reach + 1
            fits = [float(np.vdot(motion, ref.motion.take(paired + by, axis=0, mode="clip"))) for by in shifts]
            offset = shifts[np.argmax(fits)] if max(fits) - fits[0] > ALIGN.min_gain * len(inner) else 0
        return SubSegment(ticks, inner, appearance, plain, agreement, activity, math.log(most / least), offset)

    def _split_at_dissolves(self, ticks: range, depth: int = 2) -> list[range]:
        """Divides a shot where the two sides cease to look alike, as when one of them dissolves to other footage."""
        shortest = round(FINGERPRINT.min_seconds / self.query.step)
        appearance = self._appearance[ticks.start : ticks.stop]
        if not depth or len(ticks) <= 2 * shortest or np.ptp(appearance) < ALIGN.min_correlation:
            return [ticks]
        count, *means = _change_point(appearance, shortest)
        if min(means) > ALIGN.min_correlation / 2 or max(means) - min(means) < ALIGN.min_correlation:
            return [ticks]
        return [part for half in (ticks[:count], ticks[count:]) for part in self._split_at_dissolves(half, depth - 1)]

    def _split_at_a_missed_cut(self, whole: SubSegment) -> list[SubSegment]:
        """Divides a sub-segment that moves alike up to a point and not beyond: in fast motion, cuts go unseen."""
        reach, inner = self.query.reach, whole.inner
        is_mixed = ALIGN.row_cost < whole.correlation < ALIGN.high_correlation
        if not is_mixed or whole.activity < ALIGN.most or len(inner) < 7 * reach:
            return [whole]
        agreement = np.vecdot(self.query.motion[inner], self.ref.motion[self.paired[inner]])
        count, before, after = _change_point(agreement, 2 * reach + 1)
        if max(before, after) < ALIGN.high_correlation or abs(before - after) < ALIGN.min_correlation:
            return [whole]
        # Motion is spoilt for `reach` ticks on the good side of the cut.
        cut = int(inner[count]) + (reach if before > after else -reach)
        return [self.subsegment(range(whole.ticks.start, cut)), self.subsegment(range(cut, whole.ticks.stop))]


def _played_alike(query: Signals, ref: Signals, paired: Ticks, rate: float) -> tuple[Signals, Signals]:
    """At another pace or frame rate, the two sides change alike only once they show the same frames for as long."""
    own = np.arange(len(query))
    if query.held_ticks is not None:
        paired = paired[query.held_ticks]
    elif ref.held_ticks is not None:
        own = np.searchsorted(paired, ref.held_ticks[paired]).clip(0, len(query) - 1)
    pace = min(1.0, max(rate, 1 / ALIGN.max_rate))
    return Signals(query.cells[own], query.step, pace), Signals(ref.cells[paired], query.step, pace)


def _change_point(values: Floats, shortest: int) -> tuple[int, float, float]:
    """How many values come before the likeliest step in their mean, and the means before and after it."""
    totals, counts = np.cumsum(values), np.arange(shortest, len(values) - shortest + 1)
    before, after = totals[counts - 1] / counts, (totals[-1] - totals[counts - 1]) / (len(values) - counts)
    best = int((np.abs(before - after) * np.sqrt(counts * (len(values) - counts))).argmax())
    return int(counts[best]), float(before[best]), float(after[best])


def boundary_evidence(parts: list[SubSegment]) -> list[BoundaryEvidence]:
    weights = np.array(
        [len(part.ticks) * (max(part.correlation, 0) ** 8 + 1e-4 * part.appearance**8) for part in parts]
    )
    weights += 1e-12
    motion, appearance = weights @ [(part.correlation, part.appearance) for part in parts] / weights.sum()
    line = (
        fisher(motion),
        fisher(appearance),
        math.log1p(weights.sum() / weights.max() * len(parts[weights.argmax()].ticks)),
    )
    beside = [0.0, *(part.appearance for part in parts), 0.0]
    return [
        BoundaryEvidence(
            fisher(part.correlation),
            fisher(part.appearance),
            part.activity,
            part.change_ratio,
            math.log(len(part.ticks)),
            part.plain,
            fisher(min(beside[index], beside[index + 2])),
            fisher(max(beside[index], beside[index + 2])),
            1 - part.appearance / max(appearance, ALIGN.min_correlation / 2),
            *line,
        )
        for index, part in enumerate(parts)
    ]


def agreeing_rows(parts: list[SubSegment], model: Model) -> Iterator[slice]:
    """Each row of consecutive sub-segments that more likely than not show the same footage."""
    if not parts:
        return
    odds = model.log_odds(boundary_evidence(parts))
    for agrees, group in groupby(range(len(parts)), lambda index: odds[index] > 0 and not parts[index].residual_offset):
        if agrees:
            row = list(group)
            yield slice(row[0], row[-1] + 1)


def alike_around(parts: list[SubSegment], ticks: range) -> Iterator[slice]:
    """The row that holds some ticks, with the sub-segments beside them that look nearly as much alike."""
    held = [index for index, part in enumerate(parts) if part.ticks[len(part.ticks) // 2] in ticks]
    held = held or [index for index, part in enumerate(parts) if ticks[len(ticks) // 2] in part.ticks]
    if held:
        first, stop = held[0], held[-1] + 1
        floor = max(max(parts[index].appearance for index in held) / 2, ALIGN.min_correlation / 2)
        while first and parts[first - 1].appearance > floor:
            first -= 1
        while stop < len(parts) and parts[stop].appearance > floor:
            stop += 1
        yield slice(first, stop)


def _usual_change(changes: Floats) -> float:
    """Of the median cell at the median moment, which neither a ticker nor a dissolve at one end decides."""
    cells = np.sort(np.abs(changes), axis=1)
    return float(np.sort(cells[:, cells.shape[1] // 2])[len(cells) // 2]) + FINGERPRINT.noise_floor
