"""Gives up on weak candidates. In a large library chance makes thousands, and each proof takes milliseconds."""

from collections import Counter
from math import inf
from statistics import median

from clipmatch_services.matching.config import Settings
from clipmatch_services.matching.retrieve.candidates import Candidate
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.spans import Span


class VerificationBudget:
    """The outcomes so far in one window, whose candidates come strongest first."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._failures: Counter[tuple[float, float]] = Counter()  # in a row, by patience and keyframe
        self._explained: set[Span] = set()

    def is_worth_trying(self, candidate: Candidate) -> bool:
        times = [edge.query_time for edge in candidate.best_edges]
        if not self._settings.faint_alternatives and self._is_faint(candidate) and all(map(self._is_explained, times)):
            return False
        patience = self._patience(candidate)
        return median(self._failures[patience, time] for time in times) < patience

    def record(self, candidate: Candidate, verified: list[MatchedSegment]) -> None:
        self._explained.update(segment.query for segment in verified if segment.moves_alike)
        patience = self._patience(candidate)
        for key in ((patience, edge.query_time) for edge in candidate.best_edges):
            self._failures[key] = 0 if verified else self._failures[key] + 1

    def _is_explained(self, time: float) -> bool:
        return any(span.holds(time) for span in self._explained)

    def _is_faint(self, candidate: Candidate) -> bool:
        return candidate.best_edges[0].similarity < self._settings.faint_similarity

    def _patience(self, candidate: Candidate) -> float:
        settings, edges = self._settings, candidate.best_edges
        if self._is_faint(candidate):
            return settings.faint_failures
        is_slight = edges[0].similarity < settings.slight_similarity and len(edges) <= settings.slight_keyframes
        return settings.slight_failures if is_slight else inf
