"""The table of concepts: one row for each term of each attachment of each content. Stored libraries depend on it."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain

import numpy as np
import pyarrow as pa

from clipmatch_services.index.storage.content_table import Kind

TICKS = 1_000_000  # in a second
WHOLE = "whole"  # the term whose one range is all of a content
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


class Postings:
    """Gathers the rows of one attachment. Whatever lies outside the content is left out."""

    def __init__(self, duration: float) -> None:
        self._duration = duration
        self._terms: defaultdict[str, list[tuple[int, int, int]]] = defaultdict(list)
        self._position = 0

    def add(self, term: str, start: float, end: float) -> None:
        first, stop = (round(min(max(time, 0), self._duration) * TICKS) for time in (start, end))
        if first < stop:
            self._terms[term].append((first, stop, self._position))

    def add_words(self, source: str, words: Iterable[str], start: float, end: float) -> None:
        """No phrase runs into these words, or out of them."""
        self._position += 1
        self._continue(source, words, start, end)

    def add_subtitles(self, cues: Iterable[tuple[float, float, list[str]]]) -> None:
        """One track: each cue's start, end and words."""
        last_end = -np.inf
        for start, end, words in sorted(cues, key=lambda cue: cue[0]):
            (self._continue if start - last_end <= MAX_PAUSE_SECONDS else self.add_words)("said", words, start, end)
            last_end = end

    def rows(self, attachment: str = "") -> pa.RecordBatch:
        """All columns but `ingest`."""
        terms = sorted(self._terms)
        counts = [len(self._terms[term]) for term in terms]
        packed = np.array(list(chain.from_iterable(self._terms[term] for term in terms)), POSTING)
        postings = [each.tobytes() for each in np.split(packed, np.cumsum(counts, dtype=int))[:-1]]
        return pa.record_batch([[attachment] * len(terms), terms, counts, postings], schema=CONCEPTS.schema.remove(0))

    def _continue(self, source: str, words: Iterable[str], start: float, end: float) -> None:
        for word in words:
            self._position += 1
            self.add(f"{source}:{word}", start, end)
