"""A slower alignment for the few candidates that the usual one could not explain.

It also allows an overlay that moves, a transform that drifts over time, a speed that changes (a time warp), dropped
stretches, and reversed play.
"""

from clipmatch_services.matching.align.gauss_newton import refined
from clipmatch_services.matching.align.hypotheses import AlignmentHypothesis, TemporalAligner, at_speeds_shown, best_of
from clipmatch_services.matching.align.local_features import Patch, register_keyframes
from clipmatch_services.matching.align.occlusion import resemblance, without_overlays
from clipmatch_services.matching.align.search import TransformSearch
from clipmatch_services.matching.align.segments import segments_of
from clipmatch_services.matching.align.templates import register_templates
from clipmatch_services.matching.align.temporal import ANY_RATE, SAME_RATE, TimeMap
from clipmatch_services.matching.align.tracking import tracked
from clipmatch_services.matching.config import ALIGN, VERIFY, RetrieveSettings
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.model import Model
from clipmatch_services.matching.retrieve.candidates import Candidate, Edge
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.transform import SpatialTransform


def align_closely(
    query: FingerprintWindow, ref: FingerprintWindow, candidate: Candidate, boundaries: Model, is_likely: bool
) -> list[MatchedSegment] | None:
    """The aligned segments, or None if there is no transform to start from.

    An unlikely candidate gets only the cheapest search for that transform. In footage that hardly moves, a refined
    transform may only fit the noise, so the verifier also gets the best runs under the transform that came first.
    """
    search = _CloseSearch(query, ref, candidate.best_edges, boundaries)
    if not (start := search.first_transform(is_likely)):
        return None
    search.run_from(start)
    found = at_speeds_shown(search.found)
    best, at_start = best_of(found), best_of(one for one in found if one.aligner.transform == start)
    robust = [one for one in search.robust[-1:] if one in found]
    longest = max((one.run.seconds for one in best), default=0)
    unbroken = [one for one in search.best_unbroken() if ALIGN.most * one.run.seconds > longest]
    kept = {id(one): one for one in (*best, *at_start, *robust, *unbroken)}
    return [segment for one in kept.values() for segment in segments_of([one], candidate, ref)]


