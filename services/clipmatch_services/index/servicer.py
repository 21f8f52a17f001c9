"""The index service's messages."""

import base64
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import islice

import grpc
import numpy as np

from clipmatch.errors import ClipmatchError, ExhaustedError, InvalidInputError
from clipmatch.v1 import gateway_pb2, index_pb2_grpc
from clipmatch.v1 import index_pb2 as pb
from clipmatch.v1.images_pb2 import StoreImagesRequest, StoreImagesResponse
from clipmatch_services.common import collection_names
from clipmatch_services.common.shards import page_token
from clipmatch_services.common.tracks import unpack_sound
from clipmatch_services.common.wiring import Wiring
from clipmatch_services.index.catalogue import filters
from clipmatch_services.index.catalogue.catalogue import CatalogueSnapshot, Record
from clipmatch_services.index.collection import CHUNKS, VIEWS
from clipmatch_services.index.concepts.servicer import register_concepts
from clipmatch_services.index.descriptions import servicer as descriptions
from clipmatch_services.index.library import Library
from clipmatch_services.index.maintenance.dropping import drop_collection
from clipmatch_services.index.maintenance.maintainer import Maintainer
from clipmatch_services.index.maintenance.upkeep import purge
from clipmatch_services.index.similar import servicer as looks
from clipmatch_services.index.similar.table import LookTables
from clipmatch_services.index.storage import rows
from clipmatch_services.index.storage.chunks import add_views, read_chunks
from clipmatch_services.index.storage.table import rereading

DEFAULT_PAGE_SIZE = 100
MAX_PAGE_SIZE = 1000
MAX_COUNT = 100_000


def register(server: grpc.Server, wiring: Wiring) -> None:
    library = Library(wiring.library, wiring.serves)
    maintainer = wiring.cleanup.enter_context(closing(Maintainer(library, wiring.embedded)))
    index_pb2_grpc.add_IndexServiceServicer_to_server(IndexServicer(library, maintainer.wake), server)
    tables = LookTables(library, maintainer.wake)
    for register_part in (register_concepts, looks.register, descriptions.register):
        register_part(server, library, tables, maintainer.wake)


