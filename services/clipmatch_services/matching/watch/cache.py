"""A reference that answers each question of a stream's overlapping windows only once."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from clipmatch.v1.media_pb2 import MEDIA_KIND_VIDEO
from clipmatch_services.matching.config import WATCH
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.reference import Content, Neighbour, Reading, Reference
from clipmatch_services.matching.spans import Span


class CachedReference:
    """It holds a few seconds' worth, so that memory stays flat and new clips are seen. It leaves images out."""

    def __init__(self, reference: Reference) -> None:
        self._reference = reference
        self._lists: LRUCache[tuple[bytes, int], list[Neighbour]] = LRUCache(256)  # more than a window has views
        self._clips: LRUCache[str, FingerprintWindow | None] = LRUCache(WATCH.cached_clips)

    def forget(self, vectors: NDArray[np.float16]) -> None:
        """A picture that comes again is looked up again: the library may have changed."""
        stale = {vector.tobytes() for vector in vectors}
        for key in [key for key in self._lists if key[0] in stale]:
            del self._lists[key]

    def nearest(self, vectors: NDArray[np.float16], count: int, min_cosine: float) -> list[Neighbour]:
        keys = [(vector.tobytes(), count) for vector in vectors]
        lists = {key: self._lists[key] for key in keys if key in self._lists}
        if new := list({key: row for row, key in enumerate(keys) if key not in lists}.values()):
            lists |= {keys[row]: [] for row in new}
            for found in self._reference.nearest(vectors[new], count, min_cosine):
                if found.content.videos[0].header.kind == MEDIA_KIND_VIDEO:
                    lists[keys[new[found.vector]]].append(found)
            self._lists.update(lists)
        return [found._replace(vector=row) for row, key in enumerate(keys) for found in lists[key]]

    def read(self, places: Sequence[tuple[Content, Span]], pictures: bool = False) -> Iterator[Reading]:
        for (content, span), read in zip(places, self._reference.read(places, pictures), strict=True):
            yield partial(self._part, content, span) if content.duration <= WATCH.max_cached_seconds else read

    def _part(self, content: Content, span: Span) -> FingerprintWindow | None:
        if not (clip := self._clips.get(content.id)):
            [read] = self._reference.read([(content, Span(0, WATCH.max_cached_seconds))], pictures=True)
            clip = self._clips[content.id] = read()
        return clip and clip.part(span)
