"""A Lance table whose data files never change, so that whatever is read from one can be kept."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property, partial
from pathlib import Path

import lance
import pyarrow as pa
from lance.file import LanceFileSession
from lance.fragment import FragmentMetadata, write_fragments

from clipmatch.errors import UnavailableError
from clipmatch_services.index.storage import folder
from clipmatch_services.index.storage.data_files import DataFiles
from clipmatch_services.index.storage.store import Result, Store, is_corrupt, is_missing

LANCE_FORMAT = "2.2"
# S3 has no lock to keep clean-up from freeing a version number that a slow writer is about to take.
S3_HISTORY = timedelta(minutes=10)
_FOLDER_VERSIONS = 16
_IDLE_VERSIONS = 3  # what taking and giving up the lease leaves, so that a clean-up does not cause the next
_READ_ATTEMPTS = 6


@dataclass(frozen=True)
class Version:
    """One state of a table. Rows are only ever removed by rewriting their file, so a fragment is just a file."""

    dataset: lance.LanceDataset
    fragments: dict[str, FragmentMetadata]  # by file name, in the table's order
    stamp: int

    @property
    def number(self) -> int:
        return self.dataset.version

    @cached_property
    def indexed(self) -> set[str]:
        """The files that a vector index covers."""
        covered = {n for index in self.dataset.describe_indices() for part in index.segments for n in part.fragment_ids}
        return {file for file, fragment in self.fragments.items() if fragment.id in covered}


def rereading(read: Callable[[], Result]) -> Result:
    """Runs a read that begins at the latest version again if clean-up takes a file from under it."""
    for _ in range(_READ_ATTEMPTS - 1):
        try:
            return read()
        except (OSError, ValueError) as failure:
            if not is_missing(failure):
                raise
    return read()


class Table:
    """Safe to share between threads, and to open in any number of processes."""

    def __init__(self, store: Store, collection: str, name: str, schema: pa.Schema) -> None:
        self.name = name
        self.schema = schema
        self.store = store
        self.uri = f"{store.location}/{collection}/{name}.lance"
        self._version: Version | None = None
        self._files = DataFiles(store, self.uri)
        self._writer = threading.RLock()
        self._is_writing = False
        self._forgot_at = 0.0

    def latest(self) -> Version | None:
        """The newest version, or None if the table does not exist."""
        try:
            return rereading(self._load)
        except (OSError, ValueError) as failure:
            if not (self.store.is_folder and is_corrupt(failure)):
                raise
        with self.writing():
            try:
                return self._load()
            except (OSError, ValueError) as failure:
                if is_corrupt(failure):
                    folder.mend_commit(Path(self.uri))
                return self._load()

    def created(self) -> Version:
        """The newest version, of a table that is made if need be."""
        if version := self.latest():
            return version
        with self.writing():
            if version := self.latest():
                return version
            if self.store.is_folder:
                for part in ("_versions", "data"):
                    folder.make_folder(Path(self.uri, part))
            try:
                return self.commit(None, lance.LanceOperation.Overwrite(self.schema, []), exclusive=True)
            except OSError:
                if version := self.latest():  # another replica was first
                    return version
                raise

    def own_handle(self) -> lance.LanceDataset:
        """The newest version, for those of Lance's calls that let no other thread use their handle meanwhile."""
        return lance.dataset(self.uri, storage_options=self.store.options, session=self.store.session)

    def read(self, file: str, columns: Sequence[str], rows: Sequence[int] | None = None) -> pa.Table:
        """Some columns of one data file: all its rows, or those at ascending positions."""
        return self._files.read(file, tuple(columns), rows)

    def write(self, batches: Iterable[pa.RecordBatch]) -> list[FragmentMetadata]:
        """Writes one durable data file, or none for no rows, that no version refers to yet."""
        dataset = self.created().dataset
        failures: list[Exception] = []

        def watched() -> Iterator[pa.RecordBatch]:
            try:
                yield from batches
            except Exception as failure:
                failures.append(failure)
                raise

        try:
            fragments = write_fragments(
                pa.RecordBatchReader.from_batches(self.schema, watched()),
                dataset,
                mode="append" if dataset.schema.names == self.schema.names else "overwrite",  # a newer format's columns
                max_rows_per_file=1 << 31,
                data_storage_version=LANCE_FORMAT,
            )
        except (OSError, ValueError):
            if failures:  # Lance reports whatever the batches raise as a failure of storage
                raise failures[0] from None
            raise
        if self.store.is_folder:
            folder.flush(Path(self.uri, "data", fragment.files[0].path) for fragment in fragments)
        return fragments

    def append(self, batches: Iterable[pa.RecordBatch]) -> None:
        if fragments := self.write(batches):
            with self.writing():
                self.commit(self.created(), lance.LanceOperation.Append(fragments))

    def commit(
        self, base: Version | None, operation: lance.LanceOperation.BaseOperation, *, exclusive: bool = False
    ) -> Version:
        """Commits durably. An exclusive overwrite raises CommitConflictError unless `base` is still the newest."""
        with self.writing():
            dataset = lance.LanceDataset.commit(
                base.dataset if base else self.uri,
                operation,
                read_version=base.number if base else 0,
                storage_options=self.store.options,
                max_retries=0 if exclusive else 50,
            )
            return self._seal(dataset if base else self.own_handle())

    def commit_index(self, commit: Callable[[lance.LanceDataset], object]) -> None:
        """Commits index files durably, by one of Lance's calls that move the handle they are given."""
        if self.store.is_folder:
            folder.flush(Path(self.uri, "_indices").rglob("*"))
        with self.writing():
            dataset = self.own_handle()
            commit(dataset)
            self._seal(dataset)

    def drop_indexes(self) -> None:
        for index in self.created().dataset.describe_indices():
            self.commit_index(partial(lance.LanceDataset.drop_index, name=index.name))

    def files(self) -> set[str]:
        """The paths, within the table, of the newest version's data and index files."""
        if not (version := self.latest()):
            return set()
        segments = (segment for index in version.dataset.describe_indices() for segment in index.segments)
        indexes = (path for segment in segments for path in self._session().list(f"_indices/{segment.uuid}"))
        return {*(f"data/{file}" for file in version.fragments), *indexes}

    def delete(self, files: Iterable[str]) -> None:
        """Deletes files that only old versions use. A reader of such a version starts again."""
        self.store.each(self._session().delete_file, files)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Keeps out the other writers of this process and, in a folder, of all processes. May be nested."""
        with self._writer:
            if self._is_writing:
                yield
                return
            self.store.check_writable()
            with folder.locked(Path(self.uri, "write.lock")) if self.store.is_folder else nullcontext():
                self._is_writing = True
                started = time.time()
                try:
                    yield
                finally:
                    self._is_writing = False
        if not self.store.is_folder and time.time() - started > S3_HISTORY.total_seconds() / 2:
            raise UnavailableError("The store took too long to confirm a write. Try again.", "STORE_UNREACHABLE")

    def has_history(self) -> bool:
        """Whether old versions are worth a clean-up."""
        version = self.latest()
        if not version:
            return False
        if self.store.is_folder:
            return version.dataset.count_versions() > _FOLDER_VERSIONS
        return (
            time.time() - self._forgot_at > S3_HISTORY.total_seconds() / 2
            and version.dataset.count_versions() > _IDLE_VERSIONS
        )

    def forget_history(self) -> None:
        """Deletes old versions, and the files that only they use."""
        if not self.latest():
            return
        with self.writing() if self.store.is_folder else nullcontext():
            self._forgot_at = time.time()
            dataset = self.own_handle()
            if self.store.is_folder:
                folder.seal_commit(Path(self.uri), dataset.version)  # its writer may have been killed first
            dataset.cleanup_old_versions(timedelta(0) if self.store.is_folder else S3_HISTORY)

    def _session(self) -> LanceFileSession:
        return LanceFileSession(self.uri, self.store.options)

    def _seal(self, committed: lance.LanceDataset) -> Version:
        if self.store.is_folder:
            folder.seal_commit(Path(self.uri), committed.version)
        return self._adopt(committed)

    def _load(self) -> Version | None:
        known = self._version
        try:
            if known and known.dataset.latest_version == known.number and known.stamp == self._stamp(known.number):
                return known
            return self._adopt(self.own_handle())
        except (OSError, ValueError) as failure:
            if is_missing(failure) and self._is_absent(failure):
                return None
            raise

    def _is_absent(self, failure: Exception) -> bool:
        """Whether the table itself is missing, and not just a version that clean-up took."""
        if self.store.is_folder:
            return not any(Path(self.uri).glob("_versions/*.manifest"))
        return self._version is None and ".manifest" not in str(failure)

    def _adopt(self, dataset: lance.LanceDataset) -> Version:
        fragments = [fragment.metadata for fragment in dataset.get_fragments()]
        by_file = {fragment.files[0].path: fragment for fragment in fragments}
        self._version = version = Version(dataset, by_file, self._stamp(dataset.version))
        self._files.close_all_but(by_file)
        return version

    def _stamp(self, number: int) -> int:
        return folder.stamp(Path(self.uri), number) if self.store.is_folder else 0
