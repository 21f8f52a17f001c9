"""A table of rows under an ingest id, which count only while the catalogue names that id.

The rows of one ingest are adjacent, in the order given, and in one data file.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import lance
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from clipmatch.v1.media_pb2 import Chunk
from clipmatch_services.index.store import Store
from clipmatch_services.index.table import Table, Version


@dataclass(frozen=True)
class Kind:
    """What sets one content table apart from another."""

    name: str
    schema: pa.Schema  # `ingest` comes first
    rows_of: Callable[[Sequence[Chunk]], pa.RecordBatch]  # all columns but `ingest`
    resident: tuple[str, ...]  # small columns to keep in memory
    file_rows: int  # the size to which small files are merged
    vector: str = ""  # a column of unit vectors to index


@dataclass(frozen=True, eq=False)
class Piece:
    """What is kept in memory of one data file."""

    file: str
    ingests: NDArray[np.int64]
    bounds: NDArray[np.int64]  # the rows of ingests[i] are bounds[i]:bounds[i + 1]
    columns: dict[str, NDArray[Any]]

    def __len__(self) -> int:
        return int(self.bounds[-1])

    def ingests_at(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        return self.ingests[np.searchsorted(self.bounds, rows, "right") - 1]

    def rows_of(self, chosen: NDArray[np.bool_]) -> NDArray[np.int64]:
        """The rows of the chosen ones among `ingests`."""
        return np.flatnonzero(np.repeat(chosen, np.diff(self.bounds)))


@dataclass(frozen=True, eq=False)
class Layout:
    """Where each ingest's rows lie in one version."""

    version: Version
    pieces: dict[str, Piece]  # by file

    @cached_property
    def places(self) -> dict[int, tuple[Piece, int, int]]:
        """For each ingest: its piece, its first row, and the row after its last."""
        return {
            ingest: (piece, first, end)
            for piece in self.pieces.values()
            for ingest, first, end in zip(
                piece.ingests.tolist(), piece.bounds[:-1].tolist(), piece.bounds[1:].tolist(), strict=True
            )
        }


class ContentTable:
    def __init__(self, store: Store, collection: str, kind: Kind) -> None:
        self.kind = kind
        self.table = Table(store, collection, kind.name, kind.schema)
        self._layout: Layout | None = None
        self._loading = threading.Lock()

    def layout(self) -> Layout | None:
        """The newest layout, for which only new files are read."""
        version = self.table.latest()
        with self._loading:
            before = self._layout
            if version and not (before and before.version.number >= version.number):
                known = before.pieces if before else {}
                self._layout = Layout(
                    version, {file: known.get(file) or self._piece(file) for file in version.fragments}
                )
            return self._layout

    def append(self, ingest: int, batches: Iterable[pa.RecordBatch]) -> None:
        self.table.append(batch.add_column(0, "ingest", pa.array(np.full(len(batch), ingest))) for batch in batches)

    def rewrite(self, layout: Layout, pieces: Sequence[Piece], without: NDArray[np.int64]) -> None:
        """Replaces some files by one. Raises CommitConflictError if another maintainer took one of them first."""
        written = self.table.write(batch for piece in pieces for batch in self._copy(piece, without))
        with self.table.writing():
            base = self.table.created()
            if all(piece.file in base.fragments for piece in pieces):
                taken = [layout.version.fragments[piece.file].id for piece in pieces]
                self.table.commit(base, lance.LanceOperation.Update(removed_fragment_ids=taken, new_fragments=written))

    def _copy(self, piece: Piece, without: NDArray[np.int64]) -> Iterator[pa.RecordBatch]:
        rows = piece.rows_of(~np.isin(piece.ingests, without))
        step = max(self.kind.file_rows // 16, 1)
        for first in range(0, len(rows), step):
            kept = rows[first : first + step].tolist()
            yield from self.table.read(piece.file, self.kind.schema.names, kept).to_batches()

    def _piece(self, file: str) -> Piece:
        table = self.table.read(file, ("ingest", *self.kind.resident))
        ingests = table["ingest"].to_numpy()
        firsts = np.flatnonzero(np.concatenate([[True], ingests[1:] != ingests[:-1]]))
        columns = {name: table[name].to_numpy() for name in self.kind.resident}
        return Piece(file, ingests[firsts], np.append(firsts, len(ingests)), columns)
