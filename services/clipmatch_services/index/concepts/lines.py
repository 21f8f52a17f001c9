"""The lines in which the words of an expression were said or written."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from clipmatch.concepts.words import words
from clipmatch_services.index.concepts import ranges
from clipmatch_services.index.concepts.lexicon import Key
from clipmatch_services.index.concepts.postings import LINES, POSTING, Line, line_at
from clipmatch_services.index.concepts.ranges import Ranges
from clipmatch_services.index.concepts.snapshot import SLOT_BITS, ConceptSnapshot, Phrase

LINED = ("said", "written")  # the sources whose lines are kept
MAX_LINES = 20  # of one range and source


class LineFinder:
    def __init__(self, snapshot: ConceptSnapshot, hits: Mapping[Phrase, Sequence[Ranges]]) -> None:
        self._snapshot = snapshot
        self._sources = []
        for source in LINED:
            phrases = [phrase for phrase in hits if phrase[0].term.startswith(f"{source}:") and hits[phrase]]
            if phrases:
                found = ranges.union([part for phrase in phrases for part in hits[phrase]])
                self._sources.append((source, found, [_bare(phrase) for phrase in phrases]))

    def __bool__(self) -> bool:
        return bool(self._sources)

    def lines(self, results: Ranges) -> Iterator[tuple[int, str, Line]]:
        """Each with the position of its result, and its source. The results may be in any order."""
        for source, found, phrases in self._sources:
            first = np.searchsorted(found.ends, results.starts, "right")
            touched = np.flatnonzero(first < np.searchsorted(found.starts, results.ends, "left"))
            slots = results.starts[touched] >> SLOT_BITS
            stored = self._snapshot.rows_by_slot(Key(LINES + source), np.unique(slots))
            for at, slot in zip(touched.tolist(), slots.tolist(), strict=True):
                start, end = (int(edge[at]) - (slot << SLOT_BITS) for edge in (results.starts, results.ends))
                near = (line for row in stored.get(slot, ()) for line in _overlapping(*row, start, end))
                yield from ((at, source, line) for line in _holding(near, phrases))


def _bare(phrase: Phrase) -> tuple[list[str], bool]:
    return [key.term.partition(":")[2] for key in phrase], phrase[-1].is_prefix


def _overlapping(packed: bytes, count: int, start: int, end: int) -> Iterator[Line]:
    index: NDArray[np.void] = np.frombuffer(packed, POSTING, count)
    inside = np.flatnonzero((index["start"] < end) & (index["end"] > start))
    return (line_at(packed, index, at) for at in inside.tolist())


def _holding(lines: Iterator[Line], phrases: Sequence[tuple[list[str], bool]]) -> list[Line]:
    """Those with a whole phrase in them. A phrase that no line has whole runs across those that have a part of it."""
    spaced = {line: f" {' '.join(words(line.text))} " for line in lines}
    chosen: set[Line] = set()
    for parts, is_prefix in phrases:
        tail = "" if is_prefix else " "
        whole = [line for line, text in spaced.items() if f" {' '.join(parts)}{tail}" in text]
        across = (
            line
            for line, text in spaced.items()
            for cut in range(1, len(parts))
            if text.endswith(f" {' '.join(parts[:cut])} ") or text.startswith(f" {' '.join(parts[cut:])}{tail}")
        )
        chosen.update(whole or across)
    return sorted(chosen)[:MAX_LINES]
