"""The table of concepts: one row for each term of each attachment of each content. Stored libraries depend on it."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from clipmatch.concepts.words import without_markup, words
from clipmatch_services.index.storage.content_table import Kind

TICKS = 1_000_000  # in a second
WHOLE = "whole"  # the term whose one range is all of a content
# A row such as lines:said keeps the lines that the words came from. Its postings are followed by their text, as UTF-8,
# and the position in each says where in that its own ends.
LINES = "lines:"
MAX_LINE_LENGTH = 1000  # characters that are kept to be shown; every word is found
POSTING = np.dtype([("start", "<i8"), ("end", "<i8"), ("position", "<u4")])  # a word's position is for phrases

_COLUMNS: dict[str, pa.DataType] = {
    "ingest": pa.int64(),
    "attachment": pa.string(),  # empty for what came from the file itself; the rows of one are adjacent
    "term": pa.string(),  # such as object:dog
    "count": pa.int32(),
    "postings": pa.large_binary(),
}
CONCEPTS = Kind("concepts", pa.schema(_COLUMNS), None, resident={"count": "i4"}, file_rows=1 << 18)

MAX_PAUSE_SECONDS = 2.0  # seconds between two subtitles that one phrase may span


class Line(NamedTuple):
    start: float
    end: float
    text: str


def subtitle(start: float, end: float, marked_up: str) -> Line:
    return Line(start, end, " ".join(without_markup(marked_up).split()))


def line_at(packed: bytes, index: NDArray[np.void], at: int) -> Line:
    start, end, stop = index[at].tolist()
    first = int(index["position"][at - 1]) if at else 0
    return Line(start / TICKS, end / TICKS, packed[index.nbytes + first : index.nbytes + stop].decode())


def unpack_lines(packed: bytes, count: int) -> list[Line]:
    index = np.frombuffer(packed, POSTING, count)
    return [line_at(packed, index, at) for at in range(count)]


class Postings:
    """Gathers the rows of one attachment. Whatever lies outside the content is left out."""

    def __init__(self, duration: float) -> None:
        self._duration = duration
        self._terms: defaultdict[str, list[tuple[int, int, int]]] = defaultdict(list)
        self._texts: defaultdict[str, list[bytes]] = defaultdict(list)  # of the terms that keep lines
        self._position = 0

    def add(self, term: str, start: float, end: float) -> None:
        first, stop = self._ticks(start, end)
        if first < stop:
            self._terms[term].append((first, stop, self._position))

    def add_line(self, source: str, line: Line) -> None:
        first, stop = self._ticks(line.start, line.end)
        if first < stop:
            self._terms[LINES + source].append((first, stop, 0))
            self._texts[LINES + source].append(line.text[:MAX_LINE_LENGTH].encode())

    def add_words(self, source: str, words: Iterable[str], start: float, end: float) -> None:
        """No phrase runs into these words, or out of them."""
        self._position += 1
        self._continue(source, words, start, end)

    def add_speech(self, lines: Iterable[Line]) -> None:
        """One track of subtitles, or a transcript."""
        last_end = -np.inf
        for line in sorted(lines, key=lambda line: line.start):
            add = self._continue if line.start - last_end <= MAX_PAUSE_SECONDS else self.add_words
            add("said", said := words(line.text), line.start, line.end)
            if said:
                self.add_line("said", line)
            last_end = line.end

    def rows(self, attachment: str = "") -> pa.RecordBatch:
        """All columns but `ingest`."""
        terms = sorted(self._terms)
        counts = [len(self._terms[term]) for term in terms]
        packed = np.array(list(chain.from_iterable(self._terms[term] for term in terms)), POSTING)
        postings = list(map(self._packed, terms, np.split(packed, np.cumsum(counts, dtype=int))))
        return pa.record_batch([[attachment] * len(terms), terms, counts, postings], schema=CONCEPTS.schema.remove(0))

    def _packed(self, term: str, postings: NDArray[np.void]) -> bytes:
        if texts := self._texts.get(term, []):
            postings["position"] = list(accumulate(map(len, texts)))
        return b"".join([postings.tobytes(), *texts])

    def _ticks(self, start: float, end: float) -> tuple[int, int]:
        first, stop = (round(min(max(time, 0), self._duration) * TICKS) for time in (start, end))
        return first, stop

    def _continue(self, source: str, words: Iterable[str], start: float, end: float) -> None:
        for word in words:
            self._position += 1
            self.add(f"{source}:{word}", start, end)
