"""Streams of a fingerprint's parts. Each function starts its call at once, on the RPC's own thread."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Protocol

from clipmatch.errors import NotFoundError
from clipmatch.v1 import features_pb2, index_pb2, segmentation_pb2
from clipmatch.v1.features_pb2_grpc import FeaturesServiceStub
from clipmatch.v1.index_pb2_grpc import IndexServiceStub
from clipmatch.v1.match_pb2 import MATCH_BY_SOUND, MatchOptions
from clipmatch.v1.media_pb2 import Part, TimeRange, Upload
from clipmatch.v1.segmentation_pb2 import SegmentOptions
from clipmatch.v1.segmentation_pb2_grpc import SegmentationServiceStub
from clipmatch.v1.video_pb2 import Video
from clipmatch_services.common.shards import ShardedIndex, Shards
from clipmatch_services.common.wiring import Wiring
from clipmatch_services.gateway.fingerprint_file import files
from clipmatch_services.gateway.spool import Scratch


class QueryOptions(Protocol):
    """The options of any call that takes either an upload or a video of the library."""

    collection: str
    query_video: str


class Fingerprints:
    def __init__(self, wiring: Wiring) -> None:
        self.scratch = Scratch(wiring.scratch_bytes)
        self._wiring = wiring
        self._segmentation = SegmentationServiceStub(wiring.channel("segmentation"))
        self._features = FeaturesServiceStub(wiring.channel("features"))
        self._index = IndexServiceStub(wiring.channel("index"))

    def of_query(
        self,
        query: QueryOptions,
        upload: Iterable[Upload],
        stretch: TimeRange | None = None,
        *,
        decoding: SegmentOptions | None = None,
        pictures: bool = True,
    ) -> Iterator[Part]:
        """The stored video that the query names, or else its upload, which by default is decoded over the same stretch.

        Without `pictures`, a stored video's keyframes are not read.
        """
        if query.query_video:
            return self.stored(query.collection, query.query_video, stretch, pictures)
        return self.decoded(upload, decoding or SegmentOptions(range=stretch))

    def for_matching(self, options: MatchOptions, upload: Iterable[Upload], *, hashed: bool = False) -> Iterator[Part]:
        """With `hashed`, a query that is a whole file says which file it is."""
        stretch = options.query_range if options.HasField("query_range") else None
        decoding = SegmentOptions(range=stretch, hash_content=hashed and not stretch)
        parts = self.of_query(options, upload, stretch, decoding=decoding, pictures=options.by != MATCH_BY_SOUND)
        return parts if options.by == MATCH_BY_SOUND else self.described(parts, as_query=True)

    def decoded(self, upload: Iterable[Upload], options: SegmentOptions) -> Iterator[Part]:
        is_fingerprint, upload = files.recognise(upload, self._wiring.embedded)
        if is_fingerprint:
            return files.parts_of(upload, options, self.scratch)
        kind = segmentation_pb2.SegmentRequest
        requests = chain([kind(options=options)], (kind(upload=piece) for piece in upload))
        return (response.part for response in self._segmentation.Segment(requests))

    def described(self, parts: Iterable[Part], as_query: bool) -> Iterator[Part]:
        requests = (features_pb2.DescribeRequest(part=part, as_query=as_query) for part in parts)
        return (response.part for response in self._features.Describe(requests))

    def stored(
        self, collection: str, name: str, stretch: TimeRange | None, pictures: bool, views: bool = False
    ) -> Iterator[Part]:
        video = self.video(collection, name)
        ranges = [index_pb2.ContentRange(name=name, range=stretch)]
        read = self._index.ReadChunks(
            index_pb2.ReadChunksRequest(collection=video.collection, ranges=ranges, pictures=pictures, views=views)
        )
        chunks = (Part(chunk=chunk) for response in read for chunk in response.chunks)
        return chain([Part(header=video.header)], chunks, [Part(summary=video.summary)])

    def video(self, collection: str, name: str) -> Video:
        for video in ShardedIndex(Shards(self._wiring, collection)).named([name]).values():
            return video
        raise NotFoundError(f"The library has no video named {name}.")
