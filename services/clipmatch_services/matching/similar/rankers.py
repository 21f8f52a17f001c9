"""Ranks a library under one facet of a profile: by the network over one descriptor, or by pairing shots."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from clipmatch.errors import InvalidInputError
from clipmatch.v1.looks_pb2 import Facet, LookAlike
from clipmatch.v1.match_pb2 import ShotPair
from clipmatch_services.common.vectors import Vector, Vectors, unit, unpack
from clipmatch_services.matching.similar import feedback, sotm
from clipmatch_services.matching.similar.clips import Clip, similar_clips
from clipmatch_services.matching.similar.rbf import MOST_CENTRES, Network, Scores, squared_distances
from clipmatch_services.matching.similar.remote_looks import Looks, Place, RemoteLooks

_SPARE = 64  # looks to fetch beyond those wanted: the index is approximate, and knows nothing of the network
_MOST_PROBES = 4  # centres around which to look, besides their weighted mean


@dataclass(frozen=True)
class Found:
    place: Place
    score: float
    vectors: Vectors = field(repr=False)  # of its shots
    details: LookAlike | None = None


class Ranker:
    def __init__(self, facet: Facet, looks: RemoteLooks, learner: feedback.Learner) -> None:
        self.facet, self.looks, self._learner = facet, looks, learner
        dimensions = facet.kind.dimensions
        self._query = unpack(b"".join(look.vector for look in facet.looks), dimensions)
        if not len(facet.looks) == len(self._query) <= MOST_CENTRES:
            raise InvalidInputError(
                f"Comparing by shots takes up to {MOST_CENTRES} of them. Use a part of the query, or --by neural.",
                "TOO_MANY_SHOTS",
            )
        plain = Network.around(self._query, facet.kind.reach)
        self.network = Network.of(facet.network, dimensions) if facet.HasField("network") else plain

    def learn(self, liked: Sequence[Vectors], unliked: Sequence[Vectors]) -> None:
        """Each mark is given as the vectors of its shots."""
        positive, negative = np.vstack([self._query, self._pooled(liked)]), self._pooled(unliked)
        self.network = self._learner(positive, negative, self.facet.kind.reach)

    def rank(self, count: int) -> list[Found]:
        looks = self.looks.nearest(self._probes(), count + _SPARE)
        scores = self.network.scores(looks.vectors)
        best = np.argsort(-scores, kind="stable")[:count].tolist()
        return [Found(looks.places[at], scores[at], looks.vectors[at : at + 1]) for at in best]

    def scores(self, places: Sequence[Place]) -> Scores:
        """NaN for a place with nothing to describe."""
        held = self.looks.read([place.message() for place in places])
        scores = np.full(len(places), np.nan)
        scores[[len(vectors) > 0 for vectors in held]] = self.network.scores(self._pooled(held))
        return scores

    def kindred(self) -> list[Vectors]:
        """Those of the best results that the tree map puts with the query."""
        query, best = unit(self._query.mean(axis=0)), [found.vectors for found in self.rank(2 * sotm.JUDGED)]
        is_new = np.linalg.norm(self._pooled(best) - query, axis=1) > sotm.COPY * self.facet.kind.reach
        results = list(compress(best, is_new))[: sotm.JUDGED]
        belong = sotm.belong_with(query, self._pooled(results))
        return list(compress(results, belong))

    def _pooled(self, marks: Sequence[Vectors]) -> Vectors:
        means = [vectors.mean(axis=0) for vectors in marks if len(vectors)]
        return unit(np.reshape(means, (-1, self.facet.kind.dimensions)))

    def _probes(self) -> Vectors:
        """Where the network is high: the mean of its centres, and the wanted centres farthest from those chosen."""
        centres, heights = self.network.centres, self.network.heights
        wanted = centres[self.network.scores(centres) > 0.5] if len(centres) > 1 else centres[:0]
        probes: list[Vector] = [unit(heights @ centres)]
        for _ in range(min(len(wanted), _MOST_PROBES)):
            probes.append(unit(wanted[squared_distances(wanted, np.array(probes)).min(axis=1).argmax()]))
        return np.array(probes)


class ShotsRanker(Ranker):
    """Its network has one function for each of the query's shots, whose response is the weight of an edge."""

    def learn(self, liked: Sequence[Vectors], unliked: Sequence[Vectors]) -> None:
        """Query modification, of each shot by the shot that is most like it in each mark."""

        def partners(shot: Vector, marks: Sequence[Vectors]) -> Vectors:
            nearest = [vectors[np.argmax(vectors @ shot)] for vectors in marks if len(vectors)]
            return np.reshape(nearest, (-1, len(shot)))

        moved = [
            feedback.modified_query(np.vstack([shot, partners(shot, liked)]), partners(shot, unliked))
            for shot in self._query
        ]
        self.network = Network.around(np.array(moved), self.facet.kind.reach)

    def rank(self, count: int) -> list[Found]:
        if len(self.network.centres) != len(self._query):
            raise InvalidInputError("The profile is damaged. Give the query itself.", "BAD_PROFILE")
        least_cosine = 1 - self.facet.kind.reach**2 / 2
        looks = self.looks.nearest(self.network.centres, 2 * count + _SPARE, least_cosine)
        similarities = self.network.responses(looks.vectors).T
        clips = sorted(similar_clips(similarities, looks), key=lambda clip: (-clip.similarity.score, clip.place))
        return [self._found(clip, looks, similarities) for clip in clips[:count]]

    def _found(self, clip: Clip, looks: Looks, similarities: Scores) -> Found:
        parts = clip.similarity
        details = LookAlike(vision=parts.vision, order=parts.order, interference=parts.interference)
        for row, column in clip.pairs:
            shot, (_, start, end) = self.facet.looks[row], looks.places[column]
            details.pairs.append(
                ShotPair(
                    query_start=shot.start,
                    query_end=shot.end,
                    start=start,
                    end=end,
                    similarity=similarities[row, column],
                )
            )
        return Found(clip.place, parts.score, looks.vectors[[column for _, column in clip.pairs]], details)
