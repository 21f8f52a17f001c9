"""Takes candidates through alignment and verification, and reads from the reference only what each needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from clipmatch_services.common.tracks import MAX_KEYFRAME_GAP_SECONDS
from clipmatch_services.matching.align.extend import extensions, surroundings
from clipmatch_services.matching.align.fallback import align_shot
from clipmatch_services.matching.align.search import Effort, align
from clipmatch_services.matching.assemble.nms import non_maximum_suppression
from clipmatch_services.matching.config import VERIFY, Settings
from clipmatch_services.matching.counts import StageCounts
from clipmatch_services.matching.differences.compare import with_findings
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.model import Models
from clipmatch_services.matching.reference import Reading, Reference
from clipmatch_services.matching.retrieve.budget import VerificationBudget
from clipmatch_services.matching.retrieve.candidates import FAR_WEAKER, Candidate
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.spans import Span, gaps, hull
from clipmatch_services.matching.transform import SpatialTransform
from clipmatch_services.matching.verify.verifier import Verifier

_REMEMBERED = 256  # segments; this bounds the work on a clip that aired thousands of times


@dataclass
class Examiner:
    """What lasts from one window of a query to the next."""

    reference: Reference
    settings: Settings
    models: Models
    counts: StageCounts
    heaviest: MatchedSegment | None = None  # so far; the rest of the query most likely has the same transform

    def begin(self, window: FingerprintWindow) -> "Examination":
        return Examination(self, window)

    @property
    def likely_transform(self) -> SpatialTransform | None:
        return replace(self.heaviest.transform, drift=()) if self.heaviest else None


class Examination:
    """The work on one window."""

    def __init__(self, examiner: Examiner, window: FingerprintWindow) -> None:
        self._examiner, self._window = examiner, window
        self._settings, self._boundaries = examiner.settings, examiner.models.boundaries
        self._verifier = Verifier(examiner.models.verifier, examiner.settings)
        self._examined: list[Candidate] = []
        self.verified: list[MatchedSegment] = []

    def unexplained(self, seconds: float = 0) -> list[Span]:
        """The gaps of at least this length between the segments that are sure."""
        sure = [segment.query for segment in self.verified if segment.confidence >= VERIFY.sure]
        return (
            [gap for gap in gaps(self._window.span, sure) if gap.duration >= seconds] if sure else [self._window.span]
        )

    def examine(self, candidates: Sequence[Candidate]) -> None:
        budget = VerificationBudget(self._settings.retrieve)
        for candidate, read in self._with_footage(candidates):
            if budget.allows(candidate):
                verified = self._examine(candidate, read(), self._effort_for(candidate))
                budget.record(candidate, [segment.query for segment in verified])
                self._examiner.counts.count("proof", 1, bool(verified))
                self._examined.append(candidate)
        self._examiner.counts.given_up += budget.given_up

    def examine_closely(self, new: Sequence[Candidate]) -> None:
        """Aligns the few best candidates that are still open, old and new, with every kind of edit allowed for."""
        tries, tried = self._settings.retrieve.second_looks, list[Candidate]()
        for candidate in sorted([*new, *self._examined], key=lambda one: -one.strength):
            if tries and (left := self._still_open(candidate)) and not any(map(left.overlaps, tried)):
                [(_, read)] = self._with_footage([left], pictures=True)
                verified = self._examine(left, read(), Effort.THOROUGH)
                tries -= not any(segment.confidence >= VERIFY.sure for segment in verified)
                tried.append(left)

    def examine_each_shot(self, candidates: Sequence[Candidate]) -> None:
        for shot in (shot for gap in self.unexplained() for shot in self._window.part(gap).shots()):
            choices = [(e, one) for one in candidates for e in one.best_edges if shot.holds(e.query_time)]
            edge, candidate = max(choices, key=lambda choice: choice[0].similarity, default=(None, None))
            if not (edge and candidate):
                continue
            place = shot.shifted(edge.time - edge.query_time).widened(MAX_KEYFRAME_GAP_SECONDS)
            [read] = self._examiner.reference.read([(candidate.content, place)], pictures=True)
            if ref := read():
                query, transform = self._window.part(shot), self._examiner.likely_transform or SpatialTransform()
                self._keep(align_shot(query, ref, replace(candidate, edges=[edge]), transform, self._boundaries), ref)

    def _effort_for(self, candidate: Candidate) -> Effort:
        edges = candidate.best_edges
        weaker = edges[0].similarity + FAR_WEAKER
        own = self._verified_in(candidate)
        spans = [segment.query for segment in own if segment.evidence.descriptor > weaker]
        return Effort.QUICK if all(any(s.holds(edge.query_time) for s in spans) for edge in edges) else Effort.USUAL

    def _verified_in(self, candidate: Candidate) -> list[MatchedSegment]:
        return [segment for segment in self.verified[:_REMEMBERED] if segment.content.id == candidate.content.id]

    def _still_open(self, candidate: Candidate) -> Candidate | None:
        """The candidate, or the part of it in the query's gaps, if that is worth a closer look.

        Where other videos explain the query, only a clear likeness is: it may be another copy, edited more heavily.
        """
        if not self._verified_in(candidate):
            clear = self._settings.retrieve.chance_similarity
            if sum(edge.similarity >= clear for edge in candidate.best_edges) >= max(candidate.required, 2):
                return candidate
        unexplained = self.unexplained(self._settings.min_gap)
        edges = [edge for edge in candidate.edges if any(gap.holds(edge.query_time) for gap in unexplained)]
        return replace(candidate, edges=edges, required=1) if edges else None

    def _with_footage(
        self, candidates: Sequence[Candidate], pictures: bool = False
    ) -> Iterator[tuple[Candidate, Reading]]:
        margin = self._settings.retrieve.margin_seconds
        places = [(candidate.content, candidate.span.widened(margin)) for candidate in candidates]
        return zip(candidates, self._examiner.reference.read(places, pictures), strict=True)

    def _examine(self, candidate: Candidate, ref: FingerprintWindow | None, effort: Effort) -> list[MatchedSegment]:
        """By motion first. Only if that comes to something are the surroundings and the pictures read."""
        if not ref:
            return []
        window, likely = self._window, self._examiner.likely_transform
        query = window.part(candidate.query_span.widened(self._settings.retrieve.margin_seconds))
        segments = self._verifier.screen(align(query, ref, candidate, likely, self._boundaries, effort))
        if not any(segment.confidence > VERIFY.doubt for segment in segments):
            return []
        anchors = [segment for segment in segments if segment.is_verified and self._settings.extends]
        around = surroundings(anchors, window)
        [read] = self._examiner.reference.read([(candidate.content, hull([ref.span, *around]))], pictures=True)
        if not (pictured := read()):
            return []
        if around:
            is_wider = (window.span, pictured.span) != (query.span, ref.span)
            segments += extensions(anchors, window, pictured, candidate, self._boundaries, is_wider)
        return self._keep(segments, pictured)

    def _keep(self, segments: list[MatchedSegment], ref: FingerprintWindow) -> list[MatchedSegment]:
        judged = self._verifier.verify(segments, self._window, ref)
        has_pictures = any(keyframe.jpeg for keyframe in self._window.keyframes)
        # Only its detail tells a still picture from the next slide or the next photo of a burst.
        decided = [segment for segment in judged if has_pictures or not segment.still]
        verified = non_maximum_suppression(segment for segment in decided if segment.is_verified)
        self.verified += with_findings(verified, self._window, ref)
        if not verified and not has_pictures:
            self._examiner.counts.unsettled += sum(segment.confidence > VERIFY.threshold / 8 for segment in judged)
        contenders = filter(None, [self._examiner.heaviest, *verified])
        self._examiner.heaviest = max(contenders, key=lambda segment: segment.weight, default=None)
        return verified
