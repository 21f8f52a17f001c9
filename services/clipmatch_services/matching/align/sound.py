"""Lays the query's sound on a candidate's, and finds where along that line the two agree."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from clipmatch_services.common.sound import Features
from clipmatch_services.common.sound_settings import SOUND
from clipmatch_services.common.tracks import SOUND_BANDS, SOUND_RATE
from clipmatch_services.matching.model import Model
from clipmatch_services.matching.retrieve.sound import TimeMap
from clipmatch_services.matching.sound_window import SoundWindow, lowered, runs
from clipmatch_services.matching.spans import Span

_UPSAMPLING = 4  # the reference is interpolated to this many samples a row
_SAMPLE_RATE = _UPSAMPLING * SOUND_RATE
_LEVEL_RANGE = 50.0  # decibels below a window's loudest, under which levels are not compared

Values = NDArray[np.float32]


class RowEvidence(NamedTuple):
    """What the model of boundaries sees of each row. Either side may be the one with more sound mixed in."""

    rhythm: Values  # the agreement of the slow features
    detail: Values  # and of the fast ones
    worse_moment: Values  # the mean agreement just before the row or just after it, whichever is less
    worse_side: Values  # likewise over half a second
    better_side: Values
    worse_stretch: Values  # likewise over two seconds, in the quarter of the bands that agrees best along the line
    better_stretch: Values
    best_agreement: Values  # the best that this line reaches over a second
    lesser_excess: Values  # the log of the decibels by which one side is louder than the other predicts
    greater_excess: Values
    usual_excess: Values  # the greater one, in the rows that agree best: where sound is mixed in, some will be masked
    lesser_level: Values  # in tens of decibels above those rows: quiet sound is masked first
    greater_level: Values
    lesser_activity: Values  # 0 in silence
    greater_activity: Values


class Upsampled:
    """A reference's features and levels at any time. Outside its window there is silence."""

    def __init__(self, window: SoundWindow) -> None:
        self.window = window
        size = 2 * SOUND_BANDS, len(window.sound) * _UPSAMPLING
        self._features = np.pad(cv2.resize(window.features, size, interpolation=cv2.INTER_CUBIC), ((1, 1), (0, 0)))

    def features(self, times: NDArray[np.float64]) -> Features:
        samples = ((times - self.window.sound_start) * _SAMPLE_RATE + 1).astype(np.intp)
        return np.asarray(self._features.take(samples, axis=0, mode="clip"), np.float32)

    def levels(self, times: NDArray[np.float64]) -> Features:
        rows = (times - self.window.sound_start) * SOUND_RATE - 0.5
        before, after = (self.window.levels.take(rows.astype(np.intp) + step, axis=0, mode="clip") for step in (0, 1))
        return np.asarray(before + (after - before) * (rows % 1)[:, None], np.float32)


