"""One round of look-alike search: learn from the marks, rank under each facet, and fuse."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from clipmatch.errors import InvalidInputError
from clipmatch.looks import BY_SHOTS, BY_TEXT, DEFAULT_TOP, MAX_RESULTS
from clipmatch.v1.look_services_pb2_grpc import LookIndexServiceStub
from clipmatch.v1.looks_pb2 import Facet, SimilarOptions
from clipmatch_services.common.vectors import FEEDBACK_RESULTS
from clipmatch_services.matching.similar import feedback, fusion
from clipmatch_services.matching.similar.rankers import Found, Ranker, ShotsRanker
from clipmatch_services.matching.similar.remote_embeddings import RemoteEmbeddings, marked
from clipmatch_services.matching.similar.text_ranker import TextRanker

_FUSED = 200  # the least that each facet brings to a fusion, so that a short list is the head of a long one


def look_alikes(index: LookIndexServiceStub, options: SimilarOptions) -> list[Found]:
    """Best first. What is learned is left in the options' profile."""
    top = options.top or DEFAULT_TOP
    if not 0 < top <= MAX_RESULTS:
        raise InvalidInputError(f"Ask for 1 to {MAX_RESULTS} results.", "BAD_TOP")
    if (learner := feedback.LEARNERS.get(options.feedback or feedback.DEFAULT)) is None:
        raise InvalidInputError(f"The methods of feedback are {', '.join(feedback.LEARNERS)}.", "BAD_FEEDBACK")
    rankers = [_ranker(index, options, facet, learner) for facet in options.profile.facets if facet.looks]
    for ranker in rankers:
        _learn(ranker, options)
    if len(rankers) > 1:
        return _fused(rankers, max(top, _FUSED), options.whole)[:top]
    return _ranked(rankers[0], top, options.whole) if rankers else []


def _ranker(index: LookIndexServiceStub, options: SimilarOptions, facet: Facet, learner: feedback.Learner) -> Ranker:
    if facet.by == BY_TEXT:
        return TextRanker(facet, RemoteEmbeddings(index, options, facet.kind, whole=False), learner)
    by_shots = facet.by == BY_SHOTS
    embeddings = RemoteEmbeddings(index, options, facet.kind, options.whole and not by_shots)
    return (ShotsRanker if by_shots else Ranker)(facet, embeddings, learner)


def _learn(ranker: Ranker, options: SimilarOptions) -> None:
    liked, unliked = (
        [vectors for vectors in ranker.embeddings.read(marked(marks)) if len(vectors)]
        for marks in (options.liked, options.unliked)
    )
    if liked or unliked:
        ranker.learn(liked, unliked)
    best = ranker.rank(2 * FEEDBACK_RESULTS) if options.auto else []  # some may be copies, which are passed over
    _, pseudo_positives = ranker.pseudo_positives([found.vectors for found in best])
    if pseudo_positives:
        ranker.learn(liked + pseudo_positives, unliked)
    if liked or unliked or pseudo_positives:
        ranker.facet.network.CopyFrom(ranker.network.message())


def _ranked(ranker: Ranker, count: int, whole: bool) -> list[Found]:
    if not (whole and isinstance(ranker, ShotsRanker | TextRanker)):
        return ranker.rank(count)
    best: dict[str, Found] = {}
    for found in ranker.rank(MAX_RESULTS):
        best.setdefault(found.excerpt.content, found)
    return list(best.values())[:count]


def _fused(rankers: Sequence[Ranker], count: int, whole: bool) -> list[Found]:
    """Clips can be found only by shots, so if that is a facet, the others merely reorder what it finds."""
    finders = [ranker for ranker in rankers if isinstance(ranker, ShotsRanker)] or rankers
    pool = {found.excerpt: found for ranker in finders for found in _ranked(ranker, count, whole)}
    if not pool:
        return []
    own = np.array([found.score for found in pool.values()])
    rankings = [own if isinstance(ranker, ShotsRanker) else ranker.scores(list(pool)) for ranker in rankers]
    scores = fusion.fuse(rankings, [fusion.SOUND_WEIGHT if each.facet.kind.of_sound else 1 for each in rankers])
    fused = (replace(found, score=score) for found, score in zip(pool.values(), scores.tolist(), strict=True))
    return sorted(fused, key=lambda found: (-found.score, found.excerpt))  # ranks often tie
