"""Aligns a candidate: searches for spatial transforms and time maps under which the two sides change alike."""

from collections import defaultdict
from collections.abc import Sequence
from enum import Enum

import cv2
import numpy as np

from clipmatch_services.common.tracks import GRID
from clipmatch_services.matching.align.gauss_newton import refined
from clipmatch_services.matching.align.hypotheses import AlignmentHypothesis, TemporalAligner, at_speeds_shown
from clipmatch_services.matching.align.registration import Registration, RegistrationPrior, register
from clipmatch_services.matching.align.segments import segments_of
from clipmatch_services.matching.align.signals import Signals, Ticks, sampled, uncovered
from clipmatch_services.matching.align.temporal import ANY_RATE, SAME_RATE
from clipmatch_services.matching.config import ALIGN, RetrieveSettings
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.model import Model
from clipmatch_services.matching.retrieve.candidates import Candidate, Edge
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.transform import Doubles, Floats, Sampler, SpatialTransform


class Effort(Enum):
    QUICK = "only the likely transform, at the query's own speed"
    USUAL = "any fixed transform, from half to double speed"


def align(
    query: FingerprintWindow,
    ref: FingerprintWindow,
    candidate: Candidate,
    likely: SpatialTransform | None,
    boundaries: Model,
    effort: Effort,
) -> list[MatchedSegment]:
    """`likely` is the transform to try first."""
    hypotheses: list[AlignmentHypothesis] = []
    left = candidate
    for _ in range(ALIGN.max_tries):  # one candidate may hold several copies, each under a transform of its own
        search = TransformSearch(query, ref, left.best_edges, boundaries)
        search.run(likely, effort)
        hypotheses += search.found
        distinct = [hypothesis for hypothesis in search.found if hypothesis.run.is_distinct]
        before, left = left, left.without([one.ref for one in distinct], [one.query for one in distinct])
        if len(left.edges) == len(before.edges) or not left.passes_mm():
            break
    return segments_of(at_speeds_shown(hypotheses), candidate, ref)


