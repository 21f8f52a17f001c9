"""One collection of a library: its tables, and the changes to them."""

import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace

import pyarrow as pa

from clipmatch.errors import InvalidInputError, UnavailableError
from clipmatch.v1.index_pb2 import StoreOptions
from clipmatch.v1.media_pb2 import Chunk, Header, Part, Summary
from clipmatch.v1.video_pb2 import Entry, Video
from clipmatch_services.common.projection import descriptor_version, projection_bytes
from clipmatch_services.index.catalogue import entries
from clipmatch_services.index.catalogue.catalogue import Catalogue, Change, Listing
from clipmatch_services.index.concepts.attachments import carry_over
from clipmatch_services.index.concepts.gathering import ConceptSpool
from clipmatch_services.index.concepts.postings import CONCEPTS
from clipmatch_services.index.storage import rows, schemas
from clipmatch_services.index.storage.content_table import ContentTable, Kind
from clipmatch_services.index.storage.spool import Spool
from clipmatch_services.index.storage.store import Store
from clipmatch_services.index.storage.table import Table
from clipmatch_services.index.vectors.knn import VectorSearch

CHUNKS = Kind("chunks", schemas.CHUNKS, rows.chunk_rows, resident={"start": "f8", "end": "f8"}, file_rows=2048)
VIEWS = Kind(
    "views",
    schemas.VIEWS,
    rows.view_rows,
    resident={"time": "f8", "shot": "i4", "region": "f2"},
    file_rows=1 << 16,
    vector="vector",
    repeating=("time", "shot"),
)
KINDS = (CHUNKS, VIEWS, CONCEPTS)

_BATCH_CHUNKS = 32
_PUBLISH_ATTEMPTS = 5


class _RowsGoneError(Exception):
    """The rows that a name was about to point to may have been cleaned up."""


def ingest_at(seconds: float) -> int:
    """The lowest ingest id of a moment. An id is milliseconds since 1970, followed by 21 random bits."""
    return int(seconds * 1000) << 21


