"""Finds the nearest stored vectors."""

import threading
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from clipmatch_services.index.content_table import ContentTable, Piece

Vectors = NDArray[np.float32]


@dataclass(frozen=True)
class Neighbours:
    query: NDArray[np.int64]
    cosine: NDArray[np.float32]
    ingest: NDArray[np.int64]
    columns: dict[str, NDArray[Any]]


class VectorSearch:
    def __init__(self, content: ContentTable) -> None:
        self._content = content
        self._vectors: dict[str, Vectors] = {}
        self._loading = threading.Lock()

    def find(self, queries: Vectors, count: int, min_cosine: float, allowed: Collection[int]) -> Neighbours | None:
        layout = self._content.layout()
        if not layout or not layout.pieces:
            return None
        found = []
        for piece in layout.pieces.values():
            rows = piece.rows_of(np.array([ingest in allowed for ingest in piece.ingests.tolist()]))
            cosines = (queries @ self._load(piece).T)[:, rows]
            query, at = np.nonzero(cosines >= min_cosine)
            found.append(
                (query, cosines[query, at], piece.ingests_at(rows[at]), *(c[rows[at]] for c in piece.columns.values()))
            )
        query, cosine, ingest, *columns = map(np.concatenate, zip(*found, strict=True))
        order = np.lexsort((-cosine, query))
        best = order[np.arange(len(order)) - np.searchsorted(query[order], query[order]) < count]
        named = {name: column[best] for name, column in zip(self._content.kind.resident, columns, strict=True)}
        return Neighbours(query[best], cosine[best], ingest[best], named)

    def _load(self, piece: Piece) -> Vectors:
        if piece.file not in self._vectors:
            column: Any = self._content.table.read(piece.file, ["vector"])["vector"].combine_chunks()
            self._vectors[piece.file] = column.flatten().cast(pa.float32()).to_numpy().reshape(len(piece), -1)
        return self._vectors[piece.file]
