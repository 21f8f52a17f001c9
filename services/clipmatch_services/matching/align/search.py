"""Aligns a candidate: searches for spatial transforms and time maps under which the two sides change alike."""

from collections import defaultdict
from collections.abc import Sequence
from enum import Enum

import cv2
import numpy as np

from clipmatch_services.common.tracks import GRID
from clipmatch_services.matching.align.gauss_newton import refined
from clipmatch_services.matching.align.hypotheses import AlignmentHypothesis, TemporalAligner
from clipmatch_services.matching.align.local_features import register_along, register_keyframes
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
    THOROUGH = "also a transform that drifts, a time warp and reversed play"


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
        search = _Search(query, ref, left.best_edges, boundaries)
        search.run(likely, effort)
        hypotheses += search.found
        distinct = [hypothesis for hypothesis in search.found if hypothesis.run.is_distinct]
        before, left = left, left.without([one.ref for one in distinct], [one.query for one in distinct])
        if len(left.edges) == len(before.edges) or not left.passes_mm():
            break
    # Only motion can show another speed. Without it, any speed fits a quiet shot.
    is_shown = any(one.run.is_retimed and one.run.significance >= ALIGN.min_significance for one in hypotheses)
    return segments_of((one for one in hypotheses if is_shown or not one.run.is_retimed), candidate, ref)


class _Search:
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
        if effort is Effort.THOROUGH:
            self._look_closely()
            return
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
                self._try_new(best.aligner, self._refined(best, drifting=False))

    def _look_closely(self) -> None:
        """Starts from the keyframes' features, or failing those from their thumbnails, and allows every freedom."""
        jpegs = [{key.time: key.jpeg for key in side.keyframes} for side in (self._query, self._ref)]
        pairs = [(jpegs[0].get(edge.query_time, b""), jpegs[1].get(edge.time, b"")) for edge in self._best_edges[:2]]
        featured = register_keyframes(pairs)
        if not (start := featured or self._fitted(ALIGN.min_correlation)):
            return
        self._tried.append(start)
        self._try(self._aligner(start), ANY_RATE)
        self._try_other_times(start)
        # Keyframes are seldom of the same moment, so their features may find a shift where the picture is unchanged.
        if not start.resembles(SpatialTransform()) and self._resemblance(SpatialTransform()) > 2 * ALIGN.row_cost:
            self._try_other_times(SpatialTransform())
        shared = min(start.query_region.area, start.ref_region.area)
        if featured and shared < ALIGN.most and not self._is_settled():
            edge = self._best_edges[0]
            drift = register_along(self._query, self._ref, edge.time - edge.query_time, start)
            if drift and drift.is_usable:
                self._try(self._aligner(drift), SAME_RATE)
                self.found += self._aligner(drift).along_a_robust_line()
        for drifting in (False, True, True):
            best = self._best()
            if not best or self._is_settled() or best.run.appearance < ALIGN.min_correlation / 2:
                return
            if closer := self._try_new(best.aligner, self._refined(best, drifting)):
                self.found += closer.along_a_warp() if best.run.is_retimed else []
                self.found += [] if any(one.run.is_distinct for one in self.found) else closer.along_a_robust_line()
            if drifting and self._best() is best:
                return

    def _try_other_times(self, transform: SpatialTransform) -> None:
        if not self._is_settled():
            self.found += self._aligner(transform).along_a_robust_line()
        if not self._is_settled():
            self.found += self._aligner(transform).along_a_warp()
        if not self._is_settled():
            self._try(TemporalAligner(self._query, self._ref.backwards(), transform, self._boundaries, True), SAME_RATE)

    def _resemblance(self, transform: SpatialTransform) -> float:
        """The correlation of the edges' thumbnails."""
        times = [edge.query_time for edge in self._edges], [edge.time for edge in self._edges]
        cells = transform.shared(self._query.thumbnails(times[0]), self._ref.thumbnails(times[1]))
        query, ref = (Signals(side, self._ref.step).appearance for side in cells)
        return float(np.vecdot(query, ref).mean())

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
        for correlation, share in ((ALIGN.high_correlation, ALIGN.most), (nearly_perfect, ALIGN.most / 2)):
            spans = [one.query for one in self.found if one.run.correlation >= correlation and one.run.is_distinct]
            if sum(any(s.holds(edge.query_time) for s in spans) for edge in self._edges) >= share * len(self._edges):
                return True
        return False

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
        ticks, paired = _paired(hypothesis, sampled(np.asarray(hypothesis.run.ticks)))
        query, ref = _motion_and_appearance(self._query, ticks), _motion_and_appearance(self._ref, paired)
        return self._unrectified(self._register(query, ref).matrix)

    def _refined(self, hypothesis: AlignmentHypothesis, drifting: bool) -> SpatialTransform:
        aligner, ticks = hypothesis.aligner, sampled(np.asarray(hypothesis.run.ticks))
        if drifting:  # the run may be only the moment at which a fixed transform happened to fit
            reach, stride = (
                round(s / aligner.query.step) for s in (RetrieveSettings.margin_seconds, ALIGN.row_seconds)
            )
            around = hypothesis.run.frame_map.inside
            ticks = around[(around >= ticks[0] - reach) & (around <= ticks[-1] + reach)][:: max(1, stride)]
        drifting &= len(ticks) > 1
        return refined(aligner.transform, aligner.query, aligner.ref, _paired(hypothesis, ticks), drifting)


def _paired(hypothesis: AlignmentHypothesis, ticks: Ticks) -> tuple[Ticks, Ticks]:
    return ticks, hypothesis.run.frame_map.time_map.ref_ticks(ticks).clip(0, len(hypothesis.aligner.ref.track) - 1)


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
