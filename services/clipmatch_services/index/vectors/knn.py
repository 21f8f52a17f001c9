"""Finds the stored vectors nearest to a batch of queries.

Rows that the index does not cover yet, which in a small library are all of them, are compared exactly in memory. The
index alone would miss many a faint neighbour. But the vectors of one call are frames of one clip, and a copy's rows
are adjacent: so the rows around the best hits are compared exactly too, and one hit brings in the whole copy.
"""

import threading
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipmatch_services.common.vectors import ranks_within
from clipmatch_services.index.storage.content_table import Addresses, ContentTable, Fragment, RowMap, array_of
from clipmatch_services.index.vectors import ivf
from clipmatch_services.index.vectors.ivf import Hits, Vectors

FEW_ROWS = 1 << 14  # a filter that leaves no more is served exactly
_CACHED_ROWS = 1 << 17  # 128 MB; more than maintenance leaves outside the index
_QUERIES_AT_ONCE = 256
_LEADS = 16  # hits whose surroundings are compared
_AROUND = 64  # rows on each side: about half a minute
_RANK_PENALTY = 0.02  # so that one bland frame, which is near to a great deal, does not take every lead
MAX_HITS = 1 << 18  # most hits to sift for one query's allowed ones

_NO_HITS = Hits(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.float32))


@dataclass(frozen=True)
class Neighbours:
    query: NDArray[np.int64]
    cosine: NDArray[np.float32]
    ingest: NDArray[np.int64]
    columns: dict[str, NDArray[Any]]  # the table's resident ones
    rows: list[tuple[Fragment, NDArray[np.int64]]]  # where they lie, in the same order


@dataclass(frozen=True)
class _Search:
    row_map: RowMap
    allowed: NDArray[np.bool_]  # for each of the row map's ingests
    queries: Vectors
    count: int
    min_cosine: float
    effort: float  # the share of the usual probes

    def allows(self, addresses: Addresses) -> NDArray[np.bool_]:
        owners = self.row_map.owners(addresses)
        return self.allowed[owners] & (owners >= 0) & (addresses < self.row_map.ends[owners])


