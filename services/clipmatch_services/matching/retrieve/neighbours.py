"""The nearest stored keyframes of each of a query's views."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from clipmatch_services.matching.config import RetrieveSettings
from clipmatch_services.matching.reference import Neighbour, Reference

_SCALE = 0.5 / (1 - RetrieveSettings.cosine_at_half)


def similarity_of(cosine: float) -> float:
    return min(1.0, 1 - (1 - cosine) * _SCALE)


def cosine_of(similarity: float) -> float:
    return 1 - (1 - similarity) / _SCALE


def neighbour_lists(
    vectors: NDArray[np.float16],
    reference: Reference,
    settings: RetrieveSettings,
    wants_more: Callable[[list[Neighbour]], bool] | None = None,
) -> Iterator[tuple[int, list[Neighbour]]]:
    """Each vector's row and its neighbours, best first. A full list is asked for again, longer, if `wants_more`.

    By default that is while its last neighbour is clearly above chance, since a spot may have aired thousands of times.
    """
    clear = cosine_of(settings.chance_similarity) + 1 / 32
    pending, count = list(range(len(vectors))), settings.neighbours
    while pending:
        lists: defaultdict[int, list[Neighbour]] = defaultdict(list)
        for neighbour in reference.nearest(vectors[pending], count, cosine_of(settings.edge_threshold)):
            lists[pending[neighbour.vector]].append(neighbour)
        pending = []
        for row, found in lists.items():
            found.sort(key=lambda neighbour: -neighbour.cosine)
            is_full = count <= len(found) and count < settings.max_neighbours
            if is_full and (wants_more(found) if wants_more else found[-1].cosine > clear):
                pending.append(row)
            else:
                yield row, found
        count = min(count * settings.widening, settings.max_neighbours)
