"""A library, read through the index service."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from clipmatch.v1 import index_pb2, index_pb2_grpc, match_pb2, media_pb2
from clipmatch_services.common.pictures import Box
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.reference import Content, Neighbour, Reading
from clipmatch_services.matching.spans import Span

_PLACES_A_CALL = 8

Chunks = defaultdict[str, list[media_pb2.Chunk]]  # by content


class RemoteReference:
    def __init__(self, index: index_pb2_grpc.IndexServiceStub, options: match_pb2.MatchOptions, version: str) -> None:
        self._index, self._options, self._version = index, options, version

    def nearest(self, vectors: NDArray[np.float16], count: int, min_cosine: float) -> list[Neighbour]:
        found = self._index.FindNeighbours(
            index_pb2.FindNeighboursRequest(
                collection=self._options.collection,
                descriptor_version=self._version,
                vectors=vectors.tobytes(),
                count=count,
                min_cosine=min_cosine,
                filter=self._options.filter,
            )
        )
        contents = [Content(content.id, content.videos) for content in found.contents]
        regions = map(Box._make, np.reshape(found.region, (-1, 4)).tolist())
        holders = map(contents.__getitem__, found.content)
        return list(map(Neighbour, found.query, holders, found.time, found.shot, found.cosine, regions))

    def read(self, places: Sequence[tuple[Content, Span]], pictures: bool = False) -> Iterator[Reading]:
        for first in range(0, len(places), _PLACES_A_CALL):
            batch = places[first : first + _PLACES_A_CALL]
            chunks = cache(partial(self._fetch, batch, pictures))
            yield from (partial(_footage, chunks, content, span) for content, span in batch)

    def _fetch(self, places: Sequence[tuple[Content, Span]], pictures: bool) -> Chunks:
        ranges = [
            index_pb2.ContentRange(id=content.id, range=media_pb2.TimeRange(start=span.start, end=span.end))
            for content, span in places
        ]
        chunks: Chunks = defaultdict(list)
        request = index_pb2.ReadChunksRequest(collection=self._options.collection, ranges=ranges, pictures=pictures)
        for response in self._index.ReadChunks(request):
            chunks[response.id] += response.chunks
        return chunks


def _footage(chunks: Callable[[], Chunks], content: Content, span: Span) -> FingerprintWindow | None:
    touching = [chunk for chunk in chunks()[content.id] if chunk.start < span.end and span.start <= chunk.end]
    return FingerprintWindow.of(touching, content.videos[0].header, span)