class VectorSearch:
    def __init__(self, content: ContentTable, probes: int = ivf.PROBES_A_CALL) -> None:
        self._content = content
        self._probes = probes
        self._cached: dict[str, Vectors] = {}  # by file
        self._caching = threading.Lock()

    def find(
        self, queries: Vectors, count: int, min_cosine: float, ingests: Collection[int], *, one_of_several: bool = False
    ) -> Neighbours | None:
        """At most `count` neighbours for each query, among the rows of these ingests. None if there are none."""
        row_map = self._content.row_map()
        if not (row_map and row_map.fragments and ingests):
            return None
        allowed = np.isin(row_map.ingests, np.fromiter(ingests, np.int64, len(ingests)))
        rows = sum(map(len, row_map.fragments.values()))
        effort = ivf.effort_of_shard(rows) if one_of_several else 1
        batches = []
        for first in range(0, len(queries), _QUERIES_AT_ONCE):
            search = _Search(row_map, allowed, queries[first : first + _QUERIES_AT_ONCE], count, min_cosine, effort)
            hits = _joined([*self._unindexed(search), *self._indexed(search)])
            batches.append(hits._replace(query=hits.query + first).at(_ranks(hits) < count))
        hits = _joined(batches)
        hits = hits.at(np.argsort(hits.address))
        if not (runs := row_map.by_fragment(hits.address)):
            return None
        columns = {
            name: np.concatenate([fragment.values(name, rows) for fragment, rows in runs])
            for name in self._content.kind.resident
        }
        return Neighbours(hits.query, hits.cosine, row_map.ingests[row_map.owners(hits.address)], columns, runs)

    def vectors(self, rows: Sequence[tuple[Fragment, NDArray[np.int64]]]) -> Vectors:
        """The stored vectors of some ascending rows of some fragments."""

        def read(fragment: Fragment, chosen: NDArray[np.int64]) -> Vectors:
            cached = self._cached.get(fragment.file)
            return self._read(fragment, chosen) if cached is None else cached[chosen]

        return np.concatenate(self._content.table.store.each(lambda run: read(*run), rows))

    def _unindexed(self, search: _Search) -> Iterator[Hits]:
        fragments = {
            n: fragment
            for n, fragment in search.row_map.fragments.items()
            if fragment.file not in search.row_map.version.indexed
        }
        with self._caching:
            self._cached = {
                fragment.file: self._cached[fragment.file]
                for fragment in fragments.values()
                if fragment.file in self._cached
            }
        for number, fragment in fragments.items():
            addresses = number << 32 | np.arange(len(fragment))
            wanted = np.repeat(search.allowed[search.row_map.firsts >> 32 == number], np.diff(fragment.bounds))
            if wanted.all():
                yield _compare(search, self._whole(fragment), addresses)
            elif wanted.any():
                yield _compare(search, self._whole(fragment)[wanted], addresses[wanted])

    def _indexed(self, search: _Search) -> list[Hits]:
        row_map = search.row_map
        if not row_map.version.indexed:
            return []
        covered = np.isin(
            row_map.firsts >> 32, [row_map.version.fragments[file].id for file in row_map.version.indexed]
        )
        sizes, chosen = row_map.ends - row_map.firsts, covered & search.allowed
        if sizes[chosen].sum() <= FEW_ROWS:
            return [self._compare_stored(search, _spans(row_map.firsts[chosen], row_map.ends[chosen]))]
        rough = self._probe(search, share=sizes[chosen].sum() / sizes[covered].sum())
        leads = _leads(rough)
        owners = row_map.owners(leads)
        around = _spans(
            np.maximum(leads - _AROUND, row_map.firsts[owners]), np.minimum(leads + _AROUND, row_map.ends[owners])
        )
        return [rough.at(~np.isin(rough.address, around)), self._compare_stored(search, around)]

    def _probe(self, search: _Search, share: float) -> Hits:
        """The index knows nothing of filters or removals, so a list that they thin out is asked for again, longer."""
        found, pending, width = [], np.arange(len(search.queries)), min(round(search.count / share), MAX_HITS)
        while len(pending):
            dataset, column = search.row_map.version.dataset, self._content.kind.vector
            hits = ivf.probe(
                dataset, column, search.queries[pending], width, search.min_cosine, self._probes, search.effort
            )
            kept = hits.at(search.allows(hits.address))
            is_full = np.bincount(hits.query, minlength=len(pending)) == width
            again = is_full & (np.bincount(kept.query, minlength=len(pending)) < search.count) & (width < MAX_HITS)
            found.append(kept._replace(query=pending[kept.query]).at(~again[kept.query]))
            pending, width = pending[again], min(8 * width, MAX_HITS)
        return _joined(found)

    def _compare_stored(self, search: _Search, addresses: Addresses) -> Hits:
        runs = search.row_map.by_fragment(addresses)
        return _compare(search, self.vectors(runs), addresses) if runs else _NO_HITS

    def _whole(self, fragment: Fragment) -> Vectors:
        with self._caching:
            if (vectors := self._cached.get(fragment.file)) is None:
                vectors = self._read(fragment, None)
                if len(fragment) + sum(map(len, self._cached.values())) <= _CACHED_ROWS:
                    self._cached[fragment.file] = vectors
            return vectors

    def _read(self, fragment: Fragment, rows: NDArray[np.int64] | None) -> Vectors:
        table = self._content.table.read(
            fragment.file, [self._content.kind.vector], None if rows is None else rows.tolist()
        )
        return array_of(table[0], "f4")


def _compare(search: _Search, vectors: Vectors, addresses: Addresses) -> Hits:
    cosines = search.queries @ vectors.T
    close = cosines >= search.min_cosine
    if np.count_nonzero(close) > max(cosines.size // 16, len(cosines) * search.count):
        close &= cosines >= np.partition(cosines, -search.count)[:, [-search.count]]
    query, row = np.divmod(np.flatnonzero(close), len(vectors))
    return Hits(query, addresses[row], np.minimum(cosines[query, row], 1))


def _leads(hits: Hits) -> Addresses:
    """The best hits that lie apart."""
    addresses = hits.address[np.argsort(_RANK_PENALTY * _ranks(hits) - hits.cosine)]
    _, firsts = np.unique(addresses // _AROUND, return_index=True)
    return addresses[np.sort(firsts)[:_LEADS]]


def _ranks(hits: Hits) -> NDArray[np.intp]:
    return ranks_within(hits.query, hits.cosine)


def _spans(firsts: Addresses, ends: Addresses) -> Addresses:
    return np.unique(np.concatenate([_NO_HITS.address, *map(np.arange, firsts, ends)]))


def _joined(parts: Sequence[Hits]) -> Hits:
    return Hits(*map(np.concatenate, zip(_NO_HITS, *parts, strict=True)))
