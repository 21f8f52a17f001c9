"""A library, read through the index service."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from clipmatch.v1 import index_pb2, index_pb2_grpc, match_pb2, media_pb2
from clipmatch_services.common import tracks
from clipmatch_services.common.pictures import Box
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.reference import Content, Neighbour, Reading
from clipmatch_services.matching.retrieve.sound import SoundCandidate, SoundReading, TimeMap
from clipmatch_services.matching.sound_window import SoundWindow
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

    def similar_sounds(
        self, window: SoundWindow, hurry: bool = False, second_look: bool = False
    ) -> tuple[list[SoundCandidate], int]:
        options, track = self._options, tracks.pack(window.sound)
        found = self._index.FindSounds(
            index_pb2.FindSoundsRequest(
                collection=options.collection,
                sound_track=track,
                filter=options.filter,
                hurry=hurry,
                second_look=second_look,
            )
        )
        contents = [Content(content.id, content.videos) for content in found.contents]
        lines = (TimeMap(window.sound_start + place.query_time, place.time, place.rate) for place in found.places)
        return [
            SoundCandidate(contents[place.content], line, place.significance)
            for place, line in zip(found.places, lines, strict=True)
        ], found.left_out

    def read(self, places: Sequence[tuple[Content, Span]], pictures: bool = False) -> Iterator[Reading]:
        return (partial(_footage, *place) for place in self._in_batches(places, pictures))

    def read_sounds(self, places: Sequence[tuple[Content, Span]]) -> Iterator[SoundReading]:
        return (partial(_sound, *place) for place in self._in_batches(places, pictures=False))

    def _in_batches(
        self, places: Sequence[tuple[Content, Span]], pictures: bool
    ) -> Iterator[tuple[Callable[[], Chunks], Content, Span]]:
        for first in range(0, len(places), _PLACES_A_CALL):
            batch = places[first : first + _PLACES_A_CALL]
            chunks = cache(partial(self._fetch, batch, pictures))
            yield from ((chunks, content, span) for content, span in batch)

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
    return FingerprintWindow.of(_touching(chunks()[content.id], span), content.videos[0].header, span)


def _sound(chunks: Callable[[], Chunks], content: Content, span: Span) -> SoundWindow | None:
    return SoundWindow.of(_touching(chunks()[content.id], span), span)


def _touching(chunks: list[media_pb2.Chunk], span: Span) -> list[media_pb2.Chunk]:
    return [chunk for chunk in chunks if chunk.start < span.end and span.start <= chunk.end]
