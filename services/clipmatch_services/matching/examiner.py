"""Takes candidates through alignment and verification, and reads from the reference only what each needs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from clipmatch_services.matching.align.close_search import align_closely
from clipmatch_services.matching.align.extend import continuation, extensions, surroundings
from clipmatch_services.matching.align.search import Effort, align
from clipmatch_services.matching.assemble.nms import non_maximum_suppression
from clipmatch_services.matching.config import ALIGN, FINGERPRINT, VERIFY, Settings
from clipmatch_services.matching.counts import StageCounts
from clipmatch_services.matching.differences.compare import with_findings
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.model import Models
from clipmatch_services.matching.reference import Reading, Reference
from clipmatch_services.matching.retrieve.budget import VerificationBudget
from clipmatch_services.matching.retrieve.candidates import FAR_WEAKER, Candidate
from clipmatch_services.matching.retrieve.shortlist import one_video_at_a_time
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.spans import Span, gaps, hull
from clipmatch_services.matching.transform import SpatialTransform
from clipmatch_services.matching.verify.verifier import Verifier, accepted


@dataclass
class Examiner:
    """What lasts from one window of a query to the next."""

    reference: Reference
    settings: Settings
    models: Models
    counts: StageCounts
    heaviest: MatchedSegment | None = None  # so far; the rest of the query most likely has the same transform
    latest: list[MatchedSegment] = field(default_factory=list)  # what was verified in the last window

    def begin(self, window: FingerprintWindow) -> "Examination":
        return Examination(self, window)

    @property
    def likely_transform(self) -> SpatialTransform | None:
        return replace(self.heaviest.transform, drift=()) if self.heaviest else None


class Examination:
    """The work on one window."""

    def __init__(self, examiner: Examiner, window: FingerprintWindow) -> None:
        self._examiner, self.window = examiner, window
        self._settings, self._boundaries = examiner.settings, examiner.models.boundaries
        self._verifier = Verifier(examiner.models.verifier, examiner.settings)
        self._examined: list[Candidate] = []
        self.verified: list[MatchedSegment] = []
        self._earlier, examiner.latest = examiner.latest, self.verified

    def unexplained(self, seconds: float = 0) -> list[Span]:
        """The gaps of at least this length between the segments that are sure."""
        sure = [segment.query for segment in self.verified if segment.is_sure]
        return [gap for gap in gaps(self.window.span, sure) if gap.duration >= seconds] if sure else [self.window.span]

    def worth_a_second_look(self) -> list[Span]:
        """The unexplained gaps that last long enough, or are a good share of a brief query."""
        return self.unexplained(min(self._settings.min_gap, self.window.span.duration / 4))

    def follow(self) -> list[Span]:
        """Follows the segments that fill this window's overlap with the last, and gives the spans that they explain."""
        span = self.window.span
        for segment in self._earlier:
            is_straight = not (segment.reversed or segment.warp or segment.transform.drift or segment.still)
            if is_straight and segment.query.overlap(span) > ALIGN.most * FINGERPRINT.window_overlap:
                place = Span(*map(segment.ref_time, span)).widened(1)
                [read] = self._examiner.reference.read([(segment.content, place)], pictures=True)
                if ref := read():
                    self._keep(continuation(segment, self.window, ref, self._boundaries), ref)
        return [segment.query for segment in self.verified]

    def examine(self, candidates: Sequence[Candidate]) -> None:
        budget = VerificationBudget(self._settings.retrieve)
        for candidate, read in self._with_footage(candidates):
            if not self._is_followed(candidate) and budget.allows(candidate):
                verified = self._examine(candidate, read(), self._effort_for(candidate))
                budget.record(candidate, [segment.query for segment in verified])
                self._examiner.counts.count("proof", 1, bool(verified))
                self._examined.append(candidate)
        self._examiner.counts.given_up += budget.given_up

    def examine_closely(self, new: Sequence[Candidate]) -> None:
        """Aligns the few best candidates that are still open, old and new, with every kind of edit allowed for."""
        tried: list[Candidate] = []
        failures: Counter[bool] = Counter()  # by whether it is an inset, so that a backdrop cannot use up every try
        for candidate in one_video_at_a_time([*new, *self._examined]):
            if len(tried) == self._settings.retrieve.shortlist:
                return
            if not (left := self._still_open(candidate)) or any(map(left.overlaps, tried)):
                continue
            is_inset, is_likely = left.best_edges[0].is_inset, len(tried) < ALIGN.max_tries
            if failures[is_inset] < ALIGN.max_tries - (not is_inset) and (is_inset or is_likely):
                [(_, read)] = self._with_footage([left], pictures=True)
                tried.append(left)
                query, ref = self._query_for(left), read()
                if ref and (segments := align_closely(query, ref, left, self._boundaries, is_likely)) is not None:
                    failures[is_inset] += not any(one.is_sure for one in self.settle(segments, left, ref))

    def _is_followed(self, candidate: Candidate) -> bool:
        """Whether a long segment of the same video already covers the candidate's keyframes in the query."""
        own = self._verified_in(candidate) if self._settings.follows else []
        spans = [segment.query for segment in own if segment.query.duration > FINGERPRINT.window_overlap]
        return all(any(span.holds(edge.query_time) for span in spans) for edge in candidate.best_edges)

    def _effort_for(self, candidate: Candidate) -> Effort:
        if (gap := self._gap_around(candidate)) and gap.duration < self._settings.assemble.repeat_seconds:
            return Effort.QUICK  # it is too short to be a repeat of its own
        edges = candidate.best_edges
        weaker = edges[0].similarity + FAR_WEAKER
        own = self._verified_in(candidate)
        spans = [segment.query for segment in own if segment.evidence.descriptor > weaker]
        return Effort.QUICK if all(any(s.holds(edge.query_time) for s in spans) for edge in edges) else Effort.USUAL

    def _verified_in(self, candidate: Candidate) -> list[MatchedSegment]:
        strongest = self.verified[: VERIFY.max_rivals]
        return [segment for segment in strongest if segment.content.id == candidate.content.id]

    def _still_open(self, candidate: Candidate) -> Candidate | None:
        """The candidate, or the part of it in the query's gaps, if that is worth a closer look.

        Where other videos explain the query, a candidate is kept only if its keyframes are clearly similar. It may then
        be another copy that was edited more heavily.
        """
        if not self._verified_in(candidate):
            clear = self._settings.retrieve.chance_similarity
            if sum(edge.similarity >= clear for edge in candidate.best_edges) >= max(candidate.required, 2):
                return candidate
        unexplained = self.worth_a_second_look()
        edges = [edge for edge in candidate.edges if any(gap.holds(edge.query_time) for gap in unexplained)]
        return replace(candidate, edges=edges, required=1) if edges else None

    def _with_footage(
        self, candidates: Sequence[Candidate], pictures: bool = False
    ) -> Iterator[tuple[Candidate, Reading]]:
        margin = self._settings.retrieve.margin_seconds
        places = [(candidate.content, candidate.span.widened(margin)) for candidate in candidates]
        return zip(candidates, self._examiner.reference.read(places, pictures), strict=True)

    def _query_for(self, candidate: Candidate) -> FingerprintWindow:
        query = self.window.part(candidate.query_span.widened(self._settings.retrieve.margin_seconds))
        return query.part(gap) if (gap := self._gap_around(candidate)) else query

    def _gap_around(self, candidate: Candidate) -> Span | None:
        """The unexplained part of the query that holds all of the candidate's keyframes, if that is aligned alone."""
        unexplained = self.unexplained() if self._settings.aligns_gaps_alone and self.verified else []
        return next((gap for gap in unexplained if all(map(gap.holds, candidate.query_span))), None)

    def _examine(self, candidate: Candidate, ref: FingerprintWindow | None, effort: Effort) -> list[MatchedSegment]:
        if not ref:
            return []
        query, likely = self._query_for(candidate), self._examiner.likely_transform
        return self.settle(align(query, ref, candidate, likely, self._boundaries, effort), candidate, ref)

    def settle(
        self, segments: list[MatchedSegment], candidate: Candidate, ref: FingerprintWindow
    ) -> list[MatchedSegment]:
        """Verifies by motion first. Only if that comes to something are the surroundings and the pictures read."""
        window, segments = self.window, self._verifier.screen(segments)
        if not any(segment.confidence > VERIFY.doubt for segment in segments):
            return []
        anchors = [segment for segment in segments if segment.is_verified and self._settings.extends]
        around = surroundings(anchors, window)
        [read] = self._examiner.reference.read([(candidate.content, hull([ref.span, *around]))], pictures=True)
        if not (pictured := read()):
            return []
        if around:
            is_wider = (window.span, pictured.span) != (self._query_for(candidate).span, ref.span)
            segments += extensions(anchors, window, pictured, candidate, self._boundaries, is_wider)
        return self._keep(segments, pictured)

    def _keep(self, segments: list[MatchedSegment], ref: FingerprintWindow) -> list[MatchedSegment]:
        judged = self._verifier.verify(segments, self.window, ref)
        has_pictures = any(keyframe.jpeg for keyframe in self.window.keyframes)
        verified = non_maximum_suppression(piece for one in accepted(judged, has_pictures) for piece in one.unbroken())
        self.verified += with_findings(verified, self.window, ref)
        if not verified and not has_pictures:
            self._examiner.counts.unsettled += sum(segment.confidence > VERIFY.threshold / 8 for segment in judged)
        contenders = filter(None, [self._examiner.heaviest, *verified])
        self._examiner.heaviest = max(contenders, key=lambda segment: segment.weight, default=None)
        return verified
