"""The looks of one collection under one descriptor.

A content's looks are stored at once, under its ingest id, so they count for exactly as long as the content does.
A content with nothing to describe, such as a silent one, gets one row of zeros that says so.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from clipmatch.descriptions import PICTURES
from clipmatch.errors import InvalidInputError
from clipmatch.v1 import look_services_pb2
from clipmatch.v1.descriptions_pb2 import Model, TextQuery
from clipmatch.v1.index_pb2 import ContentRange
from clipmatch.v1.look_services_pb2 import FindLooksRequest, LookRows
from clipmatch.v1.looks_pb2 import Look, LookKind
from clipmatch.v1.media_pb2 import TimeRange
from clipmatch.v1.video_pb2 import VideoFilter
from clipmatch_services.common import vectors
from clipmatch_services.common.descriptions import STRETCHES_PER_SHOT, picture_kind
from clipmatch_services.index.catalogue import filters
from clipmatch_services.index.catalogue.catalogue import CatalogueSnapshot, Record
from clipmatch_services.index.collection import Collection
from clipmatch_services.index.library import Library
from clipmatch_services.index.storage.content_table import Fragment, Kind, RowMap
from clipmatch_services.index.vectors.ivf import MIN_PROBES
from clipmatch_services.index.vectors.knn import MAX_HITS, VectorSearch

_RESIDENT = {"start": "f8", "end": "f8", "number": "i4"}
_NOTHING = -1  # the number of a row of zeros
MAX_DIMENSIONS = 4096
_ANSWER_BYTES = 16 << 20
_ALL_LISTS = 1 << 20
_INDEX_ERROR = 0.025  # how far the approximate index may underrate a cosine
_SLIVER_SECONDS = 0.02  # a mark that is typed with rounded times must not take in a neighbouring shot


class _Place(NamedTuple):
    asked: int
    content: str
    fragment: Fragment
    row: int

    @property
    def look_number(self) -> int:
        return int(self.fragment.columns["number"][self.row])


class LookTable:
    def __init__(self, collection: Collection, kind: LookKind, whole: bool) -> None:
        self._catalogue = collection.catalogue
        self._dimensions = kind.dimensions
        self._content = collection.derived_table(_kind(kind, whole))
        # Look-alikes cluster, unlike edited copies. But a description is far from all pictures and all lists.
        self._search = VectorSearch(self._content, probes=_ALL_LISTS if kind.name == PICTURES else MIN_PROBES)

    def undescribed(self, wanted: VideoFilter, names: Sequence[str]) -> list[Record]:
        """One record for each content that passes the filter or has one of the names, and is not covered yet."""
        snapshot = self._catalogue.latest()
        named = {snapshot.named(name).ingest for name in names}
        allowed = filters.selection(snapshot, wanted)
        missing = _uncovered(snapshot, self._content.row_map())
        return [snapshot.by_ingest[ingest][0] for ingest in missing if ingest in allowed or ingest in named]

    def store(self, by_content: Mapping[str, Sequence[Look]]) -> None:
        with self._content.table.writing():
            snapshot = self._catalogue.latest()
            missing = set(_uncovered(snapshot, self._content.row_map()))
            rows = [
                (ingest, look)
                for content, described in by_content.items()
                if (ingest := snapshot.ingest_of.get(content)) in missing
                for look in described or [Look(number=_NOTHING, vector=bytes(2 * self._dimensions))]
            ]
            if not rows:
                return
            if any(len(look.vector) != 2 * self._dimensions for _, look in rows):
                raise InvalidInputError(f"A look is not {self._dimensions} 16-bit floats.", "BAD_DESCRIPTOR")
            values = vectors.unpack(b"".join(look.vector for _, look in rows), self._dimensions).astype(np.float16)
            columns = {
                "ingest": [ingest for ingest, _ in rows],
                **{name: [getattr(look, name) for _, look in rows] for name in _RESIDENT},
                "vector": pa.FixedSizeListArray.from_arrays(pa.array(values.ravel()), self._dimensions),
            }
            self._content.table.append([pa.record_batch(columns, schema=self._content.kind.schema)])

    def find(self, request: FindLooksRequest) -> LookRows:
        allowed = filters.selection(self._catalogue.latest(), request.filter)
        barred = {(place.content, place.look_number) for run in self._runs(request.without) for place in run}
        queries = vectors.unpack(request.vectors, self._dimensions)
        found = self._search.find(queries, request.count + len(barred), request.min_cosine, allowed)
        if found is None:
            return LookRows()
        rows = [(fragment, row) for fragment, run in found.rows for row in run.tolist()]
        asked, ingests, numbers = found.query.tolist(), found.ingest.tolist(), found.columns["number"].tolist()
        places: dict[tuple[str, int], _Place] = {}
        for at in np.argsort(-found.cosine).tolist():
            key = allowed[ingests[at]][0].content_hash, numbers[at]
            if numbers[at] != _NOTHING and key not in barred and key not in places:
                places[key] = _Place(asked[at], key[0], *rows[at])
        return self._rows(list(places.values())[: self._max_rows])

    def showing(self, query: TextQuery, wanted: VideoFilter) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """The ingest, start and end of all that a description fits. The adjoining stretches of one shot are joined."""
        allowed = filters.selection(self._catalogue.latest(), wanted)
        vector = vectors.unpack(query.vector, self._dimensions)
        found = self._search.find(vector, MAX_HITS, query.min_cosine - _INDEX_ERROR, allowed)
        if found is None:
            return np.zeros(0, np.int64), np.zeros(0), np.zeros(0)
        if len(found.cosine) == MAX_HITS:
            raise InvalidInputError(f"Too much fits {query.text!r}. Search fewer videos at once.", "TOO_MANY_RESULTS")
        cosines = np.concatenate([self._search.vectors([run]) @ vector[0] for run in found.rows])
        kept = (cosines >= query.min_cosine) & (found.columns["number"] != _NOTHING)
        ingests, (starts, ends, numbers) = found.ingest[kept], (found.columns[name][kept] for name in _RESIDENT)
        goes_on = (np.diff(ingests) == 0) & (np.diff(numbers // STRETCHES_PER_SHOT) == 0) & (np.diff(numbers) == 1)
        is_first, is_last = np.append(True, ~goes_on)[: len(starts)], np.append(~goes_on, True)[: len(starts)]
        return ingests[is_first], starts[is_first], ends[is_last]

    def read(self, ranges: Sequence[ContentRange]) -> LookRows:
        runs = list(self._runs(ranges))
        step = max(math.ceil(sum(map(len, runs)) / self._max_rows), 1)
        return self._rows([place for run in runs for place in run[::step]])

    def _runs(self, ranges: Sequence[ContentRange]) -> Iterator[list[_Place]]:
        snapshot, row_map = self._catalogue.latest(), self._content.row_map()
        for asked, stretch in enumerate(ranges):
            content = snapshot.named(stretch.name).content_hash if stretch.HasField("name") else stretch.id
            if row_map and (place := row_map.place(snapshot.ingest_of.get(content, 0))):
                yield [_Place(asked, content, place[0], row) for row in _overlapping(*place, stretch.range)]

    @property
    def _max_rows(self) -> int:
        return _ANSWER_BYTES // (2 * self._dimensions + 100)

    def _rows(self, places: Sequence[_Place]) -> LookRows:
        if not places:
            return LookRows()
        runs = list(_by_fragment(places))
        position = {key: at for at, key in enumerate((fragment, row) for fragment, run in runs for row in run.tolist())}
        order = [position[place.fragment, place.row] for place in places]
        columns = {name: np.concatenate([fragment.columns[name][run] for fragment, run in runs]) for name in _RESIDENT}
        return LookRows(
            asked=[place.asked for place in places],
            content=[place.content for place in places],
            vectors=vectors.pack(self._search.vectors(runs)[order]),
            **{name: column[order].tolist() for name, column in columns.items()},
        )


class LookTables:
    """The tables that this process has opened."""

    def __init__(self, library: Library, on_open: Callable[[], None]) -> None:
        self._library, self._on_open = library, on_open
        self._tables: dict[tuple[str, str, int, bool], LookTable] = {}

    def get(self, table: look_services_pb2.LookTable) -> LookTable:
        collection = self._library.collection(table.collection)
        key = collection.name, table.kind.name, table.kind.version, table.whole
        if key not in self._tables:
            self._tables.setdefault(key, LookTable(collection, table.kind, table.whole))
            self._on_open()  # only a table that is open is rid of the rows of removed videos
        return self._tables[key]

    def of_pictures(self, collection: str, model: Model) -> LookTable:
        return self.get(look_services_pb2.LookTable(collection=collection, kind=picture_kind(model)))


def _kind(kind: LookKind, whole: bool) -> Kind:
    if not (re.fullmatch("[a-z_]{1,32}", kind.name) and kind.version > 0 and 0 < kind.dimensions <= MAX_DIMENSIONS):
        raise InvalidInputError("A descriptor needs a plain name, a version and a size.", "BAD_DESCRIPTOR")
    columns: dict[str, pa.DataType] = {
        "ingest": pa.int64(),
        "start": pa.float64(),
        "end": pa.float64(),
        "number": pa.int32(),
        "vector": pa.list_(pa.float16(), kind.dimensions),
    }
    name = f"looks-{kind.name}-{kind.version}-{'whole' if whole else 'shots'}"
    return Kind(name, pa.schema(columns), None, _RESIDENT, file_rows=1 << 15, vector="vector")


@lru_cache(8)
def _uncovered(snapshot: CatalogueSnapshot, row_map: RowMap | None) -> list[int]:
    """Kept until either table changes, so that a query pays nothing for the size of the library."""
    return sorted(snapshot.by_ingest.keys() - (row_map.ingests.tolist() if row_map else []))


def _overlapping(fragment: Fragment, first: int, end: int, stretch: TimeRange) -> list[int]:
    starts, ends, numbers = (fragment.columns[name][first:end] for name in _RESIDENT)
    stop = stretch.end or math.inf
    shared = np.minimum(ends, stop) - np.maximum(starts, stretch.start)
    enough = np.minimum(np.minimum(ends - starts, stop - stretch.start) / 2, _SLIVER_SECONDS)
    return (first + np.flatnonzero((shared >= enough) & (numbers != _NOTHING))).tolist()


def _by_fragment(places: Iterable[_Place]) -> Iterator[tuple[Fragment, NDArray[np.int64]]]:
    rows: dict[Fragment, list[int]] = {}
    for place in places:
        rows.setdefault(place.fragment, []).append(place.row)
    return ((fragment, np.unique(run)) for fragment, run in rows.items())
