"""The concepts of some videos, as they stand at one moment."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from clipmatch_services.index.catalogue.catalogue import Record
from clipmatch_services.index.concepts.lexicon import Key, Lexicon, Rows, lexicons
from clipmatch_services.index.concepts.postings import POSTING, TICKS, WHOLE
from clipmatch_services.index.concepts.ranges import Ranges
from clipmatch_services.index.storage.content_table import ContentTable, Fragment

SLOT_BITS = 41  # each content has 25 days of the line: more than the longest video and the longest NEAR together

Phrase = tuple[Key, ...]  # at consecutive positions; mostly just one


@dataclass(frozen=True)
class ConceptFile:
    """One file."""

    fragment: Fragment
    lexicon: Lexicon
    first_slot: int
    is_wanted: NDArray[np.bool_]  # for each of its contents

    def owners(self, rows: Rows) -> NDArray[np.intp]:
        return np.searchsorted(self.fragment.bounds, rows, "right") - 1

    def rows(self, key: Key) -> Rows:
        rows = self.lexicon.rows(key)
        return rows[self.is_wanted[self.owners(rows)]]


class ConceptSnapshot:
    def __init__(self, content: ContentTable, wanted: Mapping[int, Sequence[Record]]) -> None:
        self._table = content.table
        self.files: list[ConceptFile] = []
        self.slots: list[Sequence[Record]] = []  # the videos of each content, in the order of the line
        row_map = content.row_map()
        for fragment, lexicon in lexicons(content, row_map) if row_map else ():
            records = [wanted.get(ingest, ()) for ingest in fragment.ingests.tolist()]
            self.files.append(ConceptFile(fragment, lexicon, len(self.slots), np.array(list(map(bool, records)))))
            self.slots += records

    def read(self, phrases: Iterable[Phrase]) -> dict[Phrase, list[Ranges]]:
        """Each phrase's ranges in the files that have it, in no order, from one read of each file."""
        found: dict[Phrase, list[Ranges]] = {phrase: [] for phrase in phrases}
        for results in self._table.store.each(lambda file: list(self._read(file, found)), self.files):
            for phrase, ranges in results:
                found[phrase].append(ranges)
        return found

    def rows_by_slot(self, key: Key, slots: Rows) -> dict[int, list[tuple[bytes, int]]]:
        """The stored postings of a term in some contents, as they are, with their count."""

        def read(file: ConceptFile) -> list[tuple[int, Any, int]]:
            rows = file.lexicon.rows(key)
            rows = rows[np.isin(file.first_slot + file.owners(rows), slots)]
            if not len(rows):
                return []
            packed = self._table.read(file.fragment.file, ["postings"], rows.tolist())["postings"].to_pylist()
            owners, counts = file.first_slot + file.owners(rows), file.fragment.columns["count"][rows]
            return list(zip(owners.tolist(), packed, counts.tolist(), strict=True))

        found: dict[int, list[tuple[bytes, int]]] = {}
        for slot, packed, count in chain.from_iterable(self._table.store.each(read, self.files)):
            found.setdefault(slot, []).append((packed, count))
        return found

    def on_the_line(self, ingests: Rows, starts: NDArray[np.float64], ends: NDArray[np.float64]) -> Ranges:
        """Ranges that come from another table, in seconds. Those of a content that is not here are left out."""
        slot_of = {
            ingest: file.first_slot + at
            for file in self.files
            for at, ingest in enumerate(file.fragment.ingests.tolist())
        }
        slots = np.array([slot_of.get(ingest, -1) for ingest in ingests.tolist()], np.int64)
        first, stop = ((slots << SLOT_BITS) + np.rint(times * TICKS).astype(np.int64) for times in (starts, ends))
        return Ranges(first, stop).only((slots >= 0) & (first < stop))

    def _read(self, file: ConceptFile, phrases: Iterable[Phrase]) -> Iterator[tuple[Phrase, Ranges]]:
        rows = {key: file.rows(key) for key in {key for phrase in phrases for key in phrase}}
        present = [phrase for phrase in phrases if all(len(rows[key]) for key in phrase)]
        postings = self._postings(file, {key: rows[key] for phrase in present for key in phrase})
        for phrase in present:
            yield phrase, _consecutive([_Word(file, rows[key], postings[key]) for key in phrase])

    def _postings(self, file: ConceptFile, rows: Mapping[Key, Rows]) -> dict[Key, NDArray[np.void]]:
        """The facts of shots are few, long and in most queries, so they stay in memory once they are read."""
        kept = file.lexicon.kept
        found = {key: held[1] for key in rows if (held := kept.get(key)) and np.array_equal(held[0], rows[key])}
        if missing := [key for key in rows if key not in found]:
            needed = np.unique(np.concatenate([rows[key] for key in missing]))
            stored = self._table.read(file.fragment.file, ["postings"], needed.tolist())["postings"].combine_chunks()
            for key in missing:
                packed = cast(bytes, stored.take(np.searchsorted(needed, rows[key])).buffers()[2])
                found[key] = np.frombuffer(packed, POSTING, file.fragment.columns["count"][rows[key]].sum())
                if key.term.startswith(("shot:", WHOLE)) and not key.is_prefix:
                    kept[key] = rows[key], found[key]
        return found


class _Word:
    """The postings of one key in one file."""

    def __init__(self, file: ConceptFile, rows: Rows, postings: NDArray[np.void]) -> None:
        self._file, self._rows, self._postings = file, rows, postings
        self._counts = file.fragment.columns["count"][rows]

    def times(self, edge: str, chosen: Rows | slice) -> NDArray[np.int64]:
        """Starts or ends, on the line."""
        origins = np.repeat((self._file.first_slot + self._file.owners(self._rows)) << SLOT_BITS, self._counts)
        return np.asarray(self._postings[edge][chosen] + origins[chosen])

    def places(self) -> NDArray[np.int64]:
        runs = np.searchsorted(self._file.lexicon.runs, self._rows, "right")
        return np.asarray(np.repeat(runs << 32, self._counts) + self._postings["position"])


def _consecutive(words: Sequence[_Word]) -> Ranges:
    first, *others = words
    if not others:
        return Ranges(first.times("start", slice(None)), first.times("end", slice(None)))
    places = first.places()  # these ascend: only the last word of a phrase can be a prefix
    chosen = np.arange(len(places))
    for word in others:
        wanted = word.places() - 1
        before = np.minimum(np.searchsorted(places, wanted), len(places) - 1)
        last = np.flatnonzero(places[before] == wanted) if len(places) else chosen
        chosen, places = chosen[before[last]], wanted[last] + 1
    return Ranges(first.times("start", chosen), np.maximum(first.times("end", chosen), others[-1].times("end", last)))
