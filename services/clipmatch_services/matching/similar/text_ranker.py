"""Ranks shots by a description in words.

A description's vector lies far from every picture's, so it cannot be one of the examples that feedback learns from.
The network is learned from pictures alone, and its score is added to the log-odds that the description gives.
"""

import math
from collections.abc import Sequence
from itertools import compress

import numpy as np

from clipmatch.errors import InvalidInputError
from clipmatch.v1.looks_pb2 import Facet
from clipmatch_services.common.descriptions import STRETCHES_PER_SHOT
from clipmatch_services.common.vectors import FEEDBACK_RESULTS, Vectors
from clipmatch_services.matching.similar import feedback, sotm
from clipmatch_services.matching.similar.rankers import Found, Ranker
from clipmatch_services.matching.similar.rbf import Scores
from clipmatch_services.matching.similar.remote_embeddings import RemoteEmbeddings

FEEDBACK_WEIGHT = 8.0  # log-odds between what is just like a liked shot, and what is nothing like any
_STAND_INS = 3  # of the best results, which count as liked while the only marks are unliked
_SPARE = 384  # rows to fetch beyond those wanted: the index's error is large beside the range of these cosines


class TextRanker(Ranker):
    def __init__(self, facet: Facet, embeddings: RemoteEmbeddings, learner: feedback.Learner) -> None:
        super().__init__(facet, embeddings, learner)
        if not (len(facet.looks) == 1 and abs(facet.min_cosine) <= 1 and 0 < facet.slope < math.inf):
            raise InvalidInputError("The profile is damaged. Give the query itself.", "BAD_PROFILE")
        self._has_learned = facet.HasField("network")

    def learn(self, liked: Sequence[Vectors], unliked: Sequence[Vectors]) -> None:
        self._has_learned = False
        if liked := liked or [found.vectors for found in self.rank(_STAND_INS)]:
            self.network = self._learner(self._pooled(liked), self._pooled(unliked), self.facet.kind.reach)
            self._has_learned = True

    def rank(self, count: int) -> list[Found]:
        """The best stretch of each shot."""
        probes = np.vstack([self._query, self._probes()]) if self._has_learned else self._query
        embeddings = self.embeddings.nearest(probes, 2 * count + _SPARE)
        odds = self._log_odds(embeddings.vectors)
        best: dict[tuple[str, int], Found] = {}
        for at in np.argsort(-odds, kind="stable").tolist():
            excerpt, score = embeddings.excerpts[at], (1 + math.tanh(odds[at] / 2)) / 2
            shot = excerpt.content, embeddings.numbers[at] // STRETCHES_PER_SHOT
            best.setdefault(shot, Found(excerpt, score, embeddings.vectors[at : at + 1]))
        return list(best.values())[:count]

    def pseudo_positives(self, results: Sequence[Vectors]) -> tuple[list[int], list[Vectors]]:
        """The best result takes the query's place in the tree map."""
        if not results:
            return [], []
        best, *others = results[:FEEDBACK_RESULTS]
        alike = sotm.belong_with(self._pooled([best])[0], self._pooled(others))
        return list(range(1 + len(others))), [best, *compress(others, alike)]

    def _log_odds(self, vectors: Vectors) -> Scores:
        odds = self.facet.slope * (vectors @ self._query[0] - self.facet.min_cosine)
        if self._has_learned:
            odds = odds + FEEDBACK_WEIGHT * (self.network.scores(vectors) - 0.5)
        return np.asarray(odds, np.float64)
