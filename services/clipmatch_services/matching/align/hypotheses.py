"""Follows the lines along which a query and a video agree under one framing."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from clipmatch_services.matching.align.runs import AlignedRun, weigh
from clipmatch_services.matching.align.signals import Signals, on_one_grid
from clipmatch_services.matching.align.subsegments import FrameMap
from clipmatch_services.matching.align.temporal import Proposals, TimeMap, sharpen
from clipmatch_services.matching.config import Settings
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.reference import Content
from clipmatch_services.matching.segment import SLACK, MatchedSegment, Proof, ShotPair
from clipmatch_services.matching.spans import Span
from clipmatch_services.matching.transform import SpatialTransform
from clipmatch_services.matching.verify import rules as verdict

PLAINLY_THE_SAME = 0.85  # a correlation that no other framing or offset would improve on

_MAX_MISSES = 2  # proposals in a row that come to nothing
_MAX_LINES = 8  # from one proposal
_SHORTEST_SECONDS = 0.2


@dataclass(frozen=True)
class AlignmentHypothesis:
    transform: SpatialTransform
    line: TimeMap
    run: AlignedRun
    segment: MatchedSegment


class TemporalAligner:
    """A query laid over a video."""

    def __init__(
        self,
        query: FingerprintWindow,
        ref: FingerprintWindow,
        content: Content,
        transform: SpatialTransform,
        settings: Settings,
    ) -> None:
        self._query, self._ref, self._content, self._transform, self._settings = (
            query,
            ref,
            content,
            transform,
            settings,
        )
        clear = transform.clear(query.clear, ref.clear)
        own, theirs = on_one_grid(transform, query.track, ref.track, clear)
        self._signals = Signals(own, query.step), Signals(theirs, ref.step)
        self._slowed = [replace(side, pace=0.5) for side in self._signals]
        self._cuts = [np.array([side.tick_at(cut) for cut in side.cuts], np.intp) for side in (query, ref)]

    def hypotheses(self, rates: NDArray[np.float64]) -> Iterator[AlignmentHypothesis]:
        """Takes the best line, rules it out, and repeats."""
        proposals, misses = Proposals(*self._signals, rates), 0
        explained = np.zeros(len(self._query.track), bool)
        while misses < _MAX_MISSES and (proposal := proposals.best()):
            rough, ticks = proposal
            found = self.follow(rough, ticks)
            yield from found
            verified = [hypothesis for hypothesis in found if hypothesis.segment.moves_alike]
            if not verified and explained[ticks].mean() > 0.7:
                proposals.exclude(ticks, rough, math.inf)  # its best other place is no match, so it has none
                continue
            proposals.exclude(ticks, rough, 1 / self._ref.step)
            misses = 0 if verified else misses + 1
            for run, line in ((hypothesis.run, hypothesis.line) for hypothesis in verified):
                if run.correlation >= PLAINLY_THE_SAME or run.lead >= 3 * self._settings.least_lead:
                    explained[run.ticks] = True
                    # Another airing cannot begin before this one is over.
                    proposals.exclude(run.ticks, line, 0.8 * len(run.ticks) * line.slope)

    def adjoining(self, known: Sequence[MatchedSegment], gaps: Sequence[Span]) -> Iterator[MatchedSegment]:
        """Shots in the query's gaps that the video shows right before or after known footage.

        Their place is their proof, so this finds shots too brief or too still to be found alone.
        """
        query, ref = self._signals
        slope = query.step / ref.step / known[0].speed
        breaks = np.union1d(self._cuts[0], query.jumps)
        shots: list[range] = []
        for start, stop in ([self._query.tick_at(time) for time in gap] for gap in gaps):
            edges = [start, *breaks[(breaks > start) & (breaks < stop)].tolist(), stop]
            shots += (range(*pair) for pair in pairwise(edges) if pair[1] > pair[0])
        starts, ends = ({self._ref.tick_at(one.ref[edge]) for one in known} for edge in (0, 1))
        openings = [(tick, True) for tick in ends - starts] + [(tick, False) for tick in starts - ends]
        while openings and shots:
            tick, after = openings.pop()
            lines = [TimeMap(tick - slope * (shot.start if after else shot.stop), slope) for shot in shots]
            appearance, shot, line = max(
                zip(map(self._appearance, lines, shots), shots, lines, strict=True), key=_first
            )
            if appearance < 0.9 * max(segment.similarity for segment in known):
                continue
            frame_map = FrameMap(line, query, ref)
            for run in weigh(frame_map.pieces(*self._cuts), frame_map):
                if (shot[0] if after else shot[-1]) in run.ticks and verdict.fits_its_place(run):
                    yield self._segment(line, run, Proof.PLACE)
                    shots = [other for other in shots if other[len(other) // 2] not in run.ticks]
                    openings.append((round(line.at(run.ticks.stop if after else run.ticks.start)), after))

    def _appearance(self, line: TimeMap, ticks: range) -> float:
        query, ref = self._signals
        paired = line.ref_ticks(np.asarray(ticks)).clip(0, len(ref) - 1)
        return float(np.vdot(query.look[ticks], ref.look[paired])) / len(ticks)

    def follow(self, rough: TimeMap, ticks: range) -> list[AlignmentHypothesis]:
        """The runs on the best line near a rough one, and on lines beside it where an edit trimmed a few frames."""
        hypotheses: list[AlignmentHypothesis] = []
        leads = [(rough, ticks)]
        tried: list[TimeMap] = []
        signals = self._signals_at(rough.slope * self._ref.step / self._query.step)
        while leads and len(tried) < _MAX_LINES:
            line = sharpen(*leads.pop(), *signals)
            if line in tried:
                continue
            tried.append(line)
            frame_map = FrameMap(line, *signals)
            pieces = frame_map.pieces(*self._cuts)
            runs = weigh(pieces, frame_map)
            leads += (
                (line._replace(offset=line.offset + p.slip), p.ticks) for p in pieces if p.slip and p.correlation > 0.5
            )
            longest = max((run.ticks for run in runs), key=len, default=ticks)
            if (
                len(tried) == 1
                and any(run.correlation > 0.35 for run in runs)
                and not 0.8 < len(longest) / len(ticks) < 1.2
            ):
                leads.append((line, longest))
            for run in runs:
                if run.seconds >= _SHORTEST_SECONDS or len(run.ticks) == len(self._query.track):
                    proof = Proof.MOTION if verdict.moves_alike(run, self._settings) else Proof.NONE
                    hypotheses.append(AlignmentHypothesis(self._transform, line, run, self._segment(line, run, proof)))
        return hypotheses

    def _signals_at(self, rate: float) -> tuple[Signals, Signals]:
        if 0.7 < rate < 1.4:
            return self._signals
        return (self._slowed[0], self._signals[1]) if rate < 1 else (self._signals[0], self._slowed[1])

    def _segment(self, line: TimeMap, run: AlignedRun, proof: Proof) -> MatchedSegment:
        query, ref = self._query, self._ref
        own, theirs = self._cuts
        cuts = np.concatenate([own, np.rint((theirs - line.offset) / line.slope).astype(np.intp)])
        edges, least = [run.ticks.start], SLACK / query.step
        for cut in np.sort(cuts).tolist():
            if cut - edges[-1] >= least and run.ticks.stop - cut >= least:
                edges.append(cut)
        pairs = [
            ShotPair(
                Span(query.time_at(start), query.time_at(end)),
                Span(ref.time_at(line.at(start)), ref.time_at(max(line.at(end), line.at(start) + 1))),
                run.similarity(range(start, end)),
            )
            for start, end in pairwise([*edges, run.ticks.stop])
        ]
        return MatchedSegment(
            content=self._content,
            pairs=pairs,
            frames=ref.frames_in(Span(pairs[0].ref.start, pairs[-1].ref.end)),
            shot=ref.shot_at(pairs[0].ref.middle) if len(pairs) == 1 else None,
            speed=query.step / (line.slope * ref.step),
            transform=self._transform,
            proof=proof,
            still=proof != Proof.MOTION and verdict.is_still(run),
            agreement_needed=verdict.agreement_needed(run, self._settings),
            nearby_cuts=frozenset(ref.cuts.tolist()),
        )


def _first(choice: tuple[float, range, TimeMap]) -> float:
    return choice[0]