class IndexServicer(index_pb2_grpc.IndexServiceServicer):
    def __init__(self, library: Library, after_write: Callable[[], None]) -> None:
        self._library = library
        self._after_write = after_write
        self._explained = library.store.explained

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            with self._explained():
                yield
        except ExhaustedError:
            self._after_write()  # maintenance may make room
            raise
        self._after_write()

    def StoreVideo(
        self, requests: Iterator[pb.StoreVideoRequest], context: grpc.ServicerContext
    ) -> pb.StoreVideoResponse:
        options = next(requests, pb.StoreVideoRequest()).options
        with self._writing():
            collection = self._library.collection(options.collection)
            stored = collection.add(options, (request.part for request in requests))
            with suppress(ClipmatchError), self._explained():  # the video is stored, and a search can code its sound
                collection.sounds.store_if_due()
        return pb.StoreVideoResponse(video=stored.video, replaced=stored.replaced)

    def StoreImages(self, request: StoreImagesRequest, context: grpc.ServicerContext) -> StoreImagesResponse:
        with self._writing():
            self._library.collection(request.collection).add_images(request.images)
        return StoreImagesResponse()

    def LookUpVideos(self, request: pb.LookUpVideosRequest, context: grpc.ServicerContext) -> pb.LookUpVideosResponse:
        if len(request.names) > MAX_PAGE_SIZE:
            raise InvalidInputError(f"Look up at most {MAX_PAGE_SIZE} names at a time.", "TOO_MANY_NAMES")
        with self._explained():
            records = self._library.collection(request.collection).catalogue.latest().by_name
        return pb.LookUpVideosResponse(videos=[records[name].video for name in request.names if name in records])

    def ListVideos(
        self, request: gateway_pb2.ListVideosRequest, context: grpc.ServicerContext
    ) -> gateway_pb2.ListVideosResponse:
        if request.page_size < 0:
            raise InvalidInputError("The page size must not be negative.", "BAD_PAGE_SIZE")
        size = min(request.page_size or DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE)
        with self._explained():
            snapshot = self._library.collection(request.collection).catalogue.latest()
        page = list(islice(_listed(snapshot, request), size + 1))
        token = page_token(page[size - 1].name) if len(page) > size else ""
        return gateway_pb2.ListVideosResponse(videos=[record.video for record in page[:size]], next_page_token=token)

    def UpdateVideo(
        self, request: gateway_pb2.UpdateVideoRequest, context: grpc.ServicerContext
    ) -> gateway_pb2.UpdateVideoResponse:
        collection, entry = self._library.collection(request.collection), request.entry
        with self._writing():
            stored = collection.move(request.move, entry) if request.HasField("move") else collection.edit(entry)
        return gateway_pb2.UpdateVideoResponse(video=stored.video, replaced=stored.replaced)

    def RemoveVideo(
        self, request: gateway_pb2.RemoveVideoRequest, context: grpc.ServicerContext
    ) -> gateway_pb2.RemoveVideoResponse:
        collection = self._library.collection(request.collection)
        with self._writing():
            video = collection.drop(request.name) if request.name or not request.purge else None
            if request.purge:
                purge(collection)
        return gateway_pb2.RemoveVideoResponse(video=video)

    def ListCollections(
        self, request: gateway_pb2.ListCollectionsRequest, context: grpc.ServicerContext
    ) -> gateway_pb2.ListCollectionsResponse:
        self._library.check_finished()
        with self._explained():
            names = self._library.names(collection_names.items(request.collection))
        return gateway_pb2.ListCollectionsResponse(names=names)

    def DropCollection(
        self, request: gateway_pb2.DropCollectionRequest, context: grpc.ServicerContext
    ) -> gateway_pb2.DropCollectionResponse:
        collection = self._library.collection(collection_names.checked_name(request.collection))
        with self._writing():
            return gateway_pb2.DropCollectionResponse(videos=drop_collection(collection))

    def FindNeighbours(
        self, request: pb.FindNeighboursRequest, context: grpc.ServicerContext
    ) -> pb.FindNeighboursResponse:
        if not 1 <= request.count <= MAX_COUNT:
            raise InvalidInputError(f"Ask for 1 to {MAX_COUNT} neighbours.", "BAD_COUNT")
        queries = rows.vectors_of(request.vectors).astype(np.float32)
        collection = self._library.collection(request.collection)
        with self._explained():
            snapshot = collection.catalogue.latest()
            snapshot.check_descriptor(request.descriptor_version)
            allowed = filters.selection(snapshot, request.filter)
            found = rereading(
                lambda: collection.views.find(
                    queries, request.count, request.min_cosine, allowed, one_of_several=request.one_of_several
                )
            )
        if found is None:
            return pb.FindNeighboursResponse()
        ingests, content = np.unique(found.ingest, return_inverse=True)
        return pb.FindNeighboursResponse(
            contents=[_content(allowed[ingest]) for ingest in ingests.tolist()],
            query=found.query.tolist(),
            content=content.tolist(),
            time=found.columns["time"].tolist(),
            shot=found.columns["shot"].tolist(),
            cosine=found.cosine.tolist(),
            region=found.columns["region"].ravel().tolist(),
        )

    def FindSounds(self, request: pb.FindSoundsRequest, context: grpc.ServicerContext) -> pb.FindSoundsResponse:
        collection, track = self._library.collection(request.collection), unpack_sound(request.sound_track)
        if not len(track):
            return pb.FindSoundsResponse()
        with self._explained():
            allowed = filters.selection(collection.catalogue.latest(), request.filter)
            places, left_out = rereading(
                lambda: collection.sounds.find(
                    track, allowed, thorough=not request.hurry, second_look=request.second_look
                )
            )
        numbers = {ingest: number for number, ingest in enumerate({place.ingest for place in places})}
        response = pb.FindSoundsResponse(contents=[_content(allowed[ingest]) for ingest in numbers], left_out=left_out)
        for ingest, query_time, time, rate, significance in places:
            response.places.add(
                content=numbers[ingest], query_time=query_time, time=time, rate=rate, significance=significance
            )
        return response

    def ReadChunks(
        self, request: pb.ReadChunksRequest, context: grpc.ServicerContext
    ) -> Iterator[pb.ReadChunksResponse]:
        collection = self._library.collection(request.collection)
        with self._explained():
            snapshot, table = collection.catalogue.latest(), collection.contents[CHUNKS.name]
            for content_hash, chunks in read_chunks(snapshot, table, request.ranges, pictures=request.pictures):
                if request.views:
                    add_views(chunks, collection.contents[VIEWS.name], snapshot.ingest_of.get(content_hash, 0))
                yield pb.ReadChunksResponse(id=content_hash, chunks=chunks)


def _content(names: Sequence[Record]) -> pb.Content:
    videos = [record.video for record in sorted(names, key=lambda record: record.name)]
    return pb.Content(id=names[0].content_hash, videos=videos)


def _listed(snapshot: CatalogueSnapshot, request: gateway_pb2.ListVideosRequest) -> Iterator[Record]:
    if request.content_hash:
        ingest = snapshot.ingest_of.get(request.content_hash, 0)
        names = sorted(record.name for record in snapshot.by_ingest.get(ingest, ()))
    else:
        names = sorted(snapshot.by_size.get(request.size_bytes, ())) if request.size_bytes else snapshot.names
    later = islice(names, bisect_right(names, _name_of_token(request.page_token)), None)
    records = (snapshot.by_name[name] for name in later)
    if request.content_hash or request.size_bytes:
        return records
    return (record for record in records if filters.passes(record, request.filter))


def _name_of_token(token: str) -> str:
    try:
        return base64.b64decode(token, validate=True).decode()
    except ValueError:
        raise InvalidInputError("The page token is not one that this library gave.", "BAD_PAGE_TOKEN") from None
