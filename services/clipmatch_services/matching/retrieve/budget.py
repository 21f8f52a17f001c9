"""Early stopping for weak candidates. In a large library chance makes thousands, and each takes milliseconds."""

from collections import Counter
from math import inf
from statistics import median

from clipmatch_services.matching.config import RetrieveSettings
from clipmatch_services.matching.retrieve.candidates import Candidate
from clipmatch_services.matching.spans import Span


class VerificationBudget:
    """The outcomes so far in one window, whose candidates come strongest first."""

    def __init__(self, settings: RetrieveSettings) -> None:
        self._settings = settings
        self._failures: Counter[tuple[float, float]] = Counter()  # in a row, by their limit and by keyframe
        self._explained: list[Span] = []
        self.given_up = 0  # candidates that were more alike than chance makes them, and yet were not tried

    def allows(self, candidate: Candidate) -> bool:
        times = [edge.query_time for edge in candidate.best_edges]
        is_chance = self._is_at_chance_level(candidate)
        # One keyframe at chance level says too little to look for another source of footage that has one.
        if is_chance and candidate.required == 1 and all(any(s.holds(t) for s in self._explained) for t in times):
            return False
        limit = self._limit(candidate)
        is_allowed = median(self._failures[limit, time] for time in times) < limit
        self.given_up += not (is_allowed or is_chance)
        return is_allowed

    def record(self, candidate: Candidate, verified: list[Span]) -> None:
        """`verified` has the parts of the query that the candidate turned out to hold."""
        self._explained += verified[: self._settings.max_failures**2 - len(self._explained)]
        limit = self._limit(candidate)
        for key in ((limit, edge.query_time) for edge in candidate.best_edges):
            self._failures[key] = 0 if verified else self._failures[key] + 1

    def _is_at_chance_level(self, candidate: Candidate) -> bool:
        return candidate.best_edges[0].similarity < self._settings.chance_similarity

    def _limit(self, candidate: Candidate) -> float:
        settings, edges = self._settings, candidate.best_edges
        if self._is_at_chance_level(candidate):
            return settings.max_chance_failures
        is_weak = edges[0].similarity < settings.high_similarity and len(edges) < RetrieveSettings.counted_keyframes
        return settings.max_failures if is_weak else inf
