"""The clip similarity of Peng, Ngo, Dong, Guo and Xiao, on a bipartite graph of query shots and candidate shots.

Every function takes the graph as a (query shots, candidate shots) matrix in which 0 means no edge.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching, min_weight_full_bipartite_matching

from clipmatch_services.matching.config import AssembleSettings

Pair = tuple[int, int]


@dataclass(frozen=True)
class Similarity:
    pairs: list[Pair]
    vision: float
    order: float
    interference: float
    score: float


def gap_rule(
    shots: Sequence[int], max_shots: int, times: Sequence[float] = (), max_seconds: float = math.inf
) -> list[slice]:
    """Divides similar shots, which come in order, wherever two are further apart than either limit."""
    apart = np.diff(shots) > max_shots
    if times:
        apart |= np.diff(times) > max_seconds
    return [slice(*pair) for pair in pairwise([0, *(np.flatnonzero(apart) + 1).tolist(), len(shots)])]


def maximum_matching_size(edges: NDArray[np.bool_]) -> int:
    """MM: the most shots that can be paired one to one."""
    return int(np.count_nonzero(maximum_bipartite_matching(csr_array(edges)) >= 0))


def optimal_matching(weights: NDArray[np.floating]) -> list[Pair]:
    """OM: the one-to-one pairs of the greatest total weight, in the query's order."""
    # Each query shot gets a spare partner, so that all can be paired; every edge is raised alike to keep it an edge.
    graph = csr_array(np.hstack([np.where(weights > 0, weights + 1, 0), np.eye(len(weights))]))
    rows, columns = min_weight_full_bipartite_matching(graph, maximize=True)
    return [(int(row), int(column)) for row, column in zip(rows, columns, strict=True) if column < weights.shape[1]]


def longest_in_order(pairs: Sequence[Pair]) -> int:
    """DP: the longest common subsequence. The pairs are one to one, so it is a longest increasing subsequence."""
    lowest_ends: list[int] = []
    for _, column in sorted(pairs):
        length = bisect_left(lowest_ends, column)
        lowest_ends[length : length + 1] = [column]
    return len(lowest_ends)


def clip_similarity(weights: NDArray[np.floating], settings: AssembleSettings) -> Similarity:
    query_shots, candidate_shots = weights.shape
    pairs = optimal_matching(weights)
    vision = sum(float(weights[pair]) for pair in pairs) / query_shots
    order = longest_in_order(pairs) / query_shots
    interference = 2 * len(pairs) / (query_shots + candidate_shots)
    score = (
        settings.vision_weight * vision + settings.order_weight * order + settings.interference_weight * interference
    )
    return Similarity(pairs, vision, order, interference, score)
