"""The gRPC face of the tables of looks."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import grpc

from clipmatch.errors import InvalidInputError
from clipmatch.v1 import look_services_pb2 as pb
from clipmatch.v1 import look_services_pb2_grpc
from clipmatch.v1.index_pb2 import Content
from clipmatch.v1.looks_pb2 import Look
from clipmatch_services.index.catalogue import filters
from clipmatch_services.index.catalogue.catalogue import Record
from clipmatch_services.index.library import Library
from clipmatch_services.index.similar.table import LookTables
from clipmatch_services.index.storage.table import rereading

Context = grpc.ServicerContext

MAX_COUNT = 100_000
# A batch is one commit, and what is lost if the caller gives up.
_BATCH_CONTENTS, _BATCH_SECONDS = 512, 3600.0


def register(server: grpc.Server, library: Library, tables: LookTables, after_write: Callable[[], None]) -> None:
    servicer = LookIndexServicer(library, tables, after_write)
    look_services_pb2_grpc.add_LookIndexServiceServicer_to_server(servicer, server)


class LookIndexServicer(look_services_pb2_grpc.LookIndexServiceServicer):
    def __init__(self, library: Library, tables: LookTables, after_write: Callable[[], None]) -> None:
        self._library = library
        self._after_write = after_write
        self._explained = library.store.explained
        self._table = tables.get

    def ListUndescribed(
        self, request: pb.ListUndescribedRequest, context: Context
    ) -> Iterator[pb.ListUndescribedResponse]:
        with self._explained():
            records = rereading(lambda: self._table(request.table).undescribed(request.filter, request.names))
        return _batches(records)

    def StoreLooks(self, request_iterator: Iterator[pb.StoreLooksRequest], context: Context) -> pb.StoreLooksResponse:
        if (first := next(request_iterator, None)) is None:
            return pb.StoreLooksResponse()
        by_content: dict[str, list[Look]] = {}
        for request in chain([first], request_iterator):
            by_content.setdefault(request.content, []).extend(request.looks)
        try:
            with self._explained():
                self._table(first.table).store(by_content)
        finally:
            self._after_write()
        return pb.StoreLooksResponse()

    def FindLooks(self, request: pb.FindLooksRequest, context: Context) -> pb.FindLooksResponse:
        if not 1 <= request.count <= MAX_COUNT:
            raise InvalidInputError(f"Ask for 1 to {MAX_COUNT} looks.", "BAD_COUNT")
        with self._explained():
            return pb.FindLooksResponse(rows=rereading(lambda: self._table(request.table).find(request)))

    def ReadLooks(self, request: pb.ReadLooksRequest, context: Context) -> pb.ReadLooksResponse:
        with self._explained():
            return pb.ReadLooksResponse(rows=rereading(lambda: self._table(request.table).read(request.ranges)))

    def NameContents(self, request: pb.NameContentsRequest, context: Context) -> pb.NameContentsResponse:
        with self._explained():
            snapshot = self._library.collection(request.collection).catalogue.latest()
        allowed = filters.selection(snapshot, request.filter)
        named = ((content, allowed.get(snapshot.ingest_of.get(content, 0), ())) for content in request.contents)
        return pb.NameContentsResponse(
            contents=[
                Content(id=content, videos=[record.video for record in sorted(records, key=lambda each: each.name)])
                for content, records in named
                if records
            ]
        )


def _batches(records: Sequence[Record]) -> Iterator[pb.ListUndescribedResponse]:
    total = sum(record.video.summary.duration for record in records)
    batch = pb.ListUndescribedResponse(total=total)
    for record in records:
        batch.contents.append(record.content_hash)
        batch.duration += record.video.summary.duration
        if record is records[-1] or len(batch.contents) == _BATCH_CONTENTS or batch.duration >= _BATCH_SECONDS:
            yield batch
            batch = pb.ListUndescribedResponse(total=total)
