"""The concepts of some videos, as they stand at one moment."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from clipmatch_services.index.catalogue import Record
from clipmatch_services.index.concepts.lexicon import Key, Lexicon, Rows, lexicons
from clipmatch_services.index.concepts.postings import POSTING
from clipmatch_services.index.concepts.ranges import Ranges
from clipmatch_services.index.content_table import ContentTable, Piece

SLOT_BITS = 41  # each content has 25 days of the line: more than the longest video and the longest NEAR together

Phrase = tuple[Key, ...]  # at consecutive positions; mostly just one


@dataclass(frozen=True)
class Shelf:
    """One file."""

    piece: Piece
    lexicon: Lexicon
    first_slot: int
    is_wanted: NDArray[np.bool_]  # for each of its contents

    def owners(self, rows: Rows) -> NDArray[np.intp]:
        return np.searchsorted(self.piece.bounds, rows, "right") - 1

    def rows(self, key: Key) -> Rows:
        rows = self.lexicon.rows(key)
        return rows[self.is_wanted[self.owners(rows)]]


class Snapshot:
    def __init__(self, content: ContentTable, wanted: Mapping[int, Sequence[Record]]) -> None:
        self._table = content.table
        self.shelves: list[Shelf] = []
        self.slots: list[Sequence[Record]] = []  # the videos of each content, in the order of the line
        layout = content.layout()
        for piece, lexicon in lexicons(content, layout) if layout else ():
            records = [wanted.get(ingest, ()) for ingest in piece.ingests.tolist()]
            self.shelves.append(Shelf(piece, lexicon, len(self.slots), np.array(list(map(bool, records)))))
            self.slots += records

    def read(self, phrases: Iterable[Phrase]) -> dict[Phrase, list[Ranges]]:
        """Each phrase's ranges in the files that have it, in no order, from one read of each file."""
        found: dict[Phrase, list[Ranges]] = {phrase: [] for phrase in phrases}
        for results in self._table.store.each(lambda shelf: list(self._read(shelf, found)), self.shelves):
            for phrase, ranges in results:
                found[phrase].append(ranges)
        return found

    def _read(self, shelf: Shelf, phrases: Iterable[Phrase]) -> Iterator[tuple[Phrase, Ranges]]:
        rows = {key: shelf.rows(key) for key in {key for phrase in phrases for key in phrase}}
        present = [phrase for phrase in phrases if all(len(rows[key]) for key in phrase)]
        if not present:
            return
        needed = np.unique(np.concatenate([rows[key] for phrase in present for key in phrase]))
        stored = self._table.read(shelf.piece.file, ["postings"], needed.tolist())["postings"].combine_chunks()
        for phrase in present:
            words = [_Word(shelf, rows[key], stored.take(np.searchsorted(needed, rows[key]))) for key in phrase]
            yield phrase, _consecutive(words)


class _Word:
    """The postings of one key in one file."""

    def __init__(self, shelf: Shelf, rows: Rows, stored: "pa.Array[Any]") -> None:
        self._shelf, self._rows = shelf, rows
        self._counts = shelf.piece.columns["count"][rows]
        self.postings = np.frombuffer(cast(bytes, stored.buffers()[2]), POSTING, self._counts.sum())

    def origins(self) -> NDArray[np.int64]:
        """Where each posting's content begins on the line."""
        return np.repeat((self._shelf.first_slot + self._shelf.owners(self._rows)) << SLOT_BITS, self._counts)

    def places(self) -> NDArray[np.int64]:
        runs = np.searchsorted(self._shelf.lexicon.runs, self._rows, "right")
        return np.asarray(np.repeat(runs << 32, self._counts) + self.postings["position"])


def _consecutive(words: Sequence[_Word]) -> Ranges:
    first, *others = words
    origins = first.origins()
    starts, ends = first.postings["start"] + origins, first.postings["end"] + origins
    places = first.places() if others else origins
    for word in others:
        places, kept, theirs = np.intersect1d(places + 1, word.places(), assume_unique=True, return_indices=True)
        origins, starts = origins[kept], starts[kept]
        ends = np.maximum(ends[kept], word.postings["end"][theirs] + origins)
    return Ranges(starts, ends)
