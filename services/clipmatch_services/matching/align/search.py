"""Proves a candidate: looks for a framing under which the query and the video change alike."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from clipmatch_services.matching.align.hypotheses import PLAINLY_THE_SAME, AlignmentHypothesis, TemporalAligner
from clipmatch_services.matching.align.refine import refine_offset
from clipmatch_services.matching.align.registration import RegistrationPrior, register
from clipmatch_services.matching.align.signals import Signals, uncovered
from clipmatch_services.matching.align.temporal import ANY_RATE, SAME_RATE
from clipmatch_services.matching.assemble.nms import non_maximum_suppression
from clipmatch_services.matching.config import Settings
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.retrieve.candidates import Candidate, Edge
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.transform import Floats, SpatialTransform

_MAX_FRAMINGS = 3  # in one candidate
_SETTLING = (PLAINLY_THE_SAME, 0.8), (0.96, 0.4)  # a correlation, and the share of the keyframes that reach it
_FEW_KEYFRAMES = 3
_CLUES = 3
_MIN_RESEMBLANCE = 0.35  # of keyframes' thumbnails under their best framing
_MIN_PROMISE = 2.0  # the significance of a run that a better framing might make a match
_REFITTING_TICKS = 40


class CandidateAligner:
    """Compares some of a query with some of one video."""

    def __init__(self, query: FingerprintWindow, ref: FingerprintWindow, settings: Settings) -> None:
        self._query, self._ref, self._settings = query, ref, settings

    def prove(self, candidate: Candidate, likely: SpatialTransform | None, required: int) -> list[MatchedSegment]:
        """`likely` is tried first; other framings are tried while `required` keyframes remain unexplained."""
        segments: list[MatchedSegment] = []
        for _ in range(_MAX_FRAMINGS):
            found = [hypothesis.segment for hypothesis in self._explain(candidate, likely)]
            segments += found
            spans = [segment.ref for segment in found if segment.moves_alike]
            left = [edge for edge in candidate.edges if not any(span.holds(edge.time) for span in spans)]
            candidate = Candidate(candidate.content, left)
            if not spans or not candidate.pairs_at_least(required):
                break
        return [
            refine_offset(segment, self._query, self._ref, self._settings)
            for segment in non_maximum_suppression(segments)
        ]

    def _explain(self, candidate: Candidate, likely: SpatialTransform | None) -> list[AlignmentHypothesis]:
        def hypotheses(transform: SpatialTransform, rates: NDArray[np.float64]) -> list[AlignmentHypothesis]:
            return list(
                TemporalAligner(self._query, self._ref, candidate.content, transform, self._settings).hypotheses(rates)
            )

        edges = candidate.best_edges
        votes = np.bincount([edge.query_view.quarter_turns for edge in edges], [edge.similarity**4 for edge in edges])
        turns = int(votes.argmax())
        edges = [edge for edge in edges if edge.query_view.quarter_turns == turns]
        priors = [RegistrationPrior(edge.query_view.region.turned(turns), edge.region) for edge in edges[:_CLUES]]
        first = likely if likely and likely.quarter_turns == turns else SpatialTransform(turns)
        faint = edges[0].similarity < self._settings.faint_similarity
        rates = SAME_RATE if faint else ANY_RATE
        found = [] if faint and first is not likely else hypotheses(first, SAME_RATE)
        for mirrored in () if faint else (False, True):
            implied = priors[0].transform(turns, mirrored)
            if implied.is_usable and not implied.resembles(first, 0.6) and not _settled(found, edges):
                found += hypotheses(implied, SAME_RATE)
        if _settled(found, edges):
            return found
        transform, resemblance = self._fit_to_keyframes(edges, turns, priors)
        tried = [transform] if resemblance >= _MIN_RESEMBLANCE or not faint else []
        found += hypotheses(transform, rates) if tried else []
        for _ in range(2):
            best = max(found, key=lambda hypothesis: hypothesis.run.significance, default=None)
            if not best or best.run.significance < _MIN_PROMISE or _settled(found, edges):
                break
            transform = self._fit_to_frames(best, priors)
            if any(transform.resembles(other, 0.35) for other in tried):
                break
            tried.append(transform)
            found += hypotheses(transform, ANY_RATE)
        return found

    def _fit_to_keyframes(
        self, edges: list[Edge], turns: int, priors: list[RegistrationPrior]
    ) -> tuple[SpatialTransform, float]:
        weights = np.array([edge.similarity**4 for edge in edges], np.float32)[:, None, None]
        query = _equalised(self._query, [edge.query_time for edge in edges]) * weights

        def fit(times: list[float]) -> tuple[SpatialTransform, float]:
            return register(query, _equalised(self._ref, times) * weights, turns, priors, self._aspects(turns))

        best = fit([edge.time for edge in edges])
        if len(edges) <= _FEW_KEYFRAMES and edges[0].similarity >= self._settings.faint_similarity:
            # Two keyframes of one shot may be a second apart, which among so few does not average out.
            for transform in (priors[0].transform(turns, best[0].mirrored), best[0]):
                if transform.is_usable:
                    best = max(best, fit(self._likest_times(edges, transform)), key=lambda fitted: fitted[1])
        return best

    def _likest_times(self, edges: list[Edge], transform: SpatialTransform) -> list[float]:
        """For each edge, the moment near its keyframe at which the video looks most like the query's."""
        times = []
        for edge in edges:
            near = edge.time + np.arange(-1, 1.01, 0.08)
            cells = transform.shared(self._query.thumbnails([edge.query_time]), self._ref.thumbnails(near.tolist()))
            query, ref = (Signals(side, self._ref.step).look for side in cells)
            times.append(float(near[(ref @ query[0]).argmax()]))
        return times

    def _fit_to_frames(self, hypothesis: AlignmentHypothesis, priors: list[RegistrationPrior]) -> SpatialTransform:
        """Frames that are paired exactly, and their motion, fix the framing far better than keyframes do."""
        span, turns = hypothesis.run.ticks, hypothesis.transform.quarter_turns
        ticks = np.unique(np.linspace(span.start, span.stop - 1, _REFITTING_TICKS).astype(np.intp))
        paired = hypothesis.line.ref_ticks(ticks).clip(0, len(self._ref.track) - 1)
        query, ref = _motion_and_looks(self._query, ticks), _motion_and_looks(self._ref, paired)
        return register(query, ref, turns, priors, self._aspects(turns))[0]

    def _aspects(self, turns: int) -> float:
        return (1 / self._query.aspect if turns % 2 else self._query.aspect) / self._ref.aspect


