"""A table of rows under an ingest id, which count only while the catalogue names that id.

The rows of one ingest are adjacent, in the order given, and in one data file.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import lance
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from clipmatch.v1.media_pb2 import Chunk
from clipmatch_services.index.storage.store import Store
from clipmatch_services.index.storage.table import Table, Version

Ingests = NDArray[np.int64]
Addresses = NDArray[np.int64]


def array_of(column: "pa.ChunkedArray[Any]", dtype: str) -> NDArray[Any]:
    """A copy of a column of numbers, or of lists of one length."""
    values = column.combine_chunks()
    if isinstance(values, pa.FixedSizeListArray):
        return np.array(values.flatten().to_numpy(), dtype).reshape(-1, values.type.list_size)
    return np.array(values.to_numpy(), dtype)


@dataclass(frozen=True)
class Kind:
    """What sets one content table apart from another."""

    name: str
    schema: pa.Schema  # `ingest` comes first
    rows_of: Callable[[Sequence[Chunk]], pa.RecordBatch] | None  # all columns but `ingest`; None if derived later
    resident: Mapping[str, str]  # small columns to keep in memory, and as which NumPy type
    file_rows: int  # the size to which small files are merged
    vector: str = ""  # a column of unit vectors to index
    repeating: tuple[str, ...] = ()  # resident columns in which a value fills several rows, and is kept once


@dataclass(frozen=True, eq=False)
class Fragment:
    """What is kept in memory of one data file."""

    file: str
    ingests: NDArray[np.int64]
    bounds: NDArray[np.int64]  # the rows of ingests[i] are bounds[i]:bounds[i + 1]
    columns: dict[str, NDArray[Any]]
    run_starts: dict[str, NDArray[np.int32]]  # for a repeating column, the first row of each of its values

    def values(self, column: str, rows: NDArray[np.int64]) -> NDArray[Any]:
        if column in self.run_starts:
            rows = np.searchsorted(self.run_starts[column], rows.astype(np.int32), "right") - 1
        return self.columns[column][rows]

    def __len__(self) -> int:
        return int(self.bounds[-1])

    def rows_of(self, ingests: Ingests) -> NDArray[np.int64]:
        return np.flatnonzero(np.repeat(np.isin(self.ingests, ingests), np.diff(self.bounds)))


class RowMap:
    """Where each ingest's rows lie in one version. A row's address is its fragment's id << 32 | its position."""

    def __init__(self, version: Version, fragments: dict[str, Fragment]) -> None:
        self.version = version
        self.fragments = dict(sorted((version.fragments[file].id, fragment) for file, fragment in fragments.items()))
        nothing = np.zeros(0, np.int64)
        # One item for each ingest, by ascending address.
        self.ingests = np.concatenate([nothing, *(fragment.ingests for fragment in self.fragments.values())])
        self.firsts = np.concatenate(
            [nothing, *(n << 32 | fragment.bounds[:-1] for n, fragment in self.fragments.items())]
        )
        self.ends = np.concatenate(
            [nothing, *(n << 32 | fragment.bounds[1:] for n, fragment in self.fragments.items())]
        )

    def place(self, ingest: int) -> tuple[Fragment, int, int] | None:
        """An ingest's fragment, its first row, and the row after its last."""
        for at in np.flatnonzero(self.ingests == ingest):
            number, first = divmod(int(self.firsts[at]), 1 << 32)
            return self.fragments[number], first, first + int(self.ends[at] - self.firsts[at])
        return None

    def owners(self, addresses: Addresses) -> NDArray[np.intp]:
        """The position in `ingests` of each row's ingest."""
        return np.searchsorted(self.firsts, addresses, "right") - 1

    def by_fragment(self, addresses: Addresses) -> list[tuple[Fragment, NDArray[np.int64]]]:
        """Ascending addresses, as rows of fragments."""
        runs = np.split(addresses, np.flatnonzero(np.diff(addresses >> 32)) + 1)
        return [(self.fragments[int(run[0] >> 32)], run & 0xFFFFFFFF) for run in runs if len(run)]


class ContentTable:
    def __init__(self, store: Store, collection: str, kind: Kind) -> None:
        self.kind = kind
        self.table = Table(store, collection, kind.name, kind.schema)
        self._row_map: RowMap | None = None
        self._loading = threading.Lock()

    def row_map(self) -> RowMap | None:
        """The newest row map, for which only new files are read."""
        version = self.table.latest()
        if version is None:
            return None
        with self._loading:
            before = self._row_map
            if not (before and before.version is version):
                known = (
                    [fragment for fragment in before.fragments.values() if fragment.file in version.fragments]
                    if before
                    else []
                )
                new = self.table.store.each(
                    self._fragment, version.fragments.keys() - {fragment.file for fragment in known}
                )
                self._row_map = RowMap(version, {fragment.file: fragment for fragment in known + new})
            return self._row_map

    def append(self, ingest: int, batches: Iterable[pa.RecordBatch]) -> None:
        self.append_together({ingest: batches})

    def append_together(self, ingests: Mapping[int, Iterable[pa.RecordBatch]]) -> None:
        """In one file and one commit."""
        self.table.append(
            batch.add_column(0, "ingest", pa.array(np.full(len(batch), ingest)))
            for ingest, batches in ingests.items()
            for batch in batches
        )

    def rewrite(self, fragments: Sequence[Fragment], without: Ingests) -> None:
        """Replaces some files by one, unless another maintainer has taken any of them."""
        kept = (self.batches(fragment, np.setdiff1d(fragment.ingests, without)) for fragment in fragments)
        written = self.table.write(chain.from_iterable(kept))
        with self.table.writing():
            base = self.table.created()
            if all(fragment.file in base.fragments for fragment in fragments):
                taken = [base.fragments[fragment.file].id for fragment in fragments]
                self.table.commit(base, lance.LanceOperation.Update(removed_fragment_ids=taken, new_fragments=written))

    def batches(self, fragment: Fragment, ingests: Ingests) -> Iterator[pa.RecordBatch]:
        """Whole rows, a few at a time."""
        rows = fragment.rows_of(ingests)
        step = max(self.kind.file_rows // 16, 1)
        for first in range(0, len(rows), step):
            kept = rows[first : first + step].tolist()
            yield from self.table.read(fragment.file, self.kind.schema.names, kept).to_batches()

    def _fragment(self, file: str) -> Fragment:
        table = self.table.read(file, ("ingest", *self.kind.resident))
        ingests = table["ingest"].to_numpy()
        firsts = _run_starts(ingests)
        columns = {name: array_of(table[name], dtype) for name, dtype in self.kind.resident.items()}
        run_starts = {name: _run_starts(columns[name]).astype(np.int32) for name in self.kind.repeating}
        columns |= {name: columns[name][starts] for name, starts in run_starts.items()}
        return Fragment(file, ingests[firsts], np.append(firsts, len(ingests)), columns, run_starts)


def _run_starts(values: NDArray[Any]) -> NDArray[np.int64]:
    return np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1]]))