class _CloseSearch(TransformSearch):
    def __init__(self, query: FingerprintWindow, ref: FingerprintWindow, edges: list[Edge], boundaries: Model) -> None:
        super().__init__(query, ref, edges, boundaries)
        self.robust: list[AlignmentHypothesis] = []  # those found along a robust line, with the most significant last

    def first_transform(self, is_likely: bool) -> SpatialTransform | None:
        """From the keyframes' features, or else by template matching, or else from their thumbnails."""
        query, ref = ({key.time: key.jpeg for key in side.keyframes} for side in (self._query, self._ref))
        edges = self._best_edges[: VERIFY.keyframe_pairs]
        pairs = [
            (
                Patch(query.get(edge.query_time, b""), edge.query_view.region),
                Patch(ref.get(edge.time, b""), edge.region),
            )
            for edge in edges
        ]
        is_inset = edges[0].is_inset and self._rectification == SpatialTransform()
        if not is_likely:
            return register_templates(pairs) if is_inset else None
        start = register_keyframes(pairs) or (register_templates(pairs) if is_inset else None)
        return start or self._fitted(ALIGN.min_correlation)

    def run_from(self, start: SpatialTransform) -> None:
        self._query, self._ref = without_overlays(self._query, self._ref, start, self._edges)
        self._tried.append(start)
        self._try(self._aligner(start), ANY_RATE)
        self._try_other_time_maps(start)
        # Keyframes are seldom of the same moment, so their features may find a shift where the picture is unchanged.
        plain, sides = SpatialTransform(), (self._query, self._ref)
        if not start.resembles(plain) and resemblance(*sides, plain, self._edges) > ALIGN.alike_pictures:
            self._try_other_time_maps(plain)
        if not self._is_settled() and min(start.query_region.area, start.ref_region.area) < ALIGN.most:
            self._track(start)
        if best := self._worth_refining():
            self._try_new(best.aligner, self._fit_to_frames(best))
        if (best := self._promising()) and not best.aligner.transform.drift:
            self._refine(best, self._refined(best))
        for _ in range(ALIGN.max_tries - 1):
            if best := self._promising():
                self._refine(best, self._drifted(best, best.aligner.transform))
            if self._best() is best:
                return

    def best_unbroken(self) -> list[AlignmentHypothesis]:
        """The best run, carried on through shots that only look alike. An overlay may have drowned their motion."""
        best = self._worth_refining()
        return best.aligner.throughout(best.run.frame_map.time_map, best.run.ticks) if best else []

    def _is_settled(self) -> bool:
        """Most edges must be explained. A perfect fit in one part is not enough, as the transform may drift."""
        return self._explains(ALIGN.high_correlation, ALIGN.most)

    def _promising(self) -> AlignmentHypothesis | None:
        """The best run, if its two sides look or move alike and refining it could still help."""
        best = self._best()
        looks_alike = best and best.run.appearance >= ALIGN.min_correlation / 2
        return best if looks_alike and not self._is_settled() else self._worth_refining()

    def _refine(self, best: AlignmentHypothesis, transform: SpatialTransform) -> None:
        if closer := self._try_new(best.aligner, transform):
            # A drift and a time warp together are so flexible that they would match unrelated movements.
            self.found += closer.along_a_warp() if best.run.is_retimed and not transform.drift else []
            if not self._is_settled():
                self._try_a_robust_line(closer)
                self.found += [] if transform.drift else closer.across_dropped_stretches()

    def _track(self, start: SpatialTransform) -> None:
        """The best run may be only the moment at which a fixed transform happened to fit."""
        best = self._promising()
        aligner = best.aligner if best else self._aligner(start)
        tracks = (tracked(start, aligner.query, aligner.ref, line) for line in self._rough_lines(best))
        track = max(filter(None, tracks), key=lambda one: one.correlation, default=None)
        if not (track and track.correlation >= ALIGN.alike_pictures and track.transform.is_usable):
            return
        drift = refined(track.transform, aligner.query, aligner.ref, track.ticks, drifting=True)
        if (closer := self._try_new(aligner, drift)) and not self._is_settled():
            self._try_a_robust_line(closer)

    def _rough_lines(self, best: AlignmentHypothesis | None) -> list[TimeMap]:
        """Through the best run, or else the best edge: at the query's own speed, and at another that the run shows."""
        slope, edge = self._query.step / self._ref.step, self._edges[0]
        if not best:
            return [TimeMap(self._ref.tick_at(edge.time) - slope * self._query.tick_at(edge.query_time), slope)]
        middle, line = (best.run.ticks.start + best.run.ticks.stop) / 2, best.run.frame_map.time_map
        slopes = {slope, line.slope} if best.run.is_retimed and best.run.is_distinct else {slope}
        return [TimeMap(line.at(middle) - each * middle, each) for each in slopes]

    def _drifted(self, best: AlignmentHypothesis, start: SpatialTransform) -> SpatialTransform:
        aligner, run = best.aligner, best.run
        reach, stride = (round(s / aligner.query.step) for s in (RetrieveSettings.margin_seconds, ALIGN.row_seconds))
        line = run.frame_map.inside
        ticks = line[(line >= run.ticks.start - reach) & (line < run.ticks.stop + reach)][:: max(1, stride)]
        return refined(start, aligner.query, aligner.ref, best.paired(ticks), drifting=len(ticks) > 1)

    def _try_a_robust_line(self, aligner: TemporalAligner) -> None:
        lines = aligner.along_a_robust_line()
        self.found += lines
        self.robust = sorted([*self.robust, *lines], key=lambda one: one.run.significance)

    def _try_other_time_maps(self, transform: SpatialTransform) -> None:
        if not self._is_settled():
            self._try_a_robust_line(self._aligner(transform))
        if not self._is_settled():  # many small jumps pass for a speed ramp, so the two are always compared
            self.found += self._aligner(transform).across_dropped_stretches() if self._promising() else []
            self.found += self._aligner(transform).along_a_warp()
        if not self._is_settled():
            self._try(TemporalAligner(self._query, self._ref.backwards(), transform, self._boundaries, True), SAME_RATE)
