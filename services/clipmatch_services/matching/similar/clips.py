"""Similar clips: the gap rule, MM, OM and DP of copy search, with edges that are weighed by appearance."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from clipmatch_services.matching import graph
from clipmatch_services.matching.config import AssembleSettings, RetrieveSettings
from clipmatch_services.matching.similar.rbf import Scores
from clipmatch_services.matching.similar.remote_embeddings import Embeddings, Excerpt

_WINDOW = 1.5  # of the query's shots: the most that one result may span


class Clip(NamedTuple):
    excerpt: Excerpt
    similarity: graph.Similarity
    pairs: list[tuple[int, int]]  # a shot of the query, and a position in the embeddings


def similar_clips(similarities: Scores, embeddings: Embeddings) -> Iterator[Clip]:
    """Clips that do not overlap, given the similarity of each query shot (a row) to each look (a column)."""
    weights = np.where(similarities > RetrieveSettings.edge_threshold, similarities, 0)
    by_content: defaultdict[str, dict[int, int]] = defaultdict(dict)
    for column in np.flatnonzero(weights.any(axis=0)).tolist():
        by_content[embeddings.excerpts[column].content][embeddings.numbers[column]] = column
    for content, columns in by_content.items():
        numbers = sorted(columns)
        for candidate in graph.gap_rule(numbers, RetrieveSettings.shot_gap):
            first, last = numbers[candidate][0], numbers[candidate][-1]
            shots = [columns.get(shot, -1) for shot in range(first, last + 1)]
            for start, similarity in _best_windows(weights[:, shots] * (np.array(shots) >= 0)):
                pairs = [(row, shots[start + column]) for row, column in similarity.pairs]
                excerpts = [embeddings.excerpts[column] for _, column in pairs]
                yield Clip(Excerpt(content, min(excerpts).start, max(excerpts).end), similarity, pairs)


def _best_windows(weights: Scores) -> Iterator[tuple[int, graph.Similarity]]:
    """A scene can be one long candidate. This takes its best window, removes that, and repeats."""
    query_shots, shots = weights.shape
    needed, longest = math.ceil(RetrieveSettings.matched_share * query_shots), int(_WINDOW * query_shots)
    starts = range(0, shots - needed + 1, max(query_shots // 8, 1))
    spans = {(start, min(start + length, shots)) for start in starts for length in (query_shots, longest)}
    windows = dict(filter(None, (_matched(weights, *span, needed) for span in spans)))
    while windows:
        (start, end), best = max(windows.items(), key=lambda window: (window[1].score, -window[0][0]))
        yield start, best
        clipped = [span for span in windows if span[0] < end and start < span[1]]
        for first, last in clipped:
            del windows[first, last]
        rest = {span for first, last in clipped for span in ((first, start), (end, last))}
        windows.update(filter(None, (_matched(weights, *span, needed) for span in rest)))


def _matched(weights: Scores, start: int, end: int, needed: int) -> tuple[tuple[int, int], graph.Similarity] | None:
    """A window's similarity once it is trimmed to its paired shots, or None if MM rules it out."""
    window = weights[:, start:end]
    if end - start < needed or graph.maximum_matching_size(window > 0) < needed:
        return None
    paired = [start + column for _, column in graph.optimal_matching(window)]
    start, end = min(paired), max(paired) + 1
    return (start, end), graph.clip_similarity(weights[:, start:end], AssembleSettings())