class TransformSearch:
    """Tries the cheapest explanation first, and stops as soon as the candidate's edges are plainly explained."""

    def __init__(self, query: FingerprintWindow, ref: FingerprintWindow, edges: list[Edge], boundaries: Model) -> None:
        self._query, self._ref, self._boundaries = query, ref, boundaries
        votes: defaultdict[SpatialTransform, float] = defaultdict(float)
        for edge in edges:
            votes[edge.query_view.rectification] += edge.similarity**16  # nearly the best edge alone
        self._rectification = max(votes, key=votes.__getitem__)
        self._best_edges = edges
        self._edges = [edge for edge in edges if edge.query_view.rectification == self._rectification]
        self._priors = [
            RegistrationPrior(e.query_view.rectified_region, e.region) for e in self._edges[: ALIGN.max_tries]
        ]
        self._aspects = self._edges[0].query_view.rectified_aspect(query.aspect) / ref.aspect
        self._aligners: dict[SpatialTransform, TemporalAligner] = {}
        self._tried: list[SpatialTransform] = []
        self.found: list[AlignmentHypothesis] = []

    def run(self, likely: SpatialTransform | None, effort: Effort) -> None:
        is_weak = self._edges[0].similarity < RetrieveSettings.chance_similarity
        first = self._rectification
        if likely and likely.quarter_turns == first.quarter_turns:
            first = likely
        if first is likely or not is_weak:
            self._try(self._aligner(first), SAME_RATE)
        if effort is Effort.QUICK:
            return
        for mirrored in () if is_weak else (False, True):
            implied = self._unrectified(self._priors[0].matrix(mirrored))
            if implied.is_usable and not implied.resembles(first) and not self._is_settled():
                self._try(self._aligner(implied), SAME_RATE)
        if not self._is_settled() and (fitted := self._fitted(ALIGN.min_correlation * is_weak)):
            self._tried.append(fitted)
            self._try(self._aligner(fitted), SAME_RATE if is_weak else ANY_RATE)
            if best := self._worth_refining():
                self._try_new(best.aligner, self._fit_to_frames(best))
            if best := self._worth_refining():
                self._try_new(best.aligner, self._refined(best))

    def _fitted(self, min_correlation: float) -> SpatialTransform | None:
        fit = self._fit_to_keyframes()
        transform = self._unrectified(fit.matrix)
        return transform if transform.is_usable and fit.correlation >= min_correlation else None

    def _aligner(self, transform: SpatialTransform) -> TemporalAligner:
        if transform not in self._aligners:
            self._aligners[transform] = TemporalAligner(self._query, self._ref, transform, self._boundaries)
        return self._aligners[transform]

    def _try(self, aligner: TemporalAligner, rates: Doubles) -> None:
        self.found += aligner.along_lines(rates)

    def _try_new(self, before: TemporalAligner, transform: SpatialTransform) -> TemporalAligner | None:
        if not transform.is_usable:
            return None
        if not transform.drift and any(transform.resembles(other, ALIGN.same_cells / 2) for other in self._tried):
            return None
        self._tried.append(transform)
        self._try(aligner := before.under(transform), ANY_RATE)
        return aligner

    def _best(self) -> AlignmentHypothesis | None:
        """Of those that hold an edge, the one that moves most alike or, where little moves, looks most alike."""
        found = (one for one in self.found if any(one.query.holds(edge.query_time) for edge in self._best_edges))
        return max(
            found, key=lambda one: one.run.significance + one.run.appearance * one.run.seconds**0.5, default=None
        )

    def _worth_refining(self) -> AlignmentHypothesis | None:
        best = self._best()
        return best if best and best.run.significance >= ALIGN.min_significance and not self._is_settled() else None

    def _is_settled(self) -> bool:
        """Most edges lie in runs that correlate highly, or half as many in runs that could hardly do better."""
        nearly_perfect = 1 - (1 - ALIGN.high_correlation) / 4
        return self._explains(ALIGN.high_correlation, ALIGN.most) or self._explains(nearly_perfect, ALIGN.most / 2)

    def _explains(self, correlation: float, share: float) -> bool:
        """Whether this share of the edges lies in distinct runs that look alike and correlate so well."""
        runs = (one for one in self.found if one.run.correlation >= correlation and one.run.is_distinct)
        spans = [one.query for one in runs if one.run.appearance >= ALIGN.min_correlation]
        return sum(any(s.holds(edge.query_time) for s in spans) for edge in self._edges) >= share * len(self._edges)

    def _unrectified(self, matrix: Doubles) -> SpatialTransform:
        return SpatialTransform.of(matrix @ self._rectification.matrix)

    def _register(self, query: Floats, ref: Floats) -> Registration:
        if self._rectification != SpatialTransform():
            query = Sampler(np.linalg.inv(self._rectification.matrix), (GRID, GRID)).sample(query)
        return register(query, ref, self._priors, self._aspects)

    def _fit_to_keyframes(self) -> Registration:
        edges = self._edges
        weights = np.array([edge.similarity**4 for edge in edges], np.float32)[:, None, None]
        query = _equalised(self._query, [edge.query_time for edge in edges]) * weights
        best = self._register(query, _equalised(self._ref, [edge.time for edge in edges]) * weights)
        if len(edges) <= ALIGN.max_tries and edges[0].similarity >= RetrieveSettings.chance_similarity:
            # Two keyframes of one shot may be a second apart, which among so few does not average out.
            transforms = map(self._unrectified, (self._priors[0].matrix(best.mirrored), best.matrix))
            for times in {self._likest_times(transform) for transform in transforms if transform.is_usable}:
                fit = self._register(query, _equalised(self._ref, times) * weights)
                best = max(best, fit, key=lambda registration: registration.correlation)
        return best

    def _likest_times(self, transform: SpatialTransform) -> tuple[float, ...]:
        """For each edge, the moment within a second of its keyframe at which the reference is most like the query."""
        times = []
        for edge in self._edges:
            near = edge.time + np.arange(-1, 1 + 1e-3, ALIGN.change_seconds)
            cells = transform.shared(self._query.thumbnails([edge.query_time]), self._ref.thumbnails(near.tolist()))
            query, ref = (Signals(side, self._ref.step).appearance for side in cells)
            times.append(float(near[(ref @ query[0]).argmax()]))
        return tuple(times)

    def _fit_to_frames(self, hypothesis: AlignmentHypothesis) -> SpatialTransform:
        """Frames that are paired exactly, and their motion, fix the transform far better than keyframes do."""
        ticks, paired = hypothesis.paired(sampled(np.asarray(hypothesis.run.ticks)))
        query, ref = _motion_and_appearance(self._query, ticks), _motion_and_appearance(hypothesis.aligner.ref, paired)
        return self._unrectified(self._register(query, ref).matrix)

    def _refined(self, hypothesis: AlignmentHypothesis) -> SpatialTransform:
        aligner, ticks = hypothesis.aligner, hypothesis.paired(sampled(np.asarray(hypothesis.run.ticks)))
        return refined(aligner.transform, aligner.query, aligner.ref, ticks, drifting=False)


def _equalised(side: FingerprintWindow, times: Sequence[float]) -> Floats:
    """Each cell's rank in its frame, which no change of tone alters, at a mean of 0 and a variance of 1."""
    frames = uncovered(side.thumbnails(times), side.clear).astype(np.uint8)
    ranks = np.stack([cv2.equalizeHist(frame) for frame in frames]) / np.float32(255)
    return np.asarray((ranks - 0.5) * 12**0.5, np.float32)


def _motion_and_appearance(side: FingerprintWindow, ticks: Ticks) -> Floats:
    reach = round(ALIGN.change_seconds / side.step) + 1
    first, stop = max(0, ticks[0] - reach), ticks[-1] + reach + 1
    motion = Signals(uncovered(side.track[first:stop], side.clear), side.step).motion[ticks - first]
    appearance = _equalised(side, side.tick_times[ticks[::4]].tolist())
    return np.concatenate([motion.reshape(-1, GRID, GRID) * GRID, appearance])
