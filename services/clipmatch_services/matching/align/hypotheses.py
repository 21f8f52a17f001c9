"""Follows the time maps along which a query and a reference agree under one spatial transform."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from clipmatch_services.common.tracks import MAX_KEYFRAME_GAP_SECONDS
from clipmatch_services.matching.align.jumps import best_jumping_line
from clipmatch_services.matching.align.offset import best_shift
from clipmatch_services.matching.align.runs import AlignedRun
from clipmatch_services.matching.align.signals import Ticks, registered, sampled
from clipmatch_services.matching.align.subsegments import FrameMap, SubSegment, agreeing_rows, alike_around
from clipmatch_services.matching.align.temporal import ANY_RATE, SAME_RATE, LineProposals, TimeMap, best_warp, sharpen
from clipmatch_services.matching.config import ALIGN, FINGERPRINT
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.model import Model
from clipmatch_services.matching.spans import Span
from clipmatch_services.matching.transform import Doubles, SpatialTransform


@dataclass(frozen=True)
class AlignmentHypothesis:
    aligner: "TemporalAligner"
    run: AlignedRun

    @cached_property
    def query(self) -> Span:
        side = self.aligner.query
        return Span(*(side.span.start + tick * side.step for tick in (self.run.ticks.start, self.run.ticks.stop)))

    @cached_property
    def ref(self) -> Span:
        """Roughly, and on the reference's own clock even if it was aligned backwards."""
        side, time_map = self.aligner.ref, self.run.frame_map.time_map
        first, last = (time_map.at(tick) * side.step for tick in (self.run.ticks.start, self.run.ticks.stop))
        if self.aligner.backwards:
            return Span(side.span.end - last, side.span.end - first)
        return Span(side.span.start + first, side.span.start + last)

    def paired(self, ticks: Ticks) -> tuple[Ticks, Ticks]:
        """Some ticks of the query, and the reference's ticks that they lie on."""
        return ticks, self.run.frame_map.time_map.ref_ticks(ticks).clip(0, len(self.aligner.ref.track) - 1)

    @cached_property
    def merit(self) -> tuple[bool, bool, float]:
        """Motion that agrees beyond chance comes first. Each freedom, in time or in space, must pay for itself."""
        run = self.run
        freedoms = run.is_retimed + bool(run.frame_map.time_map.bends) + bool(self.aligner.transform.drift)
        fit = run.seconds * run.similarity(run.ticks) ** 4 * ALIGN.retime_penalty**freedoms
        return run.is_distinct, run.significance >= ALIGN.distinct_significance, fit


def best_of(hypotheses: Iterable[AlignmentHypothesis]) -> list[AlignmentHypothesis]:
    """Where several lay the same part of the query on the same part of the reference, the one that fits best."""
    kept: list[AlignmentHypothesis] = []
    for one in sorted(hypotheses, key=lambda hypothesis: hypothesis.merit, reverse=True):
        rivals = [other for other in kept if other.query.shares(one.query) and other.ref.shares(one.ref)]
        left = one.query.duration - sum(rival.query.overlap(one.query) for rival in rivals)
        if not rivals or (one.run.is_distinct and left >= 1):
            kept.append(one)
    return kept


def at_speeds_shown(hypotheses: list[AlignmentHypothesis]) -> list[AlignmentHypothesis]:
    """Drops the runs at another speed, unless motion clearly supports one of them. Any speed fits a quiet shot."""
    is_shown = any(one.run.is_retimed and one.run.significance >= ALIGN.min_significance for one in hypotheses)
    return [one for one in hypotheses if is_shown or not one.run.is_retimed]


