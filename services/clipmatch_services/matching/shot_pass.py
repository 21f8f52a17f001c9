"""The second pass of a trace. It aligns, one at a time, the shots of the edit that have no sure source yet."""

from collections.abc import Sequence

from clipmatch_services.common.tracks import MAX_KEYFRAME_GAP_SECONDS
from clipmatch_services.matching.align.fallback import align_shot, usual_transform
from clipmatch_services.matching.config import ALIGN, FINGERPRINT
from clipmatch_services.matching.examiner import Examination, Examiner
from clipmatch_services.matching.retrieve.candidates import Candidate
from clipmatch_services.matching.retrieve.shortlist import nearest_at_any_distance, places_like
from clipmatch_services.matching.spans import Span, gaps


class ShotPass:
    def __init__(self, examiner: Examiner, examination: Examination) -> None:
        self._examiner, self._examination, self._window = examiner, examination, examination.window
        self._tried: set[tuple[Span, str, Span]] = set()  # shots, and the places that each was aligned with

    def run(self, candidates: Sequence[Candidate]) -> None:
        """Looks among the candidates first, and then among neighbours that were too distant to be candidates."""
        self._examine(candidates)
        reference, settings = self._examiner.reference, self._examiner.settings.retrieve
        self._examine(nearest_at_any_distance(self._window, self._open_shots(), reference, settings))

    def _open_shots(self) -> list[Span]:
        """The shots, and parts of shots, that no sure segment explains.

        A segment with an unusual transform counts only if its timing is clear, because another moment of a slow pan
        looks like a crop. A shot with a long dissolve or fade is also listed without it.
        """
        window, usual = self._window, usual_transform(self._examination.verified)
        settled = [
            segment.query
            for segment in self._examination.verified
            if segment.is_sure
            and (segment.evidence.peak_margin > ALIGN.min_correlation or segment.transform.resembles(usual))
        ]
        parts = [shot for gap in gaps(window.span, settled) for shot in window.part(gap).shots()]
        # A part may have a source of its own, after a cut that was not detected. So a brief shot is tried both ways.
        wholes = [window.shot_around(part.middle) for part in parts]
        shots = {*parts, *(whole for whole in wholes if whole.duration < FINGERPRINT.window_overlap)}
        cores = {shot: window.without_transitions(shot) for shot in shots}
        shortest = 2 * FINGERPRINT.min_seconds
        return sorted(
            shots | {core for shot, core in cores.items() if shortest < core.duration < ALIGN.most * shot.duration}
        )

    def _examine(self, candidates: Sequence[Candidate]) -> None:
        """Aligns each open shot with the places that look most like it, under the edit's usual transform."""
        examiner, transform = self._examiner, usual_transform(self._examination.verified)
        for shot in self._open_shots():
            places = places_like(shot, candidates, examiner.settings.retrieve)
            places = [place for place in places if (shot, place.content.id, place.span) not in self._tried]
            self._tried |= {(shot, place.content.id, place.span) for place in places}
            reach = shot.duration + MAX_KEYFRAME_GAP_SECONDS
            readings = examiner.reference.read([(place.content, place.span.widened(reach)) for place in places])
            for place, read in zip(places, readings, strict=True):
                if ref := read():
                    segments = align_shot(self._window.part(shot), ref, place, transform, examiner.models.boundaries)
                    if any(one.is_sure for one in self._examination.settle(segments, place, ref)):
                        break
