"""The neighbours of a library video's own views, window after window."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from clipmatch_services.matching.config import DUPLICATES, RetrieveSettings
from clipmatch_services.matching.reference import Neighbour, Reference
from clipmatch_services.matching.retrieve.neighbours import cosine_of, neighbour_lists

SAME_COSINE = 0.05  # between two copies of one keyframe
CLEAR_COSINE = cosine_of(RetrieveSettings.chance_similarity)
_SETTINGS = replace(RetrieveSettings(), neighbours=DUPLICATES.max_partners * 4 // 3)


class Lookups:
    """A picture that airs n times has n neighbours at each airing, so its airings share one list."""

    def __init__(self, library: Reference, own_id: str, for_clips: bool) -> None:
        """`own_id` is that of the video's content."""
        self.library, self.own_id, self._for_clips = library, own_id, for_clips
        self._long_lists: LRUCache[bytes, list[Neighbour]] = LRUCache(_SETTINGS.max_neighbours, len)  # by vector

    def lists(self, vectors: NDArray[np.float16]) -> Iterator[tuple[int, list[Neighbour]]]:
        """Each vector's row and its neighbours, best first."""
        shared = self._shared(vectors)
        yield from shared.items()
        rows = [row for row in range(len(vectors)) if row not in shared]
        for at, hits in neighbour_lists(vectors[rows], self.library, _SETTINGS, self._is_crowded_by_itself):
            if len(hits) > _SETTINGS.neighbours:
                self._long_lists[vectors[rows[at]].tobytes()] = hits
            yield rows[at], hits

    def _shared(self, vectors: NDArray[np.float16]) -> dict[int, list[Neighbour]]:
        if not (keys := list(self._long_lists)) or not len(vectors):
            return {}
        known = np.frombuffer(b"".join(keys), vectors.dtype).reshape(len(keys), -1)
        cosines = vectors.astype(np.float32) @ known.T.astype(np.float32)
        rows = np.flatnonzero(cosines.max(axis=1) >= 1 - SAME_COSINE / 2).tolist()
        return {row: self._long_lists[keys[cosines[row].argmax()]] for row in rows}

    def _is_crowded_by_itself(self, hits: list[Neighbour]) -> bool:
        others = sum(hit.content.id != self.own_id for hit in hits)
        # A list of a clip's airings need only hold its copies, and not every shot that resembles one.
        floor = hits[0].cosine - SAME_COSINE if self._for_clips else CLEAR_COSINE
        is_short = len(hits) < DUPLICATES.max_partners**2
        return others < RetrieveSettings.neighbours and hits[-1].cosine >= floor and is_short
