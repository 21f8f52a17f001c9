"""Where the pictures alone find nothing, the sound proposes places for them to verify."""

from collections.abc import Callable
from dataclasses import replace

from clipmatch._util.formatting import clock
from clipmatch.v1.match_pb2 import Match
from clipmatch_services.common.pictures import Box
from clipmatch_services.common.sound_settings import SOUND
from clipmatch_services.matching import messages
from clipmatch_services.matching.assemble.assembler import assemble
from clipmatch_services.matching.assemble.nms import non_maximum_suppression
from clipmatch_services.matching.config import SEARCH
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.retrieve.candidates import Candidate, Edge
from clipmatch_services.matching.retrieve.sound import SoundCandidate, SoundReference
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.sound_pipeline import SoundMatcher
from clipmatch_services.matching.sound_window import SoundWindow
from clipmatch_services.matching.summary import QuerySummary


class SoundProposals(SoundMatcher):
    _hurries = True

    def __init__(self, reference: SoundReference, own_name: str) -> None:
        super().__init__(reference, replace(SEARCH, second_look=False), own_name)
        self._heard: list[MatchedSegment] = []
        self._summary = QuerySummary()

    def __call__(self, window: FingerprintWindow) -> list[Candidate]:
        if not (sound := SoundWindow.within(window.span, window.sound_start, window.sound)):
            return []
        segments = self.segments(sound)
        self._heard += segments
        self._summary.add(sound)
        pictured = (segment for segment in segments if segment.content.videos[0].summary.frames)
        return [candidate for segment in pictured if (candidate := _candidate(segment, window)).edges]

    def notice(self, located: Callable[[Match], Match]) -> str:
        """For a query whose pictures were not found."""
        if not (found := assemble(non_maximum_suppression(self._heard), self._summary, SEARCH.assemble)):
            return ""
        best = located(next(messages.matches(found[0])))
        place = f"{clock(best.start)} of {best.video.entry.name}"
        return f"only its sound was found, at {place}; a search by sound lists every place"

    def _retrieve(self, window: SoundWindow, second_look: bool = False) -> list[SoundCandidate]:
        """Only places that chance cannot explain, so that most queries read and align nothing."""
        best = super()._retrieve(window, second_look)[: SOUND.max_rivals]
        return [candidate for candidate in best if candidate.significance >= SOUND.clear_significance]


def _candidate(segment: MatchedSegment, window: FingerprintWindow) -> Candidate:
    """The sound says where each keyframe would be. How alike the pictures are there is not known."""
    keyframes = (key for key in window.keyframes if key.views and segment.query.widened(1).holds(key.time))
    similarity = SEARCH.retrieve.edge_threshold
    edges = [
        Edge(key.time, max(segment.ref_time(key.time), 0), 0, similarity, key.views[0], Box()) for key in keyframes
    ]
    return Candidate(segment.content, edges)
