"""Reads the embeddings of several collections as one table, so that they are ranked, fused and learned from at once."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from clipmatch.errors import NotFoundError
from clipmatch.v1 import look_services_pb2 as pb
from clipmatch.v1.index_pb2 import ContentRange
from clipmatch.v1.look_services_pb2_grpc import LookIndexServiceStub
from clipmatch_services.common.shards import ShardedIndex, Shards, addressed
from clipmatch_services.common.vectors import pack, ranks_within, unpack, view

_Row = tuple[pb.LookRows, int]
_COLUMNS = ("asked", "content", "start", "end", "number")


class ShardedLooks:
    """Stands in for the index service, in the calls that the rankers make."""

    def __init__(self, shards: Shards) -> None:
        self._shards, self._videos = shards, ShardedIndex(shards)
        self._index = LookIndexServiceStub(shards.channel)

    @property
    def stub(self) -> LookIndexServiceStub:
        return cast(LookIndexServiceStub, self) if self._shards.are_several else self._index

    def FindLooks(self, request: pb.FindLooksRequest) -> pb.FindLooksResponse:  # noqa: N802
        self._name_by_content(request.without)
        answers = self._shards.each(lambda shard: self._index.FindLooks(addressed(request, shard)).rows).values()
        rows = list(
            {(each.content[at], each.number[at]): (each, at) for each in answers for at in _places(each)}.values()
        )
        dimensions = request.table.kind.dimensions
        cosines = unpack(request.vectors, dimensions) @ unpack(_gathered(rows, dimensions).vectors, dimensions).T
        query, row = np.nonzero(cosines >= request.min_cosine)
        near = np.unique(row[ranks_within(query, cosines[query, row]) < request.count])
        best = near[np.argsort(-cosines.max(axis=0)[near], kind="stable")]
        return pb.FindLooksResponse(rows=_gathered([rows[at] for at in best], dimensions))

    def ReadLooks(self, request: pb.ReadLooksRequest) -> pb.ReadLooksResponse:  # noqa: N802
        self._name_by_content(request.ranges)
        by_range: dict[int, list[_Row]] = {}
        for each in self._shards.each(lambda shard: self._index.ReadLooks(addressed(request, shard)).rows).values():
            answered = set(by_range)  # by a collection that holds the same file
            for at in (at for at in _places(each) if each.asked[at] not in answered):
                by_range.setdefault(each.asked[at], []).append((each, at))
        rows = [row for asked in sorted(by_range) for row in by_range[asked]]
        return pb.ReadLooksResponse(rows=_gathered(rows, request.table.kind.dimensions))

    def NameContents(self, request: pb.NameContentsRequest) -> pb.NameContentsResponse:  # noqa: N802
        answers = self._shards.each(lambda shard: self._index.NameContents(addressed(request, shard))).values()
        contents = self._videos.joined(content for each in answers for content in each.contents)
        return pb.NameContentsResponse(contents=contents.values())

    def _name_by_content(self, ranges: Sequence[ContentRange]) -> None:
        """A collection refuses a name that it does not have, but passes over such a content."""
        named = [each for each in ranges if each.HasField("name")]
        videos = self._videos.named(each.name for each in named) if named else {}
        for each in named:
            if each.name not in videos:
                raise NotFoundError(f"The library has no video named {each.name}, which is marked.", "NO_VIDEO")
            each.id = videos[each.name].header.content_hash


def _places(rows: pb.LookRows) -> range:
    return range(len(rows.content))


def _gathered(rows: Sequence[_Row], dimensions: int) -> pb.LookRows:
    packed = {id(each): each for each, _ in rows}
    vectors = {key: view(each.vectors, dimensions) for key, each in packed.items()}  # each access would copy them all
    return pb.LookRows(
        vectors=pack([vectors[id(each)][at] for each, at in rows]),
        **{column: [getattr(each, column)[at] for each, at in rows] for column in _COLUMNS},
    )
