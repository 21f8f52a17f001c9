"""Reads rows straight from the data files of a table, which spares Lance the planning of a query."""

import threading
from collections.abc import Container, Sequence
from functools import cached_property

import pyarrow as pa
from cachetools import LRUCache
from lance.file import LanceFileReader, LanceFileSession

from clipmatch_services.index.storage.store import Store

MAX_IDLE_READERS = 96  # each holds a file descriptor


class DataFiles:
    def __init__(self, store: Store, table_uri: str) -> None:
        self._store = store
        self._uri = table_uri
        # A reader serves one thread at a time, so it is taken out while in use.
        self._idle: LRUCache[tuple[str, tuple[str, ...]], LanceFileReader] = LRUCache(MAX_IDLE_READERS)
        self._lock = threading.Lock()

    def read(self, file: str, columns: tuple[str, ...], rows: Sequence[int] | None) -> pa.Table:
        with self._lock:
            reader = self._idle.pop((file, columns), None)
        reader = reader or self._session.open_reader(f"data/{file}", list(columns))
        if rows is None:
            return reader.read_all(batch_size=1 << 16).to_table()
        table = reader.take_rows(rows).to_table()
        with self._lock:
            self._idle[file, columns] = reader
        return table

    def close_all_but(self, files: Container[str]) -> None:
        """A deleted file keeps its disk space while it is open."""
        with self._lock:
            for key in [key for key in self._idle if key[0] not in files]:
                del self._idle[key]

    @cached_property
    def _session(self) -> LanceFileSession:
        return LanceFileSession(self._uri, self._store.options, session=self._store.session)
