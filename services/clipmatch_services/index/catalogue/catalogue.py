"""The table of videos. A commit to it is what publishes rows elsewhere, and each one sees all those before it."""

import itertools
import json
import random
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property

import lance
import pyarrow as pa
from lance.commit import CommitConflictError

from clipmatch.errors import NotFoundError, PreconditionError, UnavailableError
from clipmatch.v1.video_pb2 import Video
from clipmatch_services.index.storage import rows, schemas
from clipmatch_services.index.storage.store import Store
from clipmatch_services.index.storage.table import Table, Version, rereading

PAGE_ROWS = 256  # a change rewrites one page, whatever the size of the library
_CONTENTION_SECONDS = 60.0
_FACTS_KEY = b"clipmatch"


@dataclass(frozen=True)
class Facts:
    """What a collection records about itself, as JSON in the schema's metadata."""

    format: int = schemas.FORMAT
    descriptor_version: str = ""  # set by the first video
    fence: int = 0  # no ingest up to this one may be published any more, so the unpublished ones can be deleted
    maintained_until: float = 0.0  # on S3, when the maintainer's lease ends


@dataclass(frozen=True, eq=False)
class Record:
    """A row of the catalogue. Most are never asked for, so the message is made on demand."""

    name: str
    content_hash: str
    ingest: int
    file: str
    page: pa.Table
    position: int

    @cached_property
    def video(self) -> Video:
        return rows.video_of(self.page.slice(self.position, 1).to_pylist()[0])


@dataclass(frozen=True, eq=False)
class Listing:
    """The catalogue at one version."""

    version: Version | None = None
    facts: Facts = Facts()
    pages: dict[str, list[Record]] = field(default_factory=dict)  # by file
    by_name: dict[str, Record] = field(default_factory=dict)
    by_ingest: dict[int, tuple[Record, ...]] = field(default_factory=dict)
    ingest_of: dict[str, int] = field(default_factory=dict)  # by content hash

    @cached_property
    def names(self) -> list[str]:
        return sorted(self.by_name)

    def named(self, name: str) -> Record:
        if name not in self.by_name:
            raise NotFoundError(f"{name}: the library has no video of that name. See `clipmatch list`.", "NO_VIDEO")
        return self.by_name[name]

    def check_descriptor(self, version: str) -> None:
        if self.facts.descriptor_version not in ("", version):
            raise PreconditionError(
                f"The library was made with the descriptor {self.facts.descriptor_version}, not {version}. "
                "Use the release of clipmatch that made it, or add its videos to a new library.",
                "DESCRIPTOR_MISMATCH",
            )


@dataclass(frozen=True)
class Change:
    facts: Facts
    name: str = ""  # the row to take out, if there is one
    row: pa.Table | None = None  # the row to put in


