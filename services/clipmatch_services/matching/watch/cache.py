"""A library that answers each question of a stream's overlapping windows only once."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from clipmatch.v1.media_pb2 import MEDIA_KIND_VIDEO
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.reference import Content, Neighbour, Reading, Reference
from clipmatch_services.matching.spans import Span

_LOOKUPS = 256  # more than a window has views
_CLIPS = 8
_LONGEST_CLIP_SECONDS = 120.0  # a longer video is read in the parts that are needed


class CachedReference:
    """It remembers a few seconds' worth, so that memory stays flat and new clips are seen. It leaves images out."""

    def __init__(self, library: Reference) -> None:
        self._library = library
        self._hits: dict[tuple[bytes, int], list[Neighbour]] = {}
        self._clips: dict[str, FingerprintWindow | None] = {}

    def forget(self, vectors: NDArray[np.float16]) -> None:
        """A picture that comes again is looked up again: the library may have changed."""
        stale = {vector.tobytes() for vector in vectors}
        self._hits = {key: hits for key, hits in list(self._hits.items())[-_LOOKUPS:] if key[0] not in stale}

    def nearest(self, vectors: NDArray[np.float16], count: int, min_cosine: float) -> list[Neighbour]:
        keys = [(vector.tobytes(), count) for vector in vectors]
        if new := list({key: row for row, key in enumerate(keys) if key not in self._hits}.values()):
            self._hits.update((keys[row], []) for row in new)
            for hit in self._library.nearest(vectors[new], count, min_cosine):
                if hit.content.videos[0].header.kind == MEDIA_KIND_VIDEO:
                    self._hits[keys[new[hit.vector]]].append(hit)
        return [hit._replace(vector=row) for row, key in enumerate(keys) for hit in self._hits[key]]

    def read(self, places: Sequence[tuple[Content, Span]], pictures: bool = False) -> Iterator[Reading]:
        for (content, span), read in zip(places, self._library.read(places, pictures), strict=True):
            is_short = content.duration <= _LONGEST_CLIP_SECONDS
            yield partial(self._part, content, span) if is_short else read

    def _part(self, content: Content, span: Span) -> FingerprintWindow | None:
        if not (clip := self._clips.pop(content.id, None)):
            [read] = self._library.read([(content, Span(0, _LONGEST_CLIP_SECONDS))], pictures=True)
            clip = read()
        self._clips = dict([*self._clips.items(), (content.id, clip)][-_CLIPS:])
        return clip and clip.part(span)
