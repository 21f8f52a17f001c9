"""The one decision: from a segment's evidence to the probability that it is the same footage."""

from dataclasses import replace

from clipmatch_services.matching.config import VERIFY, Settings
from clipmatch_services.matching.evidence import Evidence
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.model import Model
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.verify.context import with_coverage, with_rest_found, with_rivals, with_support
from clipmatch_services.matching.verify.keyframes import with_keyframes


def accepted(segments: list[MatchedSegment], has_keyframes: bool) -> list[MatchedSegment]:
    """Only its detail tells a still picture from the next slide or the next photo of a burst."""
    return [segment for segment in segments if segment.is_verified and (has_keyframes or not segment.still)]


class Verifier:
    """Verifies the candidates of one window of a query."""

    def __init__(self, model: Model, settings: Settings) -> None:
        self._model, self._settings = model, settings
        self._earlier: list[MatchedSegment] = []

    def screen(self, segments: list[MatchedSegment]) -> list[MatchedSegment]:
        """Each segment's confidence from its motion and its rivals, with no picture decoded."""
        return self._judged(segments, with_rivals(segments, self._earlier))

    def verify(
        self, segments: list[MatchedSegment], query: FingerprintWindow, ref: FingerprintWindow
    ) -> list[MatchedSegment]:
        """The final confidence of one candidate's segments. Keyframes are compared for those that are in doubt."""
        segments = self.screen(segments)
        segments = self._judged(segments, with_support(segments))
        if self._settings.expects_whole:
            segments = self._judged(segments, with_coverage(segments, query.span))
        elif self._settings.tries_each_shot:
            segments = self._judged(segments, with_rest_found(segments, self._earlier, query.span))
        segments = self._judged(
            segments, [with_keyframes(one, query, ref) if self.doubts(one) else one.evidence for one in segments]
        )
        self._earlier += segments[: VERIFY.max_rivals - len(self._earlier)]  # the strongest come first
        return segments

    @staticmethod
    def doubts(segment: MatchedSegment) -> bool:
        return VERIFY.doubt < segment.confidence < 1 - VERIFY.doubt

    def _judged(self, segments: list[MatchedSegment], evidence: list[Evidence]) -> list[MatchedSegment]:
        judged = zip(segments, evidence, self._model.probabilities(evidence), strict=True)
        return [replace(segment, evidence=facts, confidence=probability) for segment, facts, probability in judged]
