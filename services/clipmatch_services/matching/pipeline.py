"""The matcher: retrieve, align, verify, assemble."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Generic, TypeVar

from clipmatch_services.matching.assemble.assembler import assemble
from clipmatch_services.matching.assemble.nms import non_maximum_suppression
from clipmatch_services.matching.assemble.occurrences import Occurrence
from clipmatch_services.matching.config import Settings
from clipmatch_services.matching.counts import StageCounts
from clipmatch_services.matching.examiner import Examiner
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.model import Models, stored_models
from clipmatch_services.matching.reference import Content, Reference
from clipmatch_services.matching.retrieve.candidates import Candidate, retrieve
from clipmatch_services.matching.retrieve.second_look import Describe, retrieve_again
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.shot_pass import ShotPass
from clipmatch_services.matching.summary import QuerySummary, Window

W = TypeVar("W", bound=Window)


class Pipeline(ABC, Generic[W]):
    """Matches one query, which comes as windows that overlap, so that its length does not matter.

    Pictures and sound each retrieve, align and verify in their own way. Their segments are assembled alike.
    """

    def __init__(self, settings: Settings, own_name: str) -> None:
        """`own_name` is the library video that the query is taken from, if it is."""
        self._settings, self._own_name = settings, own_name
        self.counts = StageCounts()

    @abstractmethod
    def _verified(self, window: W) -> list[MatchedSegment]: ...

    def segments(self, window: W) -> list[MatchedSegment]:
        """The verified segments of one window."""
        return list(filter(None, map(self._without_itself, self._verified(window))))

    def search(self, windows: Iterable[W]) -> list[Occurrence]:
        """Every occurrence, best first."""
        segments: list[MatchedSegment] = []
        summary = QuerySummary()
        for window in windows:
            segments += self.segments(window)
            summary.add(window)
        return assemble(non_maximum_suppression(segments), summary, self._settings.assemble, self.counts)

    def _without_itself(self, segment: MatchedSegment) -> MatchedSegment | None:
        if not self._own_name or segment.query.overlap(segment.ref) <= 0:
            return segment
        others = [video for video in segment.content.videos if video.entry.name != self._own_name]
        return replace(segment, content=Content(segment.content.id, others)) if others else None


class Matcher(Pipeline[FingerprintWindow]):
    """Matches by the pictures."""

    def __init__(
        self,
        reference: Reference,
        settings: Settings,
        own_name: str = "",
        describe: Describe | None = None,
        models: Models | None = None,
        propose: Callable[[FingerprintWindow], list[Candidate]] | None = None,
    ) -> None:
        """A second look needs `describe`. `propose` gives further candidates for a window that has no match."""
        super().__init__(settings, own_name)
        self._reference, self._describe, self._propose = reference, describe, propose
        self._examiner = Examiner(reference, settings, models or stored_models(), self.counts)

    def _verified(self, window: FingerprintWindow) -> list[MatchedSegment]:
        settings, reference = self._settings, self._reference
        self.counts.informative_keyframes += sum(bool(keyframe.views) for keyframe in window.keyframes)
        examination = self._examiner.begin(window)
        followed = examination.follow() if settings.follows else []
        candidates = retrieve(window.with_one_view(followed).keyframes, reference, settings.retrieve, self.counts)
        examination.examine(candidates)
        if settings.tries_each_shot:
            ShotPass(self._examiner, examination).run(candidates)
        if settings.second_look:
            gaps = examination.worth_a_second_look()
            examination.examine_closely(retrieve_again(window, gaps, reference, self._describe, settings.retrieve))
        if self._propose and not any(map(self._without_itself, examination.verified)):
            examination = self._examiner.begin(window)
            examination.examine_closely(self._propose(window))
        return examination.verified
