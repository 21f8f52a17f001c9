"""The gRPC face of a collection's descriptions."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import grpc

from clipmatch.descriptions import DEFAULT_MODELS, PICTURES, SPEECH, TEXT
from clipmatch.errors import InvalidInputError, NotFoundError
from clipmatch.v1 import description_services_pb2 as pb
from clipmatch.v1 import description_services_pb2_grpc as stubs
from clipmatch.v1.describing_pb2 import PendingVideo
from clipmatch.v1.descriptions_pb2 import Model
from clipmatch.v1.media_pb2 import MEDIA_KIND_SOUND
from clipmatch_services.index.catalogue import filters
from clipmatch_services.index.catalogue.catalogue import CatalogueSnapshot, Change, Record
from clipmatch_services.index.concepts import editing
from clipmatch_services.index.concepts.postings import CONCEPTS, TICKS
from clipmatch_services.index.concepts.snapshot import ConceptSnapshot
from clipmatch_services.index.descriptions import recognised
from clipmatch_services.index.library import Library
from clipmatch_services.index.similar.table import LookTables
from clipmatch_services.index.storage.table import rereading

Context = grpc.ServicerContext

_PAGE_VIDEOS = 256


def register(server: grpc.Server, library: Library, tables: LookTables, after_write: Callable[[], None]) -> None:
    stubs.add_DescriptionIndexServiceServicer_to_server(DescriptionIndexServicer(library, tables, after_write), server)


class DescriptionIndexServicer(stubs.DescriptionIndexServiceServicer):
    def __init__(self, library: Library, tables: LookTables, after_write: Callable[[], None]) -> None:
        self._library, self._tables, self._after_write = library, tables, after_write
        self._explained = library.store.explained

    def GetModel(self, request: pb.GetModelRequest, context: Context) -> pb.GetModelResponse:
        with self._explained():
            models = self._library.collection(request.collection).catalogue.latest().metadata.models
        fields = models.get(_checked(request.source))
        return pb.GetModelResponse(model=Model(source=request.source, **fields) if fields else None)

    def SetModel(self, request: pb.SetModelRequest, context: Context) -> pb.SetModelResponse:
        model, catalogue = request.model, self._library.collection(request.collection).catalogue
        fields = {"name": model.name, "revision": model.revision, "dimensions": model.dimensions}

        def decide(snapshot: CatalogueSnapshot) -> Change:
            return Change(replace(snapshot.metadata, models={**snapshot.metadata.models, model.source: fields}))

        with self._explained():
            if not (snapshot := catalogue.latest()).version:
                raise NotFoundError("The collection has no videos to describe.", "NO_COLLECTION")
            if snapshot.metadata.models.get(_checked(model.source)) != fields:
                catalogue.change(decide)
        return pb.SetModelResponse()

    def ListPending(self, request: pb.ListPendingRequest, context: Context) -> Iterator[pb.ListPendingResponse]:
        with self._explained():
            pending = sorted(rereading(lambda: list(self._pending(request))), key=lambda each: each[0][0].name)
        if request.count_only:
            is_text = request.model.source == TEXT
            yield pb.ListPendingResponse(count=sum(not (is_text and needs_file) for _, needs_file in pending))
            return
        for first in range(0, len(pending), _PAGE_VIDEOS):
            yield pb.ListPendingResponse(
                videos=[
                    PendingVideo(videos=[record.video for record in records], needs_file=needs_file)
                    for records, needs_file in pending[first : first + _PAGE_VIDEOS]
                ]
            )

    def GetCheckpoint(self, request: pb.GetCheckpointRequest, context: Context) -> pb.GetCheckpointResponse:
        collection = self._library.collection(request.collection)
        with self._explained():
            ingest = collection.catalogue.latest().ingest_of.get(request.content, 0)
            rows = editing.rows_of(collection.contents[CONCEPTS.name], ingest)
        reached = recognised.checkpoint(rows, request.model.source).for_work(request.model, request.from_keyframes)
        response = pb.GetCheckpointResponse(done=reached.done, finished=reached.finished)
        if request.model.source == SPEECH:
            cover = recognised.subtitled(rows)
            for start, end in zip(cover.starts.tolist(), cover.ends.tolist(), strict=True):
                response.subtitled.add(start=start / TICKS, end=end / TICKS)
        return response

    def StoreLines(self, request: pb.StoreLinesRequest, context: Context) -> pb.StoreLinesResponse:
        if request.model.source not in recognised.ATTACHMENTS or not request.model.revision:
            raise InvalidInputError("Lines come from a model of speech or of text.", "BAD_SOURCE")
        collection = self._library.collection(request.collection)
        with self._explained(), collection.catalogue.table.writing():  # or an add might give the content new rows
            snapshot = collection.catalogue.latest()
            if ingest := snapshot.ingest_of.get(request.content):
                duration = snapshot.by_ingest[ingest][0].video.summary.duration
                editing.edit_rows(
                    collection.contents[CONCEPTS.name],
                    ingest,
                    duration,
                    lambda rows: recognised.with_lines(rows, duration, request),
                )
        self._after_write()
        return pb.StoreLinesResponse()

    def _pending(self, request: pb.ListPendingRequest) -> Iterator[tuple[list[Record], bool]]:
        """The videos of each content, and whether it needs its file."""
        collection, model = self._library.collection(request.collection), request.model
        allowed = filters.selection(collection.catalogue.latest(), request.filter)
        reached: dict[int, recognised.Checkpoint] = {}
        if _checked(model.source) != PICTURES:
            snapshot = ConceptSnapshot(collection.contents[CONCEPTS.name], allowed)
            reached = dict(recognised.checkpoints(snapshot, model.source))
            undone = [each for each in allowed if not _is_finished(reached.get(each), model, from_keyframes=False)]
        elif model.dimensions:
            table = self._tables.of_pictures(request.collection, model)
            undone = [record.ingest for record in table.undescribed(request.filter, ())]
        else:
            undone = list(allowed)
        for ingest in (ingest for ingest in undone if ingest in allowed):
            header = allowed[ingest][0].video.header
            if header.has_sound if model.source == SPEECH else header.kind != MEDIA_KIND_SOUND:
                needs_file = model.source == SPEECH or _is_finished(reached.get(ingest), model, from_keyframes=True)
                yield sorted(allowed[ingest], key=lambda record: record.name), needs_file


def _is_finished(reached: recognised.Checkpoint | None, model: Model, from_keyframes: bool) -> bool:
    return bool(reached and reached.for_work(model, from_keyframes).finished)


def _checked(source: str) -> str:
    if source not in DEFAULT_MODELS:
        raise InvalidInputError(f"A source is one of {', '.join(DEFAULT_MODELS)}.", "BAD_SOURCE")
    return source
