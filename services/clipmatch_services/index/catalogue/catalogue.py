"""The table of videos. A commit to it is what publishes rows elsewhere, and each one sees all those before it."""

import json
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import lance
import pyarrow as pa
import pyarrow.compute as pc
from lance.commit import CommitConflictError

from clipmatch.errors import NotFoundError, PreconditionError
from clipmatch.v1.video_pb2 import Video
from clipmatch_services.index.storage import rows, schemas
from clipmatch_services.index.storage.retries import attempts
from clipmatch_services.index.storage.store import Store
from clipmatch_services.index.storage.table import Table, Version, rereading

PAGE_ROWS = 256  # a change rewrites one page, whatever the size of the library
_METADATA_KEY = b"clipmatch"


@dataclass(frozen=True)
class CollectionMetadata:
    """What a collection records about itself, as JSON in the schema's metadata. The fields' names are stored."""

    format: int = schemas.FORMAT
    descriptor_version: str = ""  # set by the first video
    fence: int = 0  # no ingest up to this one may be published any more, so the unpublished ones can be deleted
    maintained_until: float = 0.0  # on S3, when the maintainer's lease ends
    # By source, the name, revision and dimensions of the model that `describe` last used.
    models: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Record:
    """A row of the catalogue. Most are never asked for, so the message is made on demand."""

    collection: str
    name: str
    content_hash: str
    ingest: int
    size_bytes: int
    replaced: bool
    file: str
    reader: rows.RowReader
    position: int

    @property
    def page(self) -> pa.Table:
        return self.reader.table

    @cached_property
    def video(self) -> Video:
        video = rows.video_of(self.reader.take(self.position))
        video.collection = self.collection
        return video


@dataclass(frozen=True, eq=False)
class CatalogueSnapshot:
    """The catalogue at one version."""

    version: Version | None = None
    metadata: CollectionMetadata = CollectionMetadata()
    pages: dict[str, list[Record]] = field(default_factory=dict)  # by file
    by_name: dict[str, Record] = field(default_factory=dict)
    by_ingest: dict[int, tuple[Record, ...]] = field(default_factory=dict)
    ingest_of: dict[str, int] = field(default_factory=dict)  # by content hash
    by_size: dict[int, dict[str, Record]] = field(default_factory=dict)  # by the size of the file, and then by name
    replaced: dict[str, Record] = field(default_factory=dict)  # those of `by_name` that have been set aside

    @cached_property
    def names(self) -> list[str]:
        return sorted(self.by_name)

    def named(self, name: str) -> Record:
        if name not in self.by_name:
            raise NotFoundError(f"{name}: the library has no video of that name. See `clipmatch list`.", "NO_VIDEO")
        return self.by_name[name]

    def check_descriptor(self, version: str) -> None:
        if self.metadata.descriptor_version not in ("", version):
            raise PreconditionError(
                f"The library was made with the descriptor {self.metadata.descriptor_version}, not {version}. "
                "Use the release of clipmatch that made it, or add its videos to a new library.",
                "DESCRIPTOR_MISMATCH",
            )


@dataclass(frozen=True)
class Change:
    metadata: CollectionMetadata
    removed: Sequence[str] = ()  # names
    stored: Sequence[tuple[Video, int]] = ()  # each with its ingest, in place of any video of its name


