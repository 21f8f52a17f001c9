"""A run of agreeing sub-segments, and the measurement of how well its two motion tracks agree."""

import math
from collections.abc import Iterable
from functools import cache, cached_property

import numpy as np

from clipmatch_services.common.tracks import GRID
from clipmatch_services.matching.align.signals import (
    Signals,
    cell_sums,
    correlation,
    gradients,
    normalised,
    sampled,
    soften,
)
from clipmatch_services.matching.align.subsegments import FrameMap, SubSegment
from clipmatch_services.matching.config import ALIGN, FINGERPRINT, VERIFY
from clipmatch_services.matching.evidence import Evidence, fisher
from clipmatch_services.matching.transform import Floats, cell_centres


class AlignedRun:
    """The cheap measurements steer the search. `evidence` adds the rest, for the runs that are kept."""

    def __init__(self, frame_map: FrameMap, parts: list[SubSegment], abrupt_end: float = 0.0) -> None:
        self.frame_map, self.parts, self.abrupt_end = frame_map, parts, abrupt_end
        self.ticks = range(parts[0].ticks.start, parts[-1].ticks.stop)
        self.seconds = len(self.ticks) * frame_map.query.step
        self._inner = sampled(np.concatenate([part.inner for part in parts]))
        self._paired = frame_map.paired[self._inner]
        self._motions = frame_map.query.motion[self._inner], frame_map.ref.motion[self._paired]
        self._sums = cell_sums(*self._motions)
        self.correlation = float(self._sums[0].sum() / (self._sums[1].sum() + 1e-6))
        self.appearance = sum(part.appearance * len(part.ticks) for part in parts) / len(self.ticks)
        self.activity = sum(p.activity * len(p.inner) for p in parts) / max(1, sum(len(p.inner) for p in parts))

    @cached_property
    def freedom(self) -> float:
        """Independent moments times independent places: smooth, steady or local motion agrees by chance more easily."""
        query, ref = self._motions
        energy = float(np.vdot(query, query) * np.vdot(ref, ref))
        if energy < 1e-6:
            return 0.0
        moments = energy / max(float(np.vdot(query @ query.T.copy(), ref @ ref.T.copy())), energy / len(query))
        possible = self._sums[1]
        return moments * float(possible.sum() ** 2 / (possible @ possible + 1e-12)) / ALIGN.correlated_cells

    @property
    def significance(self) -> float:
        """How many standard deviations the correlation lies above chance."""
        return fisher(self.correlation) * math.sqrt(self.freedom)

    @cached_property
    def peak_margin(self) -> float:
        return self._margin_over(round(seconds / self.frame_map.ref.step) for seconds in (-1, -0.5, 0.5, 1))

    @cached_property
    def is_distinct(self) -> bool:
        """Whether it agrees so well, and at this offset alone, that the search need not look for it elsewhere."""
        return (
            self.seconds >= FINGERPRINT.min_seconds
            and self.correlation >= ALIGN.min_correlation
            and self.significance + 4 * (self.correlation - ALIGN.most) >= ALIGN.distinct_significance
            and self.peak_margin >= ALIGN.distinct_margin
        )

    @property
    def is_retimed(self) -> bool:
        """Whether it took any freedom in time: another speed, a warp or a jump."""
        time_map = self.frame_map.time_map
        return abs(self.frame_map.rate - 1) * len(self.ticks) > 1 or bool(time_map.bends or self.jumps)

    @property
    def jumps(self) -> list[int]:
        return [tick for tick, _ in self.frame_map.time_map.jumps if tick in self.ticks[1:]]

    def frozen_seconds(self, query: Signals) -> float:
        """For how long after the run the query stands still, in the cells that moved most alike."""
        if len(self._inner) < 2 or self.ticks.stop == len(query):
            return 0.0
        cells = np.argsort(self._sums[0])[-max(1, len(self._sums[0]) // 8) :]
        change = np.median(np.abs(query.change[:, cells]), axis=1)
        limit = min(np.median(change[self._inner]) / 4, VERIFY.steady_change)
        return float(np.count_nonzero(change[self.ticks.stop :] < limit) * query.step)

    def similarity(self, ticks: range) -> float:
        """The correlation of the motion there; to the extent that there is none, that of the pictures."""
        total = 0.0
        for part in self.parts:
            if (shared := min(ticks.stop, part.ticks.stop) - max(ticks.start, part.ticks.start)) > 0:
                look = max(part.appearance, part.correlation, part.plain)
                total += shared * (part.activity * part.correlation + (1 - part.activity) * look)
        return min(1.0, max(1e-3, total / len(ticks)))

    def evidence(self) -> Evidence:
        query, is_image = self.frame_map.query, self._is_one_picture()
        evidence = Evidence(
            appearance=fisher(self.appearance),
            shared_cuts=math.log1p(self._shared_cuts()),
            abrupt_end=fisher(self.abrupt_end),
            shot_share=len(self.ticks) / len(self.frame_map.shots_around(self.ticks)),
            duration=0 if is_image else math.log(len(self.ticks)),
            is_image=is_image,
            cells=math.log(query.cells[0].size / GRID**2),
            retimed=self.is_retimed and not is_image,
            warped=bool(self.frame_map.time_map.bends) and not is_image,
        )
        if is_image or len(self._inner) < 2:
            return evidence
        reach = 2 * self.frame_map.ref.reach
        frames = np.vecdot(*self._motions) / np.sqrt(np.prod([np.vecdot(m, m) for m in self._motions], axis=0) + 1e-6)
        return evidence._replace(
            motion=fisher(self.correlation),
            freedom=math.log1p(self.freedom),
            significance=math.log1p(max(self.significance, 0)),
            peak_margin=self.peak_margin,
            peak_sharpness=self._margin_over((-reach, reach)),
            spatial_support=fisher(self._without_the_best_band()),
            worst_frames=fisher(float(np.sort(frames)[len(frames) // 4])),
            activity=self.activity,
            change_ratio=sum(part.change_ratio * len(part.ticks) for part in self.parts) / len(self.ticks),
            **self._local_evidence(),
        )

    def _shared_cuts(self) -> float:
        """Another take may look alike and move alike, but it does not cut to the same picture at the same frame."""
        query, ref = self.frame_map.query, self.frame_map.ref
        ends = [part.ticks.stop for part in self.parts[:-1] if len(part.inner)]
        if not ends or self.frame_map.time_map.bends:  # a time warp can lay any cut on any other
            return 0.0
        ticks = np.concatenate([ends, self._inner])
        changes = query.change[ticks], ref.change[self.frame_map.paired[ticks]]
        at_ends, within = np.split(np.abs(changes).mean(axis=2).min(axis=0), [len(ends)])
        cuts = ticks[: len(ends)][at_ends > 2 * (np.median(within) + VERIFY.steady_change)]
        agreements = np.vecdot(query.motion[cuts], ref.motion[self.frame_map.paired[cuts]])
        return sum(map(fisher, agreements.clip(0).tolist()))

    def _is_one_picture(self) -> bool:
        """An image, or a whole query that is frozen on both sides. What changes in those is only a codec's noise."""
        query, ref = self.frame_map.query, self.frame_map.ref
        if len(query) == 1 or len(self.ticks) < ALIGN.most * len(query):
            return len(query) == 1
        sides = query.cells[self.ticks], ref.cells[self.frame_map.paired[self.ticks]]
        return all(np.ptp(side, axis=0).max() <= FINGERPRINT.still_spread for side in sides)

    def _margin_over(self, shifts: Iterable[int]) -> float:
        ref, best = self.frame_map.ref, 0.0
        for shift in shifts:
            kept = (self._paired + shift >= 0) & (self._paired + shift < len(ref))
            best = max(best, correlation(self._motions[0][kept], ref.motion[self._paired[kept] + shift]))
        return fisher(self.correlation) - fisher(best)

    def _without_the_best_band(self) -> float:
        rows = self.frame_map.query.cells.shape[1]
        band = np.ones(max(1, round(rows / 4)))
        together, possible = (s.sum() - np.convolve(s.reshape(rows, -1).sum(axis=1), band) for s in self._sums)
        return float((together / (possible + self._sums[1].sum() / 10 + 1e-6)).min())

    def _local_evidence(self) -> dict[str, float]:
        """A repeated camera move correlates although what it shows differs, so this compares what the move leaves."""
        query, ref = self.frame_map.query, self.frame_map.ref
        sides = query.cells[self._inner], ref.cells[self._paired]
        changes = np.stack([query.change[self._inner], ref.change[self._paired]], axis=1)
        departures = np.stack([self._departures(side) for side in sides], axis=1)
        local = _without_global_motion(np.concatenate([changes, departures], axis=1), *sides)
        local_change = np.sqrt(np.square(local[:, :2]).mean(axis=(0, 2))).min()
        motions = [normalised(soften(local[:, side]), FINGERPRINT.noise_floor) for side in (0, 1)]

        together, possible = cell_sums(*soften(departures).swapaxes(0, 1))
        lively = possible >= np.median(possible)
        cells = np.sort(together[lively] / (possible[lively] + 1e-6))
        own, theirs = departures.swapaxes(0, 1)
        gain = np.vdot(own, theirs) / (np.vdot(theirs, theirs) + 1e-6)
        residual = np.median(np.sqrt(np.square(own - gain * theirs).mean(axis=0)))
        return {
            "local_motion": fisher(correlation(*motions)),
            "local_change": math.log(local_change + FINGERPRINT.noise_floor),
            "mean_removed": fisher(float(together.sum() / (possible.sum() + 1e-6))),
            "local_mean_removed": fisher(correlation(soften(local[:, 2]), soften(local[:, 3]))),
            "robust_motion": fisher(_sign_agreement(*changes.swapaxes(0, 1))),
            "robust_mean_removed": fisher(_sign_agreement(own, theirs)),
            "best_cells": fisher(float(cells[len(cells) * 3 // 4])),
            "worst_cells": fisher(float(cells[len(cells) // 4])),
            "residual": math.log(residual + FINGERPRINT.noise_floor),
        }

    def _departures(self, cells: Floats) -> Floats:
        """Each frame less its own mean shade, and each cell less its mean over its sub-segment."""
        rows = cells.reshape(len(cells), -1)
        rows = rows - rows.mean(axis=1, keepdims=True)
        part = np.searchsorted([part.ticks.stop for part in self.parts], self._inner, "right")
        same_part = (part[:, None] == part).astype(np.float32)
        return np.asarray(rows - same_part @ rows / same_part.sum(axis=1, keepdims=True))


def _sign_agreement(query: Floats, ref: Floats) -> float:
    shared = np.sqrt(np.minimum(np.abs(query), np.abs(ref)))
    return float(np.copysign(shared, query * ref).sum() / (shared.sum() + 1e-6))


def _without_global_motion(signals: Floats, query: Floats, ref: Floats) -> Floats:
    """Removes from (frames, signals, cells) what a small affine move or a change of contrast would do to each frame."""
    pictures = query + ref
    pictures -= pictures.mean(axis=(1, 2), keepdims=True)
    down, across = (gradient.reshape(len(pictures), 1, -1) for gradient in gradients(pictures))
    fields = _affine_fields(pictures.shape[1:])
    basis = np.concatenate([across * fields, down * fields, pictures.reshape(len(pictures), 1, -1)], axis=1)
    gram = basis @ basis.mT + np.eye(basis.shape[1], dtype=np.float32)
    return np.asarray(signals - np.linalg.solve(gram, basis @ signals.mT).mT @ basis)


@cache
def _affine_fields(shape: tuple[int, int]) -> Floats:
    centres = cell_centres(shape) - 0.5
    return np.vstack([np.ones(len(centres)), centres.T]).astype(np.float32)