@dataclass(frozen=True)
class SoundAlignment:
    """Some rows of the query, laid on a reference."""

    query: SoundWindow
    rows: slice
    ref: Upsampled
    line: TimeMap
    pitch: float = 0  # the bands by which the query is higher

    @property
    def times(self) -> NDArray[np.float64]:
        return self.query.times[self.rows]

    @cached_property
    def query_features(self) -> Features:
        features = self.query.features[self.rows]
        return lowered(features.reshape(-1, SOUND_BANDS), self.pitch).reshape(features.shape)

    @cached_property
    def ref_features(self) -> Features:
        return self.ref.features(self.line.ref_times(self.times))

    @cached_property
    def levels(self) -> tuple[Features, Features]:
        sides = lowered(self.query.levels[self.rows], self.pitch), self.ref.levels(self.line.ref_times(self.times))
        query_side, ref_side = (np.maximum(side, side.max() - _LEVEL_RANGE) for side in sides)
        return query_side, ref_side

    @cached_property
    def agreement(self) -> Values:
        """For each row, about the correlation of the two sides."""
        return np.asarray((self.query_features * self.ref_features).mean(axis=1))

    @cached_property
    def core(self) -> NDArray[np.bool_]:
        """The fifth of the rows that agrees best."""
        smoothed = moving_mean(self.agreement, 5)
        return np.asarray(smoothed >= np.sort(smoothed)[len(smoothed) * 4 // 5])

    @cached_property
    def gains(self) -> Values:
        """The decibels by which each band of the query is louder."""
        return np.asarray(np.sort(np.subtract(*self.levels)[self.core], axis=0)[self.core.sum() // 2])

    @cached_property
    def excesses(self) -> Values:
        """For each side and row, by how much it is louder than the other predicts. Added sound raises only one."""
        difference = np.subtract(*self.levels) - self.gains
        return np.log1p([difference.clip(0).mean(axis=1), (-difference).clip(0).mean(axis=1)])

    def similarity(self, ref: Span) -> float:
        """Within a span of the reference. The fast features are left out, as they depend on how the rows fall."""
        times = self.line.ref_times(self.times)
        rows = (times >= ref.start) & (times < ref.end)
        return max(correlation(self.query_features[rows, :SOUND_BANDS], self.ref_features[rows, :SOUND_BANDS]), 0)

    def strength(self, reach: float) -> float:
        """The best sum of the agreement over some seconds to each side of a row, against what chance would give."""
        rows = min(round(2 * reach * SOUND_RATE), len(self.agreement))
        return float(np.convolve(self.agreement, np.ones(rows), "valid").max() / rows**0.5)

    def products(self, shifts: NDArray[np.float64]) -> Values:
        """The agreement of each row with the reference at each of some shifts in time, summed over the features."""
        ref_side = self.ref.features(self.line.ref_times(self.times)[:, None] + shifts)
        return np.asarray((ref_side @ self.query_features[:, :, None])[..., 0])

    def around(self, seconds: float) -> "SoundAlignment":
        """The rows this near to the line's own moment for which the reference has sound."""
        times = self.query.times
        ref_times, heard = self.line.ref_times(times), self.ref.window.span
        kept = (np.abs(times - self.line.query_time) <= seconds) & (ref_times >= heard.start) & (ref_times < heard.end)
        return replace(self, rows=next(iter(runs(kept)), slice(0, 0)))

    def fitted(self, speed_slack: float) -> "SoundAlignment":
        """With the line that agrees best. It keeps the query's own speed unless another is clearly better."""
        times, line = self.times, self.line
        middle = float(times.mean())
        reach = max(middle - times[0], 1 / SOUND_RATE)
        step = 0.5 / SOUND_RATE / reach  # moves the ends by half a row
        changes = step * np.arange(-(count := ceil(speed_slack / step)), count + 1)
        if may_be_plain := abs(line.rate - 1) <= changes[-1]:
            changes = np.append(changes, 1 - line.rate)
        slides = np.rint(np.outer(changes, times - middle) * _SAMPLE_RATE).astype(np.intp)
        slack, widest = round(SOUND.slack_rows * _UPSAMPLING), int(np.abs(slides).max())
        products = self.products(np.arange(-widest - slack, widest + slack + 1) / _SAMPLE_RATE)
        totals = sliding_window_view(products, 2 * slack + 1, axis=1)[np.arange(len(times)), slides + widest].sum(
            axis=1
        )
        peaks = totals.max(axis=1)
        chosen = -1 if may_be_plain and peaks[-1] * (1 + SOUND.retime_gain) >= peaks.max() else peaks.argmax()
        time = line.time + (middle - line.query_time) * line.rate + (totals[chosen].argmax() - slack) / _SAMPLE_RATE
        return replace(self, line=TimeMap(middle, float(time), line.rate + float(changes[chosen])))

    def row_evidence(self) -> RowEvidence:
        products = (self.query_features * self.ref_features).reshape(-1, 2, 4, SOUND_BANDS // 4).mean(axis=3)
        rhythm, detail = products.mean(axis=2).T
        stretches = _on_each_side(products[:, :, products.sum(axis=(0, 1)).argmax()].mean(axis=1), 2 * SOUND_RATE)
        levels = np.mean(self.levels, axis=2) / 10
        levels -= levels[:, self.core].mean(axis=1, keepdims=True)
        moments, sides = (_on_each_side(self.agreement, rows) for rows in (3, SOUND_RATE // 2))
        best = np.full_like(rhythm, moving_mean(self.agreement, SOUND_RATE).max())
        activity = np.array([(side * side).mean(axis=1) for side in (self.query_features, self.ref_features)])
        lesser, greater = np.sort(self.excesses, axis=0)
        sides, stretches, levels, activity = (np.sort(each, axis=0) for each in (sides, stretches, levels, activity))
        return RowEvidence(
            rhythm=rhythm,
            detail=detail,
            worse_moment=moments.min(axis=0),
            worse_side=sides[0],
            better_side=sides[1],
            worse_stretch=stretches[0],
            better_stretch=stretches[1],
            best_agreement=best,
            lesser_excess=lesser,
            greater_excess=greater,
            usual_excess=np.full_like(rhythm, greater[self.core].mean()),
            lesser_level=levels[0],
            greater_level=levels[1],
            lesser_activity=activity[0],
            greater_activity=activity[1],
        )


def follow(query: SoundWindow, ref: SoundWindow, line: TimeMap, pitch: float = 0) -> SoundAlignment | None:
    """The exact line and pitch of a retrieved place, through as much of the window as the reference lasts."""
    reach = SOUND.reach_seconds[1]
    near = SoundAlignment(query, slice(0, 0), Upsampled(ref), line, pitch).around(reach)
    if len(near.times) < SOUND.min_seconds * SOUND_RATE:
        return None
    near = near.fitted(1.5 * SOUND.speed_step)
    if max(map(near.strength, SOUND.reach_seconds)) < SOUND.min_agreement:  # most places are chance, and end here
        return None
    pitches = [replace(near, pitch=shift) for shift in SOUND.pitch_shifts]
    near = max(
        pitches,
        key=lambda each: (
            correlation(each.query_features, near.ref_features) / (1 + SOUND.repitch_gain * bool(each.pitch))
        ),
    )
    whole = near.around(np.inf)
    if len(whole.times) > len(near.times) + SOUND_RATE:
        whole = whole.fitted(2 / SOUND_RATE / reach).around(np.inf)
    return whole if len(whole.times) >= SOUND.min_seconds * SOUND_RATE else None


def agreeing_parts(whole: SoundAlignment, boundaries: Model) -> list[SoundAlignment]:
    """The runs of rows in which the two sides hold the same sound, each with a line of its own."""
    parts, first = [], whole.rows.start
    evidence = whole.row_evidence()
    odds = boundaries.log_odds(np.transpose(evidence))
    # The rows of a masked stretch each raise the same slight doubt, which must not add up. Nor must shared silence.
    odds -= odds.clip(-SOUND.slight_doubt, 0) * 0.9
    odds[evidence.greater_activity < SOUND.min_change**2] = 1 / SOUND_RATE
    for rows in runs(_viterbi(odds)):
        part = replace(whole, rows=slice(first + rows.start, first + rows.stop))
        if (seconds := len(part.times) / SOUND_RATE) >= SOUND.min_seconds:
            is_all = len(part.times) == len(whole.times)
            parts.append(
                whole if is_all else part.fitted(min(SOUND.max_retime, 2 * SOUND.slack_rows / SOUND_RATE / seconds))
            )
    return parts


def correlation(first: Features, second: Features) -> float:
    return float(np.vdot(first, second) / np.sqrt(np.vdot(first, first) * np.vdot(second, second) + 1e-6))


def moving_mean(values: Values, rows: int) -> Values:
    return np.asarray(cv2.blur(values[:, None], (1, rows)).ravel())


def _on_each_side(values: Values, rows: int) -> Values:
    """The mean of the rows that end with each row, and of those that begin with it."""
    return np.array([cv2.blur(values[:, None], (1, rows), anchor=(0, end)).ravel() for end in (rows - 1, 0)])


def _viterbi(log_odds: NDArray[np.float64]) -> NDArray[np.bool_]:
    """The likeliest division of the rows into those that agree and those that do not."""
    cost, lead, leads = SOUND.edge_cost, 0.0, []
    for odds in log_odds.tolist():  # by how much the best path that ends in agreement beats the best that does not
        lead = min(max(lead, -cost), cost) + odds
        leads.append(lead)
    state, states = lead > 0, []
    for lead in reversed(leads):
        state = lead > (-cost if state else cost)
        states.append(state)
    return np.array(states[::-1])