class Collection:
    def __init__(self, store: Store, name: str) -> None:
        self.store = store
        self.name = name
        self.catalogue = Catalogue(store, name)
        self.contents = {kind.name: ContentTable(store, name, kind) for kind in KINDS}
        self.derived: dict[str, ContentTable] = {}  # those that this process has opened
        self.projections = Table(store, name, "projections", schemas.PROJECTIONS)
        self.views = VectorSearch(self.contents[VIEWS.name])
        self.settled: set[int] = set()  # ingests that this process knows nobody is about to publish

    @property
    def tables(self) -> list[Table]:
        return [self.catalogue.table, self.projections, *(content.table for content in self.maintained)]

    @property
    def maintained(self) -> list[ContentTable]:
        return [*self.contents.values(), *self.derived.values()]

    def derived_table(self, kind: Kind) -> ContentTable:
        """A table that is computed from stored content on request. A library is whole without it; no backup has it."""
        return self.derived.get(kind.name) or self.derived.setdefault(
            kind.name, ContentTable(self.store, self.name, kind)
        )

    def add(self, options: StoreOptions, parts: Iterator[Part]) -> Video:
        """Stores a fingerprint, reading no further than its header if the content is already held."""
        name = entries.checked(options.entry).name
        header = next(parts, Part()).header
        if not (header.content_hash and header.descriptor_version):
            raise InvalidInputError(
                f"{name}: a fingerprint starts with a header that has a hash and a descriptor version.",
                "BAD_FINGERPRINT",
            )
        listing = self.catalogue.latest()
        listing.check_descriptor(header.descriptor_version)
        entries.check_name_is_free(_video(listing, name), options, header)
        if header.content_hash in listing.ingest_of and (video := self._publish(options, header, None)):
            return video
        with ExitStack() as stack:
            spools = {
                kind.name: stack.enter_context(closing(ConceptSpool() if kind is CONCEPTS else Spool(kind)))
                for kind in KINDS
            }
            summary = _receive(name, parts, list(spools.values()))
            self._record_projection(header.descriptor_version)
            for _ in range(_PUBLISH_ATTEMPTS):
                ingest = max(ingest_at(time.time()), self.catalogue.latest().facts.fence + 1) + secrets.randbits(21)
                try:
                    for kind, spool in spools.items():
                        self.contents[kind].append(ingest, spool.batches())
                    old = self.catalogue.latest().by_name.get(name)
                    if old and old.video.entry.origin == options.entry.origin:
                        carry_over(self.contents[CONCEPTS.name], old, ingest, summary)
                    if video := self._publish(options, header, (ingest, summary)):
                        return video
                finally:
                    self.settled.add(ingest)
        raise UnavailableError(f"{name}: the library is too busy with clean-up. Try again.", "LIBRARY_BUSY")

    def edit(self, edit: Entry) -> Video:
        def decide(listing: Listing) -> Change:
            old = listing.named(edit.name)
            video = Video(
                entry=entries.edited(old.video.entry, edit), header=old.video.header, summary=old.video.summary
            )
            return Change(listing.facts, edit.name, rows.video_row(video, old.ingest))

        decide(self.catalogue.latest())  # to fail before a lock file makes the library exist
        return self.catalogue.change(decide)[1].named(edit.name).video

    def drop(self, name: str) -> Video:
        self.catalogue.latest().named(name)
        before, _ = self.catalogue.change(lambda listing: Change(listing.facts, listing.named(name).name))
        self._settle(name, before)
        return before.named(name).video

    def _publish(self, options: StoreOptions, header: Header, written: tuple[int, Summary] | None) -> Video | None:
        """Points the name at the content's published rows, or else at those just written. None if there are neither."""
        name = options.entry.name

        def decide(listing: Listing) -> Change:
            listing.check_descriptor(header.descriptor_version)
            if ingest := listing.ingest_of.get(header.content_hash):
                summary = listing.by_ingest[ingest][0].video.summary
            elif written and written[0] > listing.facts.fence:
                ingest, summary = written
            else:
                raise _RowsGoneError
            video = entries.stored(_video(listing, name), options, header, summary)
            facts = replace(listing.facts, descriptor_version=header.descriptor_version)
            return Change(facts, name, rows.video_row(video, ingest))

        try:
            before, after = self.catalogue.change(decide)
        except _RowsGoneError:
            return None
        self._settle(name, before)
        return after.named(name).video

    def _settle(self, name: str, before: Listing) -> None:
        if old := before.by_name.get(name):
            self.settled.add(old.ingest)

    def _record_projection(self, version: str) -> None:
        if self.catalogue.latest().facts.descriptor_version or version != descriptor_version():
            return
        self.catalogue.table.created()
        with self.projections.writing():
            if not self.projections.created().fragments:
                self.projections.append(
                    [pa.record_batch([[version], [projection_bytes()]], schema=schemas.PROJECTIONS)]
                )


def _video(listing: Listing, name: str) -> Video | None:
    return listing.by_name[name].video if name in listing.by_name else None


def _receive(name: str, parts: Iterator[Part], spools: Sequence[Spool]) -> Summary:
    batch: list[Chunk] = []
    last_start = float("-inf")
    for part in parts:
        is_summary = part.HasField("summary")
        if not is_summary:
            if not (part.HasField("chunk") and last_start < part.chunk.start <= part.chunk.end):
                raise InvalidInputError(f"{name}: the fingerprint's parts are out of order.", "BAD_FINGERPRINT")
            last_start = part.chunk.start
            batch.append(part.chunk)
        if is_summary or len(batch) == _BATCH_CHUNKS:
            for spool in spools:
                spool.add(batch)
            batch = []
        if is_summary:
            return part.summary
    raise InvalidInputError(
        f"{name}: the fingerprint ends before its summary, so nothing was stored.", "BAD_FINGERPRINT"
    )
