"""Streams of a fingerprint's parts. Each function starts its call at once, on the RPC's own thread."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, TypeVar

from clipmatch.errors import InvalidInputError, NotFoundError
from clipmatch.v1 import features_pb2, index_pb2, segmentation_pb2
from clipmatch.v1.features_pb2_grpc import FeaturesServiceStub
from clipmatch.v1.index_pb2_grpc import IndexServiceStub
from clipmatch.v1.media_pb2 import Part, TimeRange, Upload
from clipmatch.v1.segmentation_pb2_grpc import SegmentationServiceStub
from clipmatch.v1.video_pb2 import Video
from clipmatch_services.common.wiring import Wiring
from clipmatch_services.gateway.portable import files

Request = TypeVar("Request")


def split(requests: Iterator[Any]) -> tuple[Any, Iterator[Upload]]:
    """The options that open a stream of requests, and the upload that follows them."""
    first = next(requests, None)
    if first is None or not first.HasField("options"):
        raise InvalidInputError("The first message must hold the options.", "PROTOCOL")
    return first.options, (request.upload for request in requests)


def after(options: object, parts: Iterable[Part], kind: Callable[..., Request]) -> Iterator[Request]:
    return chain([kind(options=options)], (kind(part=part) for part in parts))


class Fingerprints:
    def __init__(self, wiring: Wiring) -> None:
        self._embedded = wiring.embedded
        self._segmentation = SegmentationServiceStub(wiring.channel("segmentation"))
        self._features = FeaturesServiceStub(wiring.channel("features"))
        self._index = IndexServiceStub(wiring.channel("index"))

    def decoded(self, upload: Iterable[Upload], options: segmentation_pb2.SegmentOptions) -> Iterator[Part]:
        is_fingerprint, upload = files.recognise(upload, self._embedded)
        if is_fingerprint:
            return files.parts_of(upload, options)
        kind = segmentation_pb2.SegmentRequest
        requests = chain([kind(options=options)], (kind(upload=piece) for piece in upload))
        return (response.part for response in self._segmentation.Segment(requests))

    def described(self, parts: Iterable[Part], as_query: bool) -> Iterator[Part]:
        requests = (features_pb2.DescribeRequest(part=part, as_query=as_query) for part in parts)
        return (response.part for response in self._features.Describe(requests))

    def stored(self, collection: str, name: str, stretch: TimeRange | None, pictures: bool) -> Iterator[Part]:
        video = self.video(collection, name)
        ranges = [index_pb2.ContentRange(name=name, range=stretch)]
        read = self._index.ReadChunks(
            index_pb2.ReadChunksRequest(collection=collection, ranges=ranges, pictures=pictures)
        )
        chunks = (Part(chunk=chunk) for response in read for chunk in response.chunks)
        return chain([Part(header=video.header)], chunks, [Part(summary=video.summary)])

    def video(self, collection: str, name: str) -> Video:
        for video in self._index.LookUpVideos(
            index_pb2.LookUpVideosRequest(collection=collection, names=[name])
        ).videos:
            return video
        raise NotFoundError(f"The library has no video named {name}.")


@contextmanager
def spool() -> Iterator[tuple[Callable[[Iterable[Part]], None], Callable[[], Iterator[Part]]]]:
    """Functions that write parts to disk and read them back, so that one decode serves two calls in bounded memory."""
    with tempfile.NamedTemporaryFile(prefix="clipmatch-") as file:
        sizes: list[int] = []

        def write(parts: Iterable[Part]) -> None:
            sizes.extend(file.write(part.SerializeToString()) for part in parts)
            file.flush()

        def read() -> Iterator[Part]:
            with open(file.name, "rb") as reader:  # noqa: PTH123
                yield from (Part.FromString(reader.read(size)) for size in sizes)

        yield write, read