class Catalogue:
    def __init__(self, store: Store, collection: str) -> None:
        self.table = Table(store, collection, "videos", _schema(CollectionMetadata()))
        self._collection = collection
        self._snapshot = CatalogueSnapshot()
        self._loading = threading.Lock()

    def latest(self) -> CatalogueSnapshot:
        """Reads only the pages that changed since the last call."""
        return rereading(lambda: self._load(self.table.latest(), {}))

    def metadata(self) -> CollectionMetadata:
        """The newest, for which no page is read."""
        version = self.table.latest()
        return self._metadata(version) if version else CollectionMetadata()

    def change(self, decide: Callable[[CatalogueSnapshot], Change]) -> tuple[CatalogueSnapshot, CatalogueSnapshot]:
        """Commits a change to the very snapshot that it was decided on. Returns that snapshot and the next."""
        for _ in attempts():
            with self.table.writing(), suppress(CommitConflictError):
                snapshot = self.latest()
                change = decide(snapshot)
                if snapshot.version:
                    return snapshot, self._commit(snapshot, snapshot.version, change)
                self.table.created()
        raise AssertionError("attempts() ends by raising")

    def start_from(self, snapshot: CatalogueSnapshot) -> None:
        """Makes this catalogue a copy of another library's."""
        written = [new for page in snapshot.pages.values() for new in self.table.write(page[0].page.to_batches())]
        overwrite = lance.LanceOperation.Overwrite(_schema(replace(snapshot.metadata, maintained_until=0.0)), written)
        self.table.commit(self.table.created(), overwrite, exclusive=True)

    def _commit(self, snapshot: CatalogueSnapshot, base: Version, change: Change) -> CatalogueSnapshot:
        pages = _changed_pages(snapshot, change)
        if base.dataset.schema.names != schemas.VIDEOS.names:  # an older format, whose pages all gain the new columns
            pages = {file: page[0].page for file, page in snapshot.pages.items()} | pages
        written = [(new, page) for page in pages.values() if len(page) for new in self.table.write(page.to_batches())]
        kept = [fragment for file, fragment in base.fragments.items() if file not in pages]
        overwrite = lance.LanceOperation.Overwrite(_schema(change.metadata), kept + [new for new, _ in written])
        version = self.table.commit(base, overwrite, exclusive=True)
        return self._load(version, {new.files[0].path: page for new, page in written})

    def _load(self, version: Version | None, at_hand: dict[str, pa.Table]) -> CatalogueSnapshot:
        with self._loading:
            before = self._snapshot
            if version is None:
                return CatalogueSnapshot()
            if version is before.version:
                return before
            metadata = self._metadata(version)
            unread = list(version.fragments.keys() - before.pages.keys() - at_hand.keys())
            columns = version.dataset.schema.names
            read = self.table.store.each(lambda file: _with_all_columns(self.table.read(file, columns)), unread)
            new = at_hand | dict(zip(unread, read, strict=True))
            pages = {
                file: before.pages.get(file) or _records(self._collection, file, new[file])
                for file in version.fragments
            }
            gone = [record for file in before.pages.keys() - pages.keys() for record in before.pages[file]]
            come = [record for file in pages.keys() - before.pages.keys() for record in pages[file]]
            sizes = {record.size_bytes for record in gone + come}
            after = CatalogueSnapshot(
                version,
                metadata,
                pages,
                before.by_name.copy(),
                before.by_ingest.copy(),
                before.ingest_of.copy(),
                before.by_size | {size: before.by_size.get(size, {}).copy() for size in sizes},
                before.replaced.copy(),
            )
            _unlist(after, gone)
            _list(after, come)
            self._snapshot = after
            return after

    def _metadata(self, version: Version) -> CollectionMetadata:
        metadata = json.loads((version.dataset.schema.metadata or {}).get(_METADATA_KEY, "{}"))
        if "format" not in metadata:
            raise PreconditionError(f"{self.table.uri} is not part of a clipmatch library.", "BAD_LIBRARY")
        if metadata["format"] > schemas.FORMAT:
            raise PreconditionError(
                f"The library {self.table.store.location} has format {metadata['format']}, and this clipmatch reads "
                f"format {schemas.FORMAT}. Upgrade clipmatch.",
                "NEWER_FORMAT",
            )
        return CollectionMetadata(**metadata)


def _schema(metadata: CollectionMetadata) -> pa.Schema:
    current = replace(metadata, format=max(metadata.format, schemas.FORMAT))
    return schemas.VIDEOS.with_metadata({_METADATA_KEY: json.dumps(asdict(current))})


def _with_all_columns(page: pa.Table) -> pa.Table:
    stored = set(page.column_names)
    nulls = pa.nulls(len(page))
    columns = [page[each.name] if each.name in stored else nulls.cast(each.type) for each in schemas.VIDEOS]
    return pa.Table.from_arrays(columns, schema=schemas.VIDEOS)


def _changed_pages(snapshot: CatalogueSnapshot, change: Change) -> dict[str, pa.Table]:
    """What takes the place of each page that changes, by its file. A new page is under the empty name."""
    names = [*change.removed, *(video.entry.name for video, _ in change.stored)]
    touched: defaultdict[str, list[str]] = defaultdict(list)
    for record in filter(None, map(snapshot.by_name.get, names)):
        touched[record.file].append(record.name)
    pages = {file: snapshot.pages[file][0].page.filter(~pc.field("name").isin(own)) for file, own in touched.items()}
    if change.stored:
        roomy = (page[0] for page in snapshot.pages.values() if len(page) < PAGE_ROWS)
        if not pages:
            pages = next(({first.file: first.page} for first in roomy), {"": schemas.VIDEOS.empty_table()})
        file = next(iter(pages))
        pages[file] = pa.concat_tables([pages[file], *(rows.video_row(*each) for each in change.stored)])
    return {file: page.combine_chunks() for file, page in pages.items()}


def _records(collection: str, file: str, page: pa.Table) -> list[Record]:
    columns = ("name", "content_hash", "ingest", "size_bytes", "replaced")
    keys: Sequence[list[object]] = [page[column].to_pylist() for column in columns]
    reader = rows.RowReader(page)
    return [
        Record(collection, name, content_hash, ingest, size_bytes, bool(replaced), file, reader, position)
        for position, (name, content_hash, ingest, size_bytes, replaced) in enumerate(zip(*keys, strict=True))
    ]


def _unlist(snapshot: CatalogueSnapshot, records: Iterable[Record]) -> None:
    for record in records:
        del snapshot.by_name[record.name], snapshot.by_size[record.size_bytes][record.name]
        snapshot.replaced.pop(record.name, None)
        if others := tuple(other for other in snapshot.by_ingest[record.ingest] if other is not record):
            snapshot.by_ingest[record.ingest] = others
        else:
            del snapshot.by_ingest[record.ingest], snapshot.ingest_of[record.content_hash]


def _list(snapshot: CatalogueSnapshot, records: Iterable[Record]) -> None:
    for record in records:
        snapshot.by_name[record.name] = snapshot.by_size[record.size_bytes][record.name] = record
        if record.replaced:
            snapshot.replaced[record.name] = record
        snapshot.by_ingest[record.ingest] = (*snapshot.by_ingest.get(record.ingest, ()), record)
        snapshot.ingest_of[record.content_hash] = record.ingest
