"""The self-organising tree map, which tells the results that belong with the query from those that merely came next."""

import numpy as np
from numpy.typing import NDArray

from clipmatch_services.common.vectors import Vector, Vectors
from clipmatch_services.matching.similar.rbf import squared_distances

_PASSES = 3
_DECAY = 4.0  # of the threshold, in e-foldings over all the passes
_LAST_THRESHOLD = 0.7  # of the results' median distance from the query


def grow(samples: Vectors, first_threshold: float, last_threshold: float) -> Vectors:
    """The nodes. A sample pulls its nearest node, or becomes a node if that is beyond a falling threshold."""
    nodes, wins = [samples[0].copy()], [1]
    steps = _PASSES * len(samples)
    for step in range(steps):
        sample = samples[step % len(samples)]
        distances = np.linalg.norm(np.array(nodes) - sample, axis=1)
        winner = int(distances.argmin())
        if distances[winner] > last_threshold + (first_threshold - last_threshold) * np.exp(-_DECAY * step / steps):
            nodes.append(sample.copy())
            wins.append(1)
        else:
            wins[winner] += 1
            nodes[winner] += (sample - nodes[winner]) / wins[winner]
    return np.array(nodes)


def belong_with(query: Vector, results: Vectors) -> NDArray[np.bool_]:
    """Which results fall to the same node as the query."""
    if not len(results):
        return np.zeros(0, bool)
    samples, distances = np.vstack([query, results]), np.linalg.norm(results - query, axis=1)
    nodes = grow(samples, distances.max(), _LAST_THRESHOLD * float(np.median(distances)))
    winners = squared_distances(samples, nodes).argmin(axis=1)
    return np.asarray(winners[1:] == winners[0])
