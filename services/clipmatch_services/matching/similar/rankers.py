"""Ranks a library under one facet of a profile: by the network over one descriptor, or by pairing shots."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from clipmatch.errors import InvalidInputError
from clipmatch.v1.looks_pb2 import Facet, LookAlike
from clipmatch.v1.match_pb2 import ShotPair
from clipmatch_services.common.vectors import FEEDBACK_RESULTS, Vector, Vectors, unit, unpack
from clipmatch_services.matching.similar import feedback, sotm
from clipmatch_services.matching.similar.clips import Clip, similar_clips
from clipmatch_services.matching.similar.rbf import MAX_CENTRES, RadialNetwork, Scores, squared_distances
from clipmatch_services.matching.similar.remote_embeddings import Embeddings, Excerpt, RemoteEmbeddings

MIN_EXAMPLE_DISTANCE = 0.3  # of the bandwidth: a nearer result is a copy, which would shrink the network to a point
_SPARE = 64  # looks to fetch beyond those wanted: the index is approximate, and knows nothing of the network
MAX_PROBES = 4  # centres around which to look, besides their weighted mean


@dataclass(frozen=True)
class Found:
    excerpt: Excerpt
    score: float
    vectors: Vectors = field(repr=False)  # of its shots
    details: LookAlike | None = None


class Ranker:
    def __init__(self, facet: Facet, embeddings: RemoteEmbeddings, learner: feedback.Learner) -> None:
        self.facet, self.embeddings, self._learner = facet, embeddings, learner
        dimensions = facet.kind.dimensions
        self._query = unpack(b"".join(look.vector for look in facet.looks), dimensions)
        if not len(facet.looks) == len(self._query) <= MAX_CENTRES:
            raise InvalidInputError(
                f"Comparing by shots takes up to {MAX_CENTRES} of them. Use a part of the query, or --by neural.",
                "TOO_MANY_SHOTS",
            )
        plain = RadialNetwork.around(self._query, facet.kind.reach)
        self.network = RadialNetwork.of(facet.network, dimensions) if facet.HasField("network") else plain

    def learn(self, liked: Sequence[Vectors], unliked: Sequence[Vectors]) -> None:
        """Each mark is given as the vectors of its shots."""
        positive, negative = np.vstack([self._query, self._pooled(liked)]), self._pooled(unliked)
        self.network = self._learner(positive, negative, self.facet.kind.reach)

    def rank(self, count: int) -> list[Found]:
        embeddings = self.embeddings.nearest(self._probes(), count + _SPARE)
        scores = self.network.scores(embeddings.vectors)
        best = np.argsort(-scores, kind="stable")[:count].tolist()
        return [Found(embeddings.excerpts[at], scores[at], embeddings.vectors[at : at + 1]) for at in best]

    def scores(self, excerpts: Sequence[Excerpt]) -> Scores:
        """NaN for an excerpt with nothing to describe."""
        held = self.embeddings.read([excerpt.message() for excerpt in excerpts])
        scores = np.full(len(excerpts), np.nan)
        scores[[len(vectors) > 0 for vectors in held]] = self.network.scores(self._pooled(held))
        return scores

    def pseudo_positives(self, results: Sequence[Vectors]) -> tuple[list[int], list[Vectors]]:
        """Automatic feedback on results that come best first, each as the vectors of its shots.

        Returns the positions of those that were judged, and those that the tree map puts with the query.
        """
        is_new = self.distances(results) > MIN_EXAMPLE_DISTANCE * self.facet.kind.reach
        judged = np.flatnonzero(is_new)[:FEEDBACK_RESULTS].tolist()
        examples = [results[at] for at in judged]
        return judged, list(compress(examples, sotm.belong_with(self._centre, self._pooled(examples))))

    def distances(self, results: Sequence[Vectors]) -> Scores:
        """From the query as it was before any feedback."""
        return np.asarray(np.linalg.norm(self._pooled(results) - self._centre, axis=1), np.float64)

    @property
    def _centre(self) -> Vector:
        return unit(self._query.mean(axis=0))

    def _pooled(self, marks: Sequence[Vectors]) -> Vectors:
        means = [vectors.mean(axis=0) for vectors in marks if len(vectors)]
        return unit(np.reshape(means, (-1, self.facet.kind.dimensions)))

    def _probes(self) -> Vectors:
        """Where the network is high: the mean of its centres, and the wanted centres farthest from those chosen."""
        centres, heights = self.network.centres, self.network.heights
        wanted = centres[self.network.scores(centres) > 0.5] if len(centres) > 1 else centres[:0]
        probes: list[Vector] = [unit(heights @ centres)]
        for _ in range(min(len(wanted), MAX_PROBES)):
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
        self.network = RadialNetwork.around(np.array(moved), self.facet.kind.reach)

    def rank(self, count: int) -> list[Found]:
        if len(self.network.centres) != len(self._query):
            raise InvalidInputError("The profile is damaged. Give the query itself.", "BAD_PROFILE")
        min_cosine = 1 - self.facet.kind.reach**2 / 2
        embeddings = self.embeddings.nearest(self.network.centres, 2 * count + _SPARE, min_cosine)
        similarities = self.network.responses(embeddings.vectors).T
        clips = sorted(similar_clips(similarities, embeddings), key=lambda clip: (-clip.similarity.score, clip.excerpt))
        return [self._found(clip, embeddings, similarities) for clip in clips[:count]]

    def _found(self, clip: Clip, embeddings: Embeddings, similarities: Scores) -> Found:
        parts = clip.similarity
        details = LookAlike(vision=parts.vision, order=parts.order, interference=parts.interference)
        for row, column in clip.pairs:
            shot, (_, start, end) = self.facet.looks[row], embeddings.excerpts[column]
            details.pairs.append(
                ShotPair(
                    query_start=shot.start,
                    query_end=shot.end,
                    start=start,
                    end=end,
                    similarity=similarities[row, column],
                )
            )
        return Found(clip.excerpt, parts.score, embeddings.vectors[[column for _, column in clip.pairs]], details)
