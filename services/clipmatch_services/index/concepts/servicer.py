"""The messages of the concept index."""

from collections.abc import Callable, Iterator
from functools import cache

import grpc

from clipmatch.concepts.expression import Expression, parse
from clipmatch.concepts.words import SOURCES, folded, quoted
from clipmatch.errors import InvalidInputError
from clipmatch.v1 import concepts_pb2 as pb
from clipmatch.v1 import concepts_pb2_grpc
from clipmatch.v1.video_pb2 import VideoFilter
from clipmatch_services.index.catalogue import filters
from clipmatch_services.index.concepts import ranges, spelling
from clipmatch_services.index.concepts.attachments import attach, attachments, of_content
from clipmatch_services.index.concepts.finding import Answer
from clipmatch_services.index.concepts.postings import CONCEPTS
from clipmatch_services.index.concepts.ranges import Ranges
from clipmatch_services.index.concepts.snapshot import ConceptSnapshot
from clipmatch_services.index.library import Library
from clipmatch_services.index.similar.table import LookTables
from clipmatch_services.index.storage.table import rereading

Context = grpc.ServicerContext

_PAGE_RANGES = 1 << 16
_PAGE_ITEMS = 256
MAX_SUGGESTED = 5  # unknown terms of one expression


def register_concepts(
    server: grpc.Server, library: Library, tables: LookTables, after_write: Callable[[], None]
) -> None:
    servicer = ConceptIndexServicer(library, tables, after_write)
    concepts_pb2_grpc.add_ConceptIndexServiceServicer_to_server(servicer, server)


class ConceptIndexServicer(concepts_pb2_grpc.ConceptIndexServiceServicer):
    def __init__(self, library: Library, tables: LookTables, after_write: Callable[[], None]) -> None:
        self._library = library
        self._tables = tables
        self._after_write = after_write
        self._explained = library.store.explained

    def FindRanges(self, request: pb.FindRangesRequest, context: Context) -> Iterator[pb.FindRangesResponse]:
        expression = parse(request.expression)
        with self._explained():
            answer = rereading(lambda: self._answer(request, expression))
        first = pb.FindRangesResponse(total=answer.total)
        if answer.absent:
            everything = self._snapshot(request.collection, VideoFilter())
            for term in (term for term in answer.absent if not spelling.is_known(everything, term)):
                near = spelling.suggestions(everything, term) if len(first.unknown) < MAX_SUGGESTED else []
                first.unknown.add(start=term.start, end=term.end, suggestions=near)
        yield first
        with self._explained():
            for videos, counts, times, lines in answer.pages(_PAGE_RANGES, request.limit or answer.total):
                page = pb.FindRangesResponse(videos=videos, counts=counts, times=times.astype("<f8").tobytes())
                for at, source, line in lines:
                    page.line_ranges.append(at)
                    page.lines.add(source=source, **line._asdict())
                yield page

    def ListConcepts(self, request: pb.ListConceptsRequest, context: Context) -> Iterator[pb.ListConceptsResponse]:
        if request.source and request.source not in SOURCES:
            raise InvalidInputError(f"A source is one of {', '.join(SOURCES)}.", "BAD_SOURCE")
        prefixes = [f"{source}:{folded(request.prefix)}" for source in SOURCES if request.source in ("", source)]
        videos, postings = spelling.count_terms(self._snapshot(request.collection, request.filter), prefixes)
        terms = sorted(videos, key=lambda term: (-videos[term], -postings[term], term))[: request.limit or None]
        for first in range(0, len(terms), _PAGE_ITEMS):
            page = pb.ListConceptsResponse()
            for term in terms[first : first + _PAGE_ITEMS]:
                source, _, name = term.partition(":")
                page.concepts.add(name=name, source=source, videos=videos[term], ranges=postings[term])
            yield page

    def Attach(self, request: pb.AttachRequest, context: Context) -> pb.AttachResponse:
        collection = self._library.collection(request.collection)
        with self._explained():
            collection.catalogue.latest().named(request.video)  # to fail before a lock file makes the library exist
            with collection.catalogue.table.writing():  # or an add might give the name new rows meanwhile
                record = collection.catalogue.latest().named(request.video)
                terms = attach(collection.contents[CONCEPTS.name], record, request.name, request.annotations)
        self._after_write()
        return pb.AttachResponse(attachment=pb.Attachment(video=request.video, name=request.name, concepts=terms))

    def ListAttachments(
        self, request: pb.ListAttachmentsRequest, context: Context
    ) -> Iterator[pb.ListAttachmentsResponse]:
        if request.video:
            held = sorted(self._attachments_of(request.collection, request.video))
        else:
            held = sorted(attachments(self._snapshot(request.collection, request.filter)))
        for first in range(0, len(held), _PAGE_ITEMS):
            page = held[first : first + _PAGE_ITEMS]
            yield pb.ListAttachmentsResponse(
                attachments=[pb.Attachment(video=video, name=name, concepts=terms) for video, name, terms in page]
            )

    def _answer(self, request: pb.FindRangesRequest, expression: Expression) -> Answer:
        snapshot = self._snapshot(request.collection, request.filter)
        queries = {query.text: query for query in request.seen}

        @cache
        def seen(text: str) -> Ranges:
            if text not in queries:
                raise InvalidInputError(f"The request has no vector for seen:{quoted(text)}.", "PROTOCOL")
            table = self._tables.of_pictures(request.collection, request.picture_model)
            return ranges.union([snapshot.on_the_line(*table.showing(queries[text], request.filter))])

        return Answer(snapshot, expression, seen)

    def _attachments_of(self, collection_name: str, video: str) -> list[tuple[str, str, int]]:
        collection = self._library.collection(collection_name)
        with self._explained():
            ingest = collection.catalogue.latest().named(video).ingest
            return [(video, *each) for each in of_content(collection.contents[CONCEPTS.name], ingest).items()]

    def _snapshot(self, name: str, wanted: VideoFilter) -> ConceptSnapshot:
        collection = self._library.collection(name)
        with self._explained():
            allowed = filters.selection(collection.catalogue.latest(), wanted)
            return rereading(lambda: ConceptSnapshot(collection.contents[CONCEPTS.name], allowed))
