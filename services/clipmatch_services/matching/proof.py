"""Proves a candidate: looks for a framing and lines along which the query and the video change alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from clipmatch_services.matching import verdict
from clipmatch_services.matching.alignment import ANY_RATE, SAME_RATE, Line, Proposals, sharpen
from clipmatch_services.matching.candidates import Candidate, Edge
from clipmatch_services.matching.evidence import Run, weigh
from clipmatch_services.matching.footage import Footage, Span
from clipmatch_services.matching.framing import Floats, Framing
from clipmatch_services.matching.registration import Clue, register
from clipmatch_services.matching.rules import Rules
from clipmatch_services.matching.signals import Signals, uncovered
from clipmatch_services.matching.stretch import SLACK, Proof, ShotPair, Stretch, consolidated

_MOST_MISSES = 3  # proposals in a row that come to nothing
_MOST_FRAMINGS = 3  # in one candidate
_PLAINLY_THE_SAME = 0.85  # a correlation that no other framing would improve on
_LEAST_RESEMBLANCE = 0.35  # of thumbnails under their best framing
_LEAST_PROMISE = 2.0
_CLUES = 3
_SHORTEST_SECONDS = 0.2
_REFITTING_TICKS = 40
DEBUG = None
RUNS = lambda r, c, s: s


@dataclass(frozen=True)
class _Sighting:
    framing: Framing
    line: Line
    run: Run
    proof: Proof


class Prover:
    """Compares some of a query with some of one video."""

    def __init__(self, query: Footage, video: Footage, rules: Rules) -> None:
        self._query, self._video, self._rules = query, video, rules
        self._cuts = [np.array([side.tick_at(cut) for cut in side.cuts], np.intp) for side in (query, video)]

    def prove(self, candidate: Candidate, likely: Framing, required: int) -> list[Stretch]:
        """`likely` is tried first; other framings are tried while `required` keyframes remain unexplained."""
        stretches: list[Stretch] = []
        for _ in range(_MOST_FRAMINGS):
            found = [self._stretch(candidate, sighting) for sighting in self._explain(candidate, likely)]
            stretches += found
            left = [edge for edge in candidate.edges if not any(_covers(stretch, edge) for stretch in found)]
            candidate = Candidate(candidate.content, left)
            if not any(stretch.proof == Proof.MOTION for stretch in found) or not left:
                break
            if candidate.matching_size() < required:
                break
        return consolidated(stretches)

    def _explain(self, candidate: Candidate, likely: Framing) -> list[_Sighting]:
        edges = candidate.best_edges()[::-1]
        turns = edges[0].query_view.quarter_turns
        edges = [edge for edge in edges if edge.query_view.quarter_turns == turns]
        clues = [Clue(edge.query_view.region.turned(turns), edge.region) for edge in edges[:_CLUES]]
        first = likely if likely.quarter_turns == turns else Framing(turns)
        sightings = list(self._sightings(first, SAME_RATE))
        if self._settled(sightings, edges):
            return sightings
        query = _equalised(self._query, [edge.query_time for edge in edges])
        video = _equalised(self._video, [edge.time for edge in edges])
        weights = np.array([edge.similarity**4 for edge in edges], np.float32)[:, None, None]
        framing, resemblance = self._register(query * weights, video * weights, turns, clues)
        if DEBUG is not None:
            DEBUG.append(("fit", framing, resemblance))
        if resemblance >= _LEAST_RESEMBLANCE:
            sightings += self._sightings(framing, ANY_RATE)
        for _ in range(2):
            best = max(sightings, key=_promise, default=None)
            if not best or _promise(best) < _LEAST_PROMISE or self._settled(sightings, edges):
                break
            refitted = self._refit(best, clues)
            if refitted.resembles(best.framing, 0.35) and (best.framing != first or resemblance >= _LEAST_RESEMBLANCE):
                break
            sightings += self._sightings(refitted, ANY_RATE)
        return sightings

    def _settled(self, sightings: list[_Sighting], edges: list[Edge]) -> bool:
        plain = [sighting.run.ticks for sighting in sightings if sighting.run.correlation >= _PLAINLY_THE_SAME]
        covered = sum(any(self._query.tick_at(edge.query_time) in ticks for ticks in plain) for edge in edges)
        return covered >= 0.8 * len(edges)

    def _register(self, query: Floats, video: Floats, turns: int, clues: list[Clue]) -> tuple[Framing, float]:
        aspect = 1 / self._query.aspect if turns % 2 else self._query.aspect
        return register(query, video, turns, clues, aspect / self._video.aspect)

    def _refit(self, sighting: _Sighting, clues: list[Clue]) -> Framing:
        """Frames that are paired exactly, and their motion, fix the framing far better than keyframes do."""
        span = sighting.run.ticks
        ticks = np.unique(np.linspace(span.start, span.stop - 1, _REFITTING_TICKS).astype(np.intp))
        paired = sighting.line.video_ticks(ticks).clip(0, len(self._video.track) - 1)
        query, video = (_fitting_frames(side, chosen) for side, chosen in ((self._query, ticks), (self._video, paired)))
        return self._register(query, video, sighting.framing.quarter_turns, clues)[0]

    def _sightings(self, framing: Framing, rates: NDArray[np.float64]) -> Iterator[_Sighting]:
        clear = framing.clear(self._query.clear, self._video.clear)
        cells = [uncovered(side, clear) for side in framing.shared(self._query.track, self._video.track)]
        query, video = Signals(cells[0], self._query.step), Signals(cells[1], self._video.step)
        proposals, misses = Proposals(query, video, rates), 0
        while misses < _MOST_MISSES and (proposal := proposals.best()):
            rough, ticks = proposal
            line = sharpen(rough, ticks, query, video)
            runs = weigh(line, query, video, *self._cuts)
            grown = max((run.ticks for run in runs), key=len, default=ticks)
            if len(grown) > 1.2 * len(ticks) and (better := sharpen(line, grown, query, video)) != line:
                line, runs = better, weigh(better, query, video, *self._cuts)
            proposals.exclude(ticks, rough.at(ticks.start), rough.at(ticks.stop))
            misses += 1
            for run in runs:
                if run.seconds >= _SHORTEST_SECONDS or len(run.ticks) == len(query):
                    proof = Proof.MOTION if verdict.moves_alike(run, self._rules) else Proof.NONE
                    if DEBUG is not None:
                        DEBUG.append(("run", framing, line, run, proof, self._query, self._video))
                    yield _Sighting(framing, line, run, proof)
                    if proof == Proof.MOTION:
                        proposals.exclude(run.ticks, line.at(run.ticks.start), line.at(run.ticks.stop))
                        misses = 0

    def _stretch(self, candidate: Candidate, sighting: _Sighting) -> Stretch:
        query, video, line, ticks = self._query, self._video, sighting.line, sighting.run.ticks
        own, theirs = self._cuts
        cuts = np.concatenate([own, np.rint((theirs - line.offset) / line.slope).astype(np.intp)])
        edges, least = [ticks.start], SLACK / query.step
        for cut in np.sort(cuts).tolist():
            if cut - edges[-1] >= least and ticks.stop - cut >= least:
                edges.append(cut)
        pairs = [
            ShotPair(
                Span(query.time_at(start), query.time_at(end)),
                Span(video.time_at(line.at(start)), video.time_at(max(line.at(end), line.at(start) + 1))),
                _similarity(sighting.run, range(start, end)),
            )
            for start, end in pairwise([*edges, ticks.stop])
        ]
        return RUNS(
            sighting.run,
            verdict.confidence(sighting.run),
            Stretch(
                content=candidate.content,
                pairs=pairs,
                frames=range(video.frame_at(pairs[0].video.start), video.frame_at(pairs[-1].video.end - 1e-4) + 1),
                speed=query.step / (line.slope * video.step),
                framing=sighting.framing,
                proof=sighting.proof,
                still=sighting.proof != Proof.MOTION and verdict.is_still(sighting.run),
                agreement_needed=verdict.agreement_needed(sighting.run, self._rules),
                nearby_cuts=frozenset(video.cuts.tolist()),
            ),
        )


def _covers(stretch: Stretch, edge: Edge) -> bool:
    return stretch.video.start <= edge.time < stretch.video.end


def _promise(sighting: _Sighting) -> float:
    return sighting.run.significance


def _similarity(run: Run, ticks: range) -> float:
    """The correlation of the motion; to the extent that there is none, the likeness of the pictures."""
    weights = [max(0, min(ticks.stop, p.ticks.stop) - max(ticks.start, p.ticks.start)) for p in run.pieces]
    values = [
        p.activity * p.correlation + (1 - p.activity) * max(p.likeness, p.correlation, p.plain) for p in run.pieces
    ]
    return float(np.clip(np.average(values, weights=weights), 0.01, 1))


def _equalised(side: Footage, times: Sequence[float]) -> Floats:
    """Each cell's rank in its frame, which no change of tone alters, at about unit variance."""
    frames = uncovered(side.thumbnails(times), side.clear).astype(np.uint8)
    return np.asarray(np.stack([cv2.equalizeHist(frame) for frame in frames]) / np.float32(74) - 1.7, np.float32)


def _fitting_frames(side: Footage, ticks: NDArray[np.intp]) -> Floats:
    motion = Signals(uncovered(side.track, side.clear), side.step).motion[ticks].reshape(-1, *side.track.shape[1:])
    looks = _equalised(side, (side.span.start + ticks[::4] * side.step).tolist())
    return np.concatenate([motion * side.track.shape[1], looks])