class TemporalAligner:
    """A query laid over a reference. With `backwards`, `ref` has been reversed."""

    def __init__(
        self,
        query: FingerprintWindow,
        ref: FingerprintWindow,
        transform: SpatialTransform,
        boundaries: Model,
        backwards: bool = False,
    ) -> None:
        self.query, self.ref, self.transform, self.backwards = query, ref, transform, backwards
        self._boundaries = boundaries
        self._signals = registered(transform, query, ref)
        self._cuts = query.cut_ticks, ref.cut_ticks

    def under(self, transform: SpatialTransform) -> "TemporalAligner":
        return TemporalAligner(self.query, self.ref, transform, self._boundaries, self.backwards)

    def frozen_after(self, run: AlignedRun) -> float:
        return run.frozen_seconds(self._signals[0])

    def resemblance(self) -> float:
        """The correlation of the two frames that look most alike."""
        query, ref = self._signals
        return float((query.appearance[sampled(np.arange(len(query)))] @ ref.appearance.T).max())

    def along_lines(self, rates: Doubles) -> Iterator[AlignmentHypothesis]:
        """Takes the best line, rules it out, and repeats."""
        proposals, misses = LineProposals(*self._signals, rates), 1
        explained = np.zeros(len(self.query.track), bool)
        while misses < ALIGN.max_tries and (proposal := proposals.best()):
            rough, ticks = proposal
            found = self.follow(rough, ticks)
            yield from found
            distinct = [hypothesis.run for hypothesis in found if hypothesis.run.is_distinct]
            if not distinct and explained[ticks].mean() > ALIGN.most:
                proposals.exclude(ticks, rough, math.inf)  # its best other place is no match, so it has none
                continue
            proposals.exclude(ticks, rough, 1 / self.ref.step)
            misses = 1 if distinct else misses + 1
            for run in distinct:
                if run.correlation >= ALIGN.high_correlation or run.peak_margin >= 3 * ALIGN.distinct_margin:
                    explained[run.ticks] = True
                    line = run.frame_map.time_map  # another airing cannot begin before this one is nearly over
                    proposals.exclude(run.ticks, line, ALIGN.most * len(run.ticks) * line.slope)

    def along_a_robust_line(self) -> list[AlignmentHypothesis]:
        """For motion that noise or a moving overlay drowns: it is measured over longer, and every cell counts alike."""
        signals = [replace(side, pace=1 / ALIGN.max_rate, robust=True) for side in self._signals]
        for rates in (ANY_RATE, SAME_RATE):
            if not (proposal := LineProposals(signals[0], signals[1], rates).best()):
                break
            frame_map = self._frame_map(sharpen(*proposal, *signals) if len(rates) > 1 else proposal[0])
            parts = frame_map.subsegments()
            if found := at_speeds_shown(self._hypotheses(frame_map, parts, alike_around(parts, proposal[1]))):
                return found
        return []

    def throughout(self, line: TimeMap, ticks: range | None = None) -> list[AlignmentHypothesis]:
        """The run that goes on from these ticks, or from the likest, for as long as the two sides look at all alike."""
        frame_map = self._frame_map(line)
        parts = frame_map.subsegments()
        best = max(parts, key=lambda part: part.appearance, default=None)
        return self._hypotheses(frame_map, parts, alike_around(parts, ticks or best.ticks)) if best else []

    def along_a_warp(self) -> list[AlignmentHypothesis]:
        """For a speed that changes, or lies beyond those of the lines. A straight line through it is tried too."""
        if not (proposal := best_warp(*self._signals)):
            return []
        warp, ticks = proposal
        return self._runs(self._frame_map(warp))[0] + self.follow(warp._replace(bends=()), ticks)

    def across_dropped_stretches(self) -> list[AlignmentHypothesis]:
        """For a query that leaves stretches out. Pieces that are too brief to prove alone are measured as one run."""
        line = best_jumping_line(*self._signals)
        return [one for one in self._runs(self._frame_map(line))[0] if one.run.jumps] if line else []

    def follow(self, rough: TimeMap, ticks: range) -> list[AlignmentHypothesis]:
        """The runs on the best line near a rough one, and on lines beside it where an edit trimmed a few frames."""
        found: list[AlignmentHypothesis] = []
        leads, tried = [(rough, ticks)], set[TimeMap]()
        while leads and len(tried) < ALIGN.max_tries**2:
            line = sharpen(*leads.pop(), *self._signals)
            if line in tried:
                continue
            tried.add(line)
            hypotheses, slipped = self._runs(self._frame_map(line))
            found += hypotheses
            leads += slipped
            promising = [each.run.ticks for each in hypotheses if each.run.correlation > ALIGN.min_correlation]
            longest = max(promising, key=len, default=ticks)
            if len(tried) == 1 and not ALIGN.most < len(longest) / len(ticks) < 1 / ALIGN.most:
                leads.append((line, longest))
        return found

    def slid(self, hypothesis: AlignmentHypothesis) -> AlignmentHypothesis:
        """A quiet or steadily moving run, at the offset where it fits best within its shot."""
        run = hypothesis.run
        time_map = run.frame_map.time_map
        if (
            time_map.bends
            or time_map.jumps
            or not (shift := self.best_shift(time_map, run.ticks, MAX_KEYFRAME_GAP_SECONDS))
        ):
            return hypothesis
        frame_map = self._frame_map(time_map.shifted(shift))
        parts = [frame_map.subsegment(part.ticks) for part in run.parts]
        return AlignmentHypothesis(self, AlignedRun(frame_map, parts, run.abrupt_end))

    def best_shift(self, time_map: TimeMap, ticks: range, seconds: float, within: float | None = None) -> int:
        """The ticks by which to shift a time map, staying in the reference's shot that is on show at `within`."""
        first, last = (time_map.at(tick) for tick in (ticks.start, ticks.stop))
        middle = self.ref.span.start + (first + last) / 2 * self.ref.step
        start, end = map(self.ref.tick_at, self.ref.shot_around(middle if within is None else within))
        reach = seconds / self.ref.step
        if end - start < last - first - 2:  # it spans a cut, which holds it in place
            return 0
        earliest, latest = sorted(round(min(max(shift, -reach), reach)) for shift in (start - first, end - last))
        times = self.query.frame_times
        frames = np.rint((times - self.query.span.start) / self.query.step).astype(np.intp)
        frames = frames[(frames > ticks.start) & (frames < ticks.stop - 1)]
        return best_shift(*self._signals, frames, time_map.ref_ticks(frames), range(earliest, latest + 1))

    def adjoining(self, known: Sequence[Span], gaps: Sequence[Span], speed: float) -> Iterator[AlignmentHypothesis]:
        """Shots in the query's gaps that the reference shows right before or after its known spans.

        This finds shots that are too brief or too still to be proposed alone.
        """
        query, ref = self._signals
        slope = query.step / ref.step / speed
        breaks = np.union1d(self._cuts[0], query.jumps)
        shots: list[range] = []
        for start, stop in ([self.query.tick_at(time) for time in gap] for gap in gaps):
            edges = [start, *breaks[(breaks > start) & (breaks < stop)].tolist(), stop]
            shots += (range(*pair) for pair in pairwise(edges) if pair[1] > pair[0])
        starts, ends = ({self.ref.tick_at(span[edge]) for span in known} for edge in (0, 1))
        openings = [(tick, True) for tick in ends - starts] + [(tick, False) for tick in starts - ends]
        while openings and shots:
            tick, after = openings.pop()
            lines = [TimeMap(tick - slope * (shot.start if after else shot.stop), slope) for shot in shots]
            appearances = list(map(self._appearance, lines, shots))
            best = int(np.argmax(appearances))
            line, shot = lines[best], shots[best]
            if appearances[best] < ALIGN.min_correlation:
                continue
            for hypothesis in self._runs(self._frame_map(line))[0]:
                ticks = hypothesis.run.ticks
                if (shot[0] if after else shot[-1]) in ticks:
                    yield hypothesis
                    shots = [other for other in shots if other[len(other) // 2] not in ticks and other != shot]
                    openings.append((round(line.at(ticks.stop if after else ticks.start)), after))

    def _appearance(self, line: TimeMap, ticks: range) -> float:
        query, ref = self._signals
        paired = line.ref_ticks(np.asarray(ticks)).clip(0, len(ref) - 1)
        return float(np.vdot(query.appearance[ticks], ref.appearance[paired])) / len(ticks)

    def _frame_map(self, time_map: TimeMap) -> FrameMap:
        return FrameMap(time_map, *self._signals, self._cuts)

    def _hypotheses(
        self, frame_map: FrameMap, parts: list[SubSegment], rows: Iterable[slice]
    ) -> list[AlignmentHypothesis]:
        found, shortest = [], min(len(self.query.track), FINGERPRINT.min_seconds // self.query.step)
        for row in rows:
            if parts[row.stop - 1].ticks.stop - parts[row.start].ticks.start >= shortest:
                beside = parts[max(row.start - 1, 0) : row.start] + parts[row.stop : row.stop + 1]
                abrupt_end = max([0.0, *(part.appearance for part in beside)])
                found.append(AlignmentHypothesis(self, AlignedRun(frame_map, parts[row], abrupt_end)))
        return found

    def _runs(self, frame_map: FrameMap) -> tuple[list[AlignmentHypothesis], list[tuple[TimeMap, range]]]:
        """The runs along a time map, and the lines on which some of its sub-segments would agree better."""
        parts, line = frame_map.subsegments(), frame_map.time_map
        found = self._hypotheses(frame_map, parts, agreeing_rows(parts, self._boundaries))
        return found, [(line.shifted(part.residual_offset), part.ticks) for part in parts if part.residual_offset]
