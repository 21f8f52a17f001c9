"""Find, match, prove: the way from a query's footage to its occurrences or its sources."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from clipmatch_services.matching.align.extend import completed, surroundings
from clipmatch_services.matching.align.fallback import leftovers
from clipmatch_services.matching.align.search import CandidateAligner
from clipmatch_services.matching.assemble import occurrences
from clipmatch_services.matching.assemble.grouping import gather
from clipmatch_services.matching.assemble.nms import non_maximum_suppression
from clipmatch_services.matching.assemble.occurrences import Occurrence
from clipmatch_services.matching.assemble.sources import Source, choose_sources
from clipmatch_services.matching.config import Settings
from clipmatch_services.matching.differences.compare import with_findings
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.reference import Content, Reference
from clipmatch_services.matching.retrieve import candidates
from clipmatch_services.matching.retrieve.budget import VerificationBudget
from clipmatch_services.matching.retrieve.candidates import Candidate
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.spans import hull
from clipmatch_services.matching.summary import QuerySummary
from clipmatch_services.matching.transform import SpatialTransform
from clipmatch_services.matching.verify.keyframes import inspect

STAGES = ("gap_rule", "mm", "proof", "om", "dp")


@dataclass
class StageCounts:
    """How many candidates entered and left each stage."""

    entered: Counter[str] = field(default_factory=Counter)
    left: Counter[str] = field(default_factory=Counter)
    voting_keyframes: int = 0

    def count(self, stage: str, entered: int, left: int) -> None:
        self.entered[stage] += entered
        self.left[stage] += left


class Matcher:
    """Matches one query, which comes as windows that overlap, so that its length does not matter."""

    def __init__(self, library: Reference, settings: Settings, own_name: str = "") -> None:
        """`own_name` is the library video that the query is taken from, if it is."""
        self._library, self._settings, self._own_name = library, settings, own_name
        self._transforms: defaultdict[SpatialTransform, float] = defaultdict(
            float
        )  # by the weight of what each has proven
        self.tally = StageCounts()

    def search(self, windows: Iterable[FingerprintWindow]) -> list[Occurrence]:
        """Every occurrence, best first."""
        segments: list[MatchedSegment] = []
        summary = QuerySummary()
        for window in windows:
            segments += self.segments(window)
            summary.add(window)
        groups = list(gather(non_maximum_suppression(segments), summary, self._settings))
        found = [occurrences.score(group, summary, self._settings) for group in groups]
        self.tally.count("om", len(groups), len(found))
        self.tally.count("dp", len(found), len(found))
        return sorted(found, key=lambda occurrence: -occurrence.score)

    def trace(self, windows: Iterable[FingerprintWindow]) -> Iterator[Source]:
        """The source of each stretch, in order, each as soon as no later window can change it."""
        pending: list[MatchedSegment] = []
        reported = 0.0
        for window in windows:
            for source in choose_sources(pending):
                if reported <= source.segment.query.middle and source.segment.query.end <= window.span.start:
                    reported = source.segment.query.end
                    yield source
            pending = non_maximum_suppression([*(s for s in pending if s.query.end > reported), *self.segments(window)])
        yield from (source for source in choose_sources(pending) if reported <= source.segment.query.middle)

    def segments(self, window: FingerprintWindow) -> list[MatchedSegment]:
        """All that can be proven of one window."""
        survivors = self._survivors(window)
        found = list(self._prove_all(window, survivors))
        if self._settings.tries_leftovers:
            kept = [candidate for candidate, _ in survivors]
            found += list(
                leftovers(window, found, kept, self._likely() or SpatialTransform(), self._library, self._settings)
            )
        return list(filter(None, map(self._without_itself, found)))

    def _prove_all(self, window: FingerprintWindow, survivors: list[tuple[Candidate, int]]) -> Iterator[MatchedSegment]:
        places = [
            (candidate.content, candidate.span.widened(self._settings.margin_seconds)) for candidate, _ in survivors
        ]
        attempts = VerificationBudget(self._settings)
        for (candidate, required), read in zip(survivors, self._library.read(places), strict=True):
            if not attempts.is_worth_trying(candidate):
                continue
            found = self._prove(window, candidate, ref, required) if (ref := read()) else []
            verified = [segment for segment in found if segment.is_verified]
            attempts.record(candidate, verified)
            self.tally.count("proof", 1, bool(verified))
            for segment in verified:
                self._transforms[segment.transform] += segment.weight
            yield from found

    def _likely(self) -> SpatialTransform | None:
        return max(self._transforms, key=self._transforms.__getitem__, default=None)

    def _prove(
        self, window: FingerprintWindow, candidate: Candidate, ref: FingerprintWindow, required: int
    ) -> list[MatchedSegment]:
        """By motion; and only if that comes to something, with the surroundings, the pictures and the sound."""
        settings, query = self._settings, window.part(candidate.query_span.widened(self._settings.margin_seconds))
        found = CandidateAligner(query, ref, settings).prove(candidate, self._likely(), required)
        if not any(segment.is_provable for segment in found):
            return found
        around = surroundings(found, window, settings)
        [read] = self._library.read([(candidate.content, hull([ref.span, *around]))], pictures=True)
        if not (pictured := read()):
            return []
        if around:
            found = completed(found, window, pictured, settings, (window.span, pictured.span) != (query.span, ref.span))
        return with_findings(list(inspect(found, window, pictured)), window, pictured)

    def _without_itself(self, segment: MatchedSegment) -> MatchedSegment | None:
        if not self._own_name or segment.query.overlap(segment.ref) <= 0:
            return segment
        others = [ref for ref in segment.content.videos if ref.entry.name != self._own_name]
        return replace(segment, content=Content(segment.content.id, others)) if others else None

    def _survivors(self, window: FingerprintWindow) -> list[tuple[Candidate, int]]:
        """The candidates that MM keeps, the most promising first, each with the matching size that it had to reach."""
        voting = [keyframe for keyframe in window.keyframes if len(keyframe.vectors)]
        self.tally.voting_keyframes += len(voting)
        survivors = []
        for whole in candidates.similar_keyframes(voting, self._library, self._settings):
            split = [
                part for one in candidates.split_at_gaps(whole, self._settings) for part in candidates.in_parts(one)
            ]
            required = candidates.required_matches(len(voting), whole, self._settings)
            kept = [(one, required) for one in split if one.pairs_at_least(required)]
            self.tally.count("gap_rule", len(whole.edges), len(split))
            self.tally.count("mm", len(split), len(kept))
            survivors += kept
        return sorted(survivors, key=lambda survivor: -survivor[0].strength)
