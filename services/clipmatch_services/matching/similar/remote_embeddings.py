"""One table of embeddings, read through the index service."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clipmatch.v1 import look_services_pb2 as pb
from clipmatch.v1.index_pb2 import ContentRange
from clipmatch.v1.look_services_pb2_grpc import LookIndexServiceStub
from clipmatch.v1.looks_pb2 import LookKind, Mark, SimilarOptions
from clipmatch.v1.media_pb2 import TimeRange
from clipmatch_services.common.vectors import Vectors, pack, unpack


class Excerpt(NamedTuple):
    content: str
    start: float
    end: float

    def message(self) -> ContentRange:
        return ContentRange(id=self.content, range=TimeRange(start=self.start, end=self.end))


class Embeddings(NamedTuple):
    excerpts: list[Excerpt]
    numbers: list[int]  # of each within its content
    vectors: Vectors


class RemoteEmbeddings:
    def __init__(self, index: LookIndexServiceStub, options: SimilarOptions, kind: LookKind, whole: bool) -> None:
        self._index, self._filter = index, options.filter
        self._table = pb.LookTable(collection=options.collection, kind=kind, whole=whole)
        own = ContentRange(id=options.profile.own_content, range=options.profile.own_range)
        self._barred = [own, *marked(options.unliked)]

    def nearest(self, vectors: Vectors, count: int, min_cosine: float = -1.0) -> Embeddings:
        """The looks near any of the vectors, but for the query's own and the unliked."""
        request = pb.FindLooksRequest(
            table=self._table,
            filter=self._filter,
            vectors=pack(vectors),
            count=count,
            min_cosine=min_cosine,
            without=self._barred,
        )
        rows = self._index.FindLooks(request).rows
        excerpts = list(map(Excerpt, rows.content, rows.start, rows.end))
        return Embeddings(excerpts, list(rows.number), unpack(rows.vectors, self._table.kind.dimensions))

    def read(self, ranges: Sequence[ContentRange]) -> list[Vectors]:
        """The vectors in each range: none where there was nothing to describe."""
        if not ranges:
            return []
        rows = self._index.ReadLooks(pb.ReadLooksRequest(table=self._table, ranges=ranges)).rows
        vectors = unpack(rows.vectors, self._table.kind.dimensions)
        return np.split(vectors, np.searchsorted(list(rows.asked), np.arange(1, len(ranges))))


def marked(marks: Sequence[Mark]) -> list[ContentRange]:
    return [ContentRange(name=mark.video, range=mark.range) for mark in marks]