def _settled(hypotheses: list[AlignmentHypothesis], edges: list[Edge]) -> bool:
    """Whether so much is so plainly explained that no other framing or speed needs trying."""
    for correlation, share in _SETTLING:
        verified = (hypothesis for hypothesis in hypotheses if hypothesis.segment.moves_alike)
        spans = [hypothesis.segment.query for hypothesis in verified if hypothesis.run.correlation >= correlation]
        if sum(any(span.holds(edge.query_time) for span in spans) for edge in edges) >= share * len(edges):
            return True
    return False


def _equalised(side: FingerprintWindow, times: Sequence[float]) -> Floats:
    """Each cell's rank in its frame, which no change of tone alters, at about unit variance."""
    frames = uncovered(side.thumbnails(times), side.clear).astype(np.uint8)
    return np.asarray(np.stack([cv2.equalizeHist(frame) for frame in frames]) / np.float32(74) - 1.7, np.float32)


def _motion_and_looks(side: FingerprintWindow, ticks: NDArray[np.intp]) -> Floats:
    first, stop = max(0, ticks[0] - 5), ticks[-1] + 6
    motion = Signals(uncovered(side.track[first:stop], side.clear), side.step).motion[ticks - first]
    looks = _equalised(side, (side.span.start + ticks[::4] * side.step).tolist())
    return np.concatenate([motion.reshape(-1, *looks.shape[1:]) * looks.shape[1], looks])
