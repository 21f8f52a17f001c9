"""Proves a candidate: looks for a framing under which the query and the video change alike."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from clipmatch_services.matching.alignment import ANY_RATE, SAME_RATE
from clipmatch_services.matching.candidates import Candidate, Edge
from clipmatch_services.matching.consolidation import consolidated
from clipmatch_services.matching.footage import Footage
from clipmatch_services.matching.framing import Floats, Framing
from clipmatch_services.matching.placement import reconsidered
from clipmatch_services.matching.registration import Clue, register
from clipmatch_services.matching.rules import Rules
from clipmatch_services.matching.sightings import PLAINLY_THE_SAME, Overlay, Sighting
from clipmatch_services.matching.signals import Signals, uncovered
from clipmatch_services.matching.stretch import Stretch

_MOST_FRAMINGS = 3  # in one candidate
_SETTLING = (PLAINLY_THE_SAME, 0.8), (0.96, 0.4)  # a correlation, and the share of the keyframes that reach it
_FEW_KEYFRAMES = 3
_CLUES = 3
_LEAST_RESEMBLANCE = 0.35  # of keyframes' thumbnails under their best framing
_LEAST_PROMISE = 2.0  # the significance of a run that a better framing might make a match
_REFITTING_TICKS = 40


class Prover:
    """Compares some of a query with some of one video."""

    def __init__(self, query: Footage, video: Footage, rules: Rules) -> None:
        self._query, self._video, self._rules = query, video, rules

    def prove(self, candidate: Candidate, likely: Framing | None, required: int) -> list[Stretch]:
        """`likely` is tried first; other framings are tried while `required` keyframes remain unexplained."""
        stretches: list[Stretch] = []
        for _ in range(_MOST_FRAMINGS):
            found = [sighting.stretch for sighting in self._explain(candidate, likely)]
            stretches += found
            spans = [stretch.video for stretch in found if stretch.moves_alike]
            left = [edge for edge in candidate.edges if not any(span.holds(edge.time) for span in spans)]
            candidate = Candidate(candidate.content, left)
            if not spans or not candidate.pairs_at_least(required):
                break
        return [reconsidered(stretch, self._query, self._video, self._rules) for stretch in consolidated(stretches)]

    def _explain(self, candidate: Candidate, likely: Framing | None) -> list[Sighting]:
        def sightings(framing: Framing, rates: NDArray[np.float64]) -> list[Sighting]:
            return list(Overlay(self._query, self._video, candidate.content, framing, self._rules).sightings(rates))

        edges = candidate.best_edges
        votes = np.bincount([edge.query_view.quarter_turns for edge in edges], [edge.similarity**4 for edge in edges])
        turns = int(votes.argmax())
        edges = [edge for edge in edges if edge.query_view.quarter_turns == turns]
        clues = [Clue(edge.query_view.region.turned(turns), edge.region) for edge in edges[:_CLUES]]
        first = likely if likely and likely.quarter_turns == turns else Framing(turns)
        faint = edges[0].similarity < self._rules.faint_similarity
        rates = SAME_RATE if faint else ANY_RATE
        found = [] if faint and first is not likely else sightings(first, SAME_RATE)
        for mirrored in () if faint else (False, True):
            implied = clues[0].framing(turns, mirrored)
            if implied.is_usable and not implied.resembles(first, 0.6) and not _settled(found, edges):
                found += sightings(implied, SAME_RATE)
        if _settled(found, edges):
            return found
        framing, resemblance = self._fit_to_keyframes(edges, turns, clues)
        tried = [framing] if resemblance >= _LEAST_RESEMBLANCE or not faint else []
        found += sightings(framing, rates) if tried else []
        for _ in range(2):
            best = max(found, key=lambda sighting: sighting.run.significance, default=None)
            if not best or best.run.significance < _LEAST_PROMISE or _settled(found, edges):
                break
            framing = self._fit_to_frames(best, clues)
            if any(framing.resembles(other, 0.35) for other in tried):
                break
            tried.append(framing)
            found += sightings(framing, ANY_RATE)
        return found

    def _fit_to_keyframes(self, edges: list[Edge], turns: int, clues: list[Clue]) -> tuple[Framing, float]:
        weights = np.array([edge.similarity**4 for edge in edges], np.float32)[:, None, None]
        query = _equalised(self._query, [edge.query_time for edge in edges]) * weights

        def fit(times: list[float]) -> tuple[Framing, float]:
            return register(query, _equalised(self._video, times) * weights, turns, clues, self._aspects(turns))

        best = fit([edge.time for edge in edges])
        if len(edges) <= _FEW_KEYFRAMES and edges[0].similarity >= self._rules.faint_similarity:
            # Two keyframes of one shot may be a second apart, which among so few does not average out.
            for framing in (clues[0].framing(turns, best[0].mirrored), best[0]):
                if framing.is_usable:
                    best = max(best, fit(self._likest_times(edges, framing)), key=lambda fitted: fitted[1])
        return best

    def _likest_times(self, edges: list[Edge], framing: Framing) -> list[float]:
        """For each edge, the moment near its keyframe at which the video looks most like the query's."""
        times = []
        for edge in edges:
            near = edge.time + np.arange(-1, 1.01, 0.08)
            cells = framing.shared(self._query.thumbnails([edge.query_time]), self._video.thumbnails(near.tolist()))
            query, video = (Signals(side, self._video.step).look for side in cells)
            times.append(float(near[(video @ query[0]).argmax()]))
        return times

    def _fit_to_frames(self, sighting: Sighting, clues: list[Clue]) -> Framing:
        """Frames that are paired exactly, and their motion, fix the framing far better than keyframes do."""
        span, turns = sighting.run.ticks, sighting.framing.quarter_turns
        ticks = np.unique(np.linspace(span.start, span.stop - 1, _REFITTING_TICKS).astype(np.intp))
        paired = sighting.line.video_ticks(ticks).clip(0, len(self._video.track) - 1)
        query, video = _motion_and_looks(self._query, ticks), _motion_and_looks(self._video, paired)
        return register(query, video, turns, clues, self._aspects(turns))[0]

    def _aspects(self, turns: int) -> float:
        return (1 / self._query.aspect if turns % 2 else self._query.aspect) / self._video.aspect


def _settled(sightings: list[Sighting], edges: list[Edge]) -> bool:
    """Whether so much is so plainly explained that no other framing or speed needs trying."""
    for correlation, share in _SETTLING:
        proven = (sighting for sighting in sightings if sighting.stretch.moves_alike)
        spans = [sighting.stretch.query for sighting in proven if sighting.run.correlation >= correlation]
        if sum(any(span.holds(edge.query_time) for span in spans) for edge in edges) >= share * len(edges):
            return True
    return False


def _equalised(side: Footage, times: Sequence[float]) -> Floats:
    """Each cell's rank in its frame, which no change of tone alters, at about unit variance."""
    frames = uncovered(side.thumbnails(times), side.clear).astype(np.uint8)
    return np.asarray(np.stack([cv2.equalizeHist(frame) for frame in frames]) / np.float32(74) - 1.7, np.float32)


def _motion_and_looks(side: Footage, ticks: NDArray[np.intp]) -> Floats:
    first, stop = max(0, ticks[0] - 5), ticks[-1] + 6
    motion = Signals(uncovered(side.track[first:stop], side.clear), side.step).motion[ticks - first]
    looks = _equalised(side, (side.span.start + ticks[::4] * side.step).tolist())
    return np.concatenate([motion.reshape(-1, *looks.shape[1:]) * looks.shape[1], looks])