class Catalogue:
    def __init__(self, store: Store, collection: str) -> None:
        self.table = Table(store, collection, "videos", _schema(Facts()))
        self._listing = Listing()
        self._loading = threading.Lock()

    def latest(self) -> Listing:
        """Reads only the pages that changed since the last call."""
        return rereading(lambda: self._load(self.table.latest(), {}))

    def change(self, decide: Callable[[Listing], Change]) -> tuple[Listing, Listing]:
        """Commits a change to the very listing that it was decided on. Returns that listing and the next."""
        deadline = time.monotonic() + _CONTENTION_SECONDS
        for attempt in itertools.count():
            with self.table.writing():
                listing = self.latest()
                change = decide(listing)
                if listing.version is None:
                    self.table.created()
                    continue
                try:
                    return listing, self._commit(listing, listing.version, change)
                except CommitConflictError:
                    if time.monotonic() > deadline:
                        break
            time.sleep(random.uniform(0, 0.02 * min(attempt + 1, 10)))
        raise UnavailableError("The library is too busy with other writers. Try again.", "LIBRARY_BUSY")

    def start_from(self, listing: Listing) -> None:
        """Fills an empty catalogue from another library's."""
        written = [new for page in listing.pages.values() for new in self.table.write(page[0].page.to_batches())]
        overwrite = lance.LanceOperation.Overwrite(_schema(replace(listing.facts, maintained_until=0.0)), written)
        self.table.commit(self.table.created(), overwrite, exclusive=True)

    def _commit(self, listing: Listing, base: Version, change: Change) -> Listing:
        fragments = dict(base.fragments)
        parts = [] if change.row is None else [change.row]
        if old := listing.by_name.get(change.name):
            del fragments[old.file]
            parts = [old.page.slice(0, old.position), *parts, old.page.slice(old.position + 1)]
        elif parts and (roomy := next((page for page in listing.pages.values() if len(page) < PAGE_ROWS), None)):
            del fragments[roomy[0].file]
            parts = [roomy[0].page, *parts]
        page = pa.concat_tables([schemas.VIDEOS.empty_table(), *parts]).combine_chunks()
        written = self.table.write(page.to_batches()) if len(page) else []
        overwrite = lance.LanceOperation.Overwrite(_schema(change.facts), [*fragments.values(), *written])
        version = self.table.commit(base, overwrite, exclusive=True)
        return self._load(version, {fragment.files[0].path: page for fragment in written})

    def _load(self, version: Version | None, at_hand: dict[str, pa.Table]) -> Listing:
        with self._loading:
            before = self._listing
            if version is None:
                return Listing()
            if version is before.version:
                return before
            facts = self._facts(version)
            unread = list(version.fragments.keys() - before.pages.keys() - at_hand.keys())
            read = self.table.store.each(lambda file: self.table.read(file, schemas.VIDEOS.names), unread)
            new = at_hand | dict(zip(unread, read, strict=True))
            pages = {file: before.pages.get(file) or _records(file, new[file]) for file in version.fragments}
            after = Listing(
                version, facts, pages, before.by_name.copy(), before.by_ingest.copy(), before.ingest_of.copy()
            )
            _unlist(after, (record for file in before.pages.keys() - pages.keys() for record in before.pages[file]))
            _list(after, (record for file in pages.keys() - before.pages.keys() for record in pages[file]))
            self._listing = after
            return after

    def _facts(self, version: Version) -> Facts:
        facts = json.loads((version.dataset.schema.metadata or {}).get(_FACTS_KEY, "{}"))
        if "format" not in facts:
            raise PreconditionError(f"{self.table.uri} is not part of a clipmatch library.", "BAD_LIBRARY")
        if facts["format"] > schemas.FORMAT:
            raise PreconditionError(
                f"The library {self.table.store.location} has format {facts['format']}, and this clipmatch reads "
                f"format {schemas.FORMAT}. Upgrade clipmatch.",
                "NEWER_FORMAT",
            )
        return Facts(**facts)


def _schema(facts: Facts) -> pa.Schema:
    return schemas.VIDEOS.with_metadata({_FACTS_KEY: json.dumps(asdict(facts))})


def _records(file: str, page: pa.Table) -> list[Record]:
    keys: Sequence[list[object]] = [page[column].to_pylist() for column in ("name", "content_hash", "ingest")]
    return [
        Record(name, content_hash, ingest, file, page, position)
        for position, (name, content_hash, ingest) in enumerate(zip(*keys, strict=True))
    ]


def _unlist(listing: Listing, records: Iterable[Record]) -> None:
    for record in records:
        del listing.by_name[record.name]
        if others := tuple(other for other in listing.by_ingest[record.ingest] if other is not record):
            listing.by_ingest[record.ingest] = others
        else:
            del listing.by_ingest[record.ingest], listing.ingest_of[record.content_hash]


def _list(listing: Listing, records: Iterable[Record]) -> None:
    for record in records:
        listing.by_name[record.name] = record
        listing.by_ingest[record.ingest] = (*listing.by_ingest.get(record.ingest, ()), record)
        listing.ingest_of[record.content_hash] = record.ingest
