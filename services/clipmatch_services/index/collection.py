"""One collection of a library: its tables, and the changes to them."""

import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from typing import NamedTuple

import pyarrow as pa

from clipmatch._util.replaced_names import former_name
from clipmatch.errors import InvalidInputError, UnavailableError
from clipmatch.v1.gateway_pb2 import Move
from clipmatch.v1.images_pb2 import Image
from clipmatch.v1.index_pb2 import StoreOptions
from clipmatch.v1.media_pb2 import Chunk, Header, Part, Summary
from clipmatch.v1.video_pb2 import Entry, Video
from clipmatch_services.common.projection import descriptor_version, projection_bytes
from clipmatch_services.index.catalogue import entries
from clipmatch_services.index.catalogue.catalogue import Catalogue, CatalogueSnapshot, Change
from clipmatch_services.index.catalogue.naming import Naming, check_name_is_free
from clipmatch_services.index.concepts.gathering import ConceptSpool
from clipmatch_services.index.concepts.postings import CONCEPTS
from clipmatch_services.index.sounds import table as sounds
from clipmatch_services.index.storage import rows, schemas
from clipmatch_services.index.storage.content_table import ContentTable, Kind
from clipmatch_services.index.storage.spool import RowSpool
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


class Stored(NamedTuple):
    video: Video
    replaced: Video | None  # the video that had the name, if it has been set aside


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
        self.sounds = sounds.SoundTable(self.catalogue, self.contents[CHUNKS.name], self.derived_table(sounds.kind()))
        self.settled: set[int] = set()  # ingests that this process knows nobody is about to publish
        self.has_removed = False  # whether this process has removed a video
        self._naming = Naming(self.contents[CHUNKS.name], self.contents[CONCEPTS.name])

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

    def unopened_tables(self) -> Iterator[ContentTable]:
        """The derived tables that only other processes have used, with just enough known of them to drop rows."""
        known = {table.name for table in self.tables}
        for name in {each.removesuffix(".lance") for each in self.store.folders(self.name)} - known:
            if version := Table(self.store, self.name, name, pa.schema([])).latest():
                yield ContentTable(self.store, self.name, Kind(name, version.dataset.schema, None, {}, 1 << 15))

    def add(self, options: StoreOptions, parts: Iterator[Part]) -> Stored:
        """Stores a fingerprint, reading only its header if the content is held and is not to be replaced."""
        name = entries.checked(options.entry).name
        header = _header_of(name, parts)
        snapshot = self.catalogue.latest()
        snapshot.check_descriptor(header.descriptor_version)
        check_name_is_free(snapshot.by_name.get(name), options, header)
        is_held = header.content_hash in snapshot.ingest_of and not options.replace
        if is_held and (stored := self._publish(options, header, None)):
            return stored
        with ExitStack() as stack:
            spools = _new_spools(stack)
            summary = _receive(name, parts, list(spools.values()))
            self._record_projection(header.descriptor_version)
            for _ in range(_PUBLISH_ATTEMPTS):
                ingest = _new_ingest(self.catalogue.latest())
                try:
                    for kind, spool in spools.items():
                        self.contents[kind].append(ingest, spool.batches())
                    if stored := self._publish(options, header, (ingest, summary)):
                        return stored
                finally:
                    self.settled.add(ingest)
        raise UnavailableError(f"{name}: the library is too busy with clean-up. Try again.", "LIBRARY_BUSY")

    def add_images(self, images: Sequence[Image]) -> None:
        """Stores, in one commit, those whose name and content are both new. If a writer gets in between, none."""
        latest = self.catalogue.latest()
        new: dict[int, Video] = {}  # by ingest
        spools: dict[int, dict[str, RowSpool]] = {}

        def is_new(video: Video, snapshot: CatalogueSnapshot) -> bool:
            snapshot.check_descriptor(video.header.descriptor_version)
            return not (video.entry.name in snapshot.by_name or video.header.content_hash in snapshot.ingest_of)

        def decide(snapshot: CatalogueSnapshot) -> Change:
            if min(new) <= snapshot.metadata.fence or not all(is_new(video, snapshot) for video in new.values()):
                raise _RowsGoneError
            changes = [self._naming.add(snapshot, StoreOptions(entry=each.entry), each, at) for at, each in new.items()]
            return Change(changes[0].metadata, stored=[row for change in changes for row in change.stored])

        with ExitStack() as stack:
            for image in images:
                name, parts = entries.checked(image.entry).name, iter(image.parts)
                video = Video(entry=image.entry, header=_header_of(name, parts))
                if is_new(video, latest) and not any(_clash(video, other) for other in new.values()):
                    ingest = _new_ingest(latest)
                    new[ingest], spools[ingest] = video, _new_spools(stack)
                    video.summary.CopyFrom(_receive(name, parts, list(spools[ingest].values())))
            if not new:
                return
            stack.callback(self.settled.update, new)
            self._record_projection(next(iter(new.values())).header.descriptor_version)
            for kind in KINDS:
                self.contents[kind.name].append_together({at: spools[at][kind.name].batches() for at in new})
            with suppress(_RowsGoneError):
                self.catalogue.change(decide)

    def edit(self, edit: Entry) -> Stored:
        def decide(snapshot: CatalogueSnapshot) -> Change:
            old = snapshot.named(edit.name)
            video = Video()
            video.CopyFrom(old.video)
            video.entry.CopyFrom(entries.edited(old.video.entry, old.video.entry, edit))
            return Change(snapshot.metadata, stored=[(video, old.ingest)])

        self.catalogue.latest().named(edit.name)  # to fail before a lock file makes the library exist
        return self._change(edit.name, decide)

    def move(self, move: Move, entry: Entry) -> Stored:
        self.catalogue.latest().named(move.name)
        return self._change(entries.checked(entry).name, lambda snapshot: self._naming.move(snapshot, move, entry))

    def drop(self, name: str) -> Video:
        """Removes a name, and the videos that were replaced under it."""

        def names(snapshot: CatalogueSnapshot) -> list[str]:
            return [snapshot.named(name).name, *(each for each in snapshot.replaced if former_name(each) == name)]

        names(self.catalogue.latest())
        before, _ = self.catalogue.change(lambda snapshot: Change(snapshot.metadata, names(snapshot)))
        self.settled.update(before.named(each).ingest for each in names(before))
        self.has_removed = True
        return before.named(name).video

    def _publish(self, options: StoreOptions, header: Header, written: tuple[int, Summary] | None) -> Stored | None:
        """Points the name at the content's published rows, or else at those just written. None if there are neither."""

        def decide(snapshot: CatalogueSnapshot) -> Change:
            snapshot.check_descriptor(header.descriptor_version)
            if not options.replace and (ingest := snapshot.ingest_of.get(header.content_hash)):
                summary = snapshot.by_ingest[ingest][0].video.summary
            elif written and written[0] > snapshot.metadata.fence:
                ingest, summary = written
            else:
                raise _RowsGoneError
            return self._naming.add(snapshot, options, Video(header=header, summary=summary), ingest)

        try:
            return self._change(options.entry.name, decide)
        except _RowsGoneError:
            return None

    def _change(self, name: str, decide: Callable[[CatalogueSnapshot], Change]) -> Stored:
        """Commits a change to what a name holds."""
        before, after = self.catalogue.change(decide)
        if old := before.by_name.get(name):
            self.settled.add(old.ingest)
        replaced = (after.named(each).video for each in after.replaced.keys() - before.replaced.keys())
        return Stored(after.named(name).video, next(replaced, None))

    def _record_projection(self, version: str) -> None:
        if self.catalogue.latest().metadata.descriptor_version or version != descriptor_version():
            return
        self.catalogue.table.created()
        with self.projections.writing():
            # A collection that was dropped may have had another descriptor.
            if version not in self.projections.created().dataset.to_table(["descriptor_version"])[0].to_pylist():
                self.projections.append(
                    [pa.record_batch([[version], [projection_bytes()]], schema=schemas.PROJECTIONS)]
                )


def _new_ingest(snapshot: CatalogueSnapshot) -> int:
    return max(ingest_at(time.time()), snapshot.metadata.fence + 1) + secrets.randbits(21)


def _clash(one: Video, other: Video) -> bool:
    """Whether two new videos cannot share a commit."""
    is_twin = one.entry.name == other.entry.name or one.header.content_hash == other.header.content_hash
    return is_twin or one.header.descriptor_version != other.header.descriptor_version


def _header_of(name: str, parts: Iterator[Part]) -> Header:
    header = next(parts, Part()).header
    if not (header.content_hash and header.descriptor_version):
        raise InvalidInputError(
            f"{name}: a fingerprint starts with a header that has a hash and a descriptor version.", "BAD_FINGERPRINT"
        )
    return header


def _new_spools(stack: ExitStack) -> dict[str, RowSpool]:
    return {
        kind.name: stack.enter_context(closing(ConceptSpool() if kind is CONCEPTS else RowSpool(kind)))
        for kind in KINDS
    }


def _receive(name: str, parts: Iterator[Part], spools: Sequence[RowSpool]) -> Summary:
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
