"""Answers an expression."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clipmatch.concepts.expression import Expression, Term, terms
from clipmatch.concepts.words import SEEN, SOURCES, WORDED, words
from clipmatch_services.index.concepts import ranges
from clipmatch_services.index.concepts.evaluation import Evaluator
from clipmatch_services.index.concepts.lexicon import Key
from clipmatch_services.index.concepts.lines import LineFinder
from clipmatch_services.index.concepts.postings import TICKS, WHOLE, Line
from clipmatch_services.index.concepts.ranges import Ranges
from clipmatch_services.index.concepts.snapshot import SLOT_BITS, ConceptSnapshot, Phrase

_WHOLE = (Key(WHOLE),)
_PAGE_WITH_LINES = 1 << 14


def phrases_of(term: Term) -> list[Phrase]:
    """What a term stands for in each of its sources."""
    phrases = []
    for source in [term.source] if term.source else SOURCES:
        if parts := words(term.text) if source in WORDED else [term.text]:
            keys = [Key(f"{source}:{part}") for part in parts]
            phrases.append((*keys[:-1], keys[-1]._replace(is_prefix=term.is_prefix)))
    return phrases


class Page(NamedTuple):
    videos: list[str]
    counts: list[int]  # how many ranges each video has
    times: NDArray[np.float64]  # (ranges, 2)
    lines: list[tuple[int, str, Line]]  # each with the position of its range, and its source


class Answer:
    def __init__(self, snapshot: ConceptSnapshot, expression: Expression, seen: Callable[[str], Ranges]) -> None:
        """`seen` finds what a description fits."""
        wanted = {term: phrases_of(term) for term in terms(expression) if term.source != SEEN}
        stored = snapshot.read(phrase for phrases in wanted.values() for phrase in phrases)
        self.absent = [term for term, phrases in wanted.items() if not any(stored[phrase] for phrase in phrases)]
        for phrase in (phrase for phrase in stored if stored[phrase] and phrase[0].term.startswith("written:")):
            stored[phrase] = [ranges.merged(stored[phrase])]  # it stays on the screen, though its line may change
        self._lines = LineFinder(snapshot, stored)

        def look_up(term: Term) -> Ranges:
            if term.source == SEEN:
                return seen(term.text)
            return ranges.union([part for phrase in wanted[term] for part in stored[phrase]])

        whole = cache(lambda: ranges.union(snapshot.read([_WHOLE])[_WHOLE]))
        self._ranges = Evaluator(look_up, whole).evaluate(expression)
        bounds = np.searchsorted(self._ranges.starts, np.arange(len(snapshot.slots) + 1) << SLOT_BITS)
        self._videos = sorted(
            (record.name, int(bounds[slot]), int(bounds[slot + 1]))
            for slot in np.flatnonzero(np.diff(bounds)).tolist()
            for record in snapshot.slots[slot]
        )
        self.total = sum(stop - first for _, first, stop in self._videos)

    def pages(self, size: int, limit: int) -> Iterator[Page]:
        """`size` counts ranges and names' letters."""
        page: list[tuple[str, int, int]] = []
        size = min(size, _PAGE_WITH_LINES) if self._lines else size
        room = size
        for name, first, stop in self._videos:
            if not limit:
                break
            stop = min(stop, first + limit)
            limit -= stop - first
            while first < stop:
                taken = min(stop - first, room)
                page.append((name, first, taken))
                first, room = first + taken, room - taken - len(name)
                if room <= 0:
                    yield self._page(page)
                    page, room = [], size
        if page:
            yield self._page(page)

    def _page(self, page: Sequence[tuple[str, int, int]]) -> Page:
        names, firsts, counts = map(list, zip(*page, strict=True))
        chosen = np.arange(sum(counts)) + np.repeat(firsts - (np.cumsum(counts) - counts), counts)
        results = Ranges(self._ranges.starts[chosen], self._ranges.ends[chosen])
        times = np.column_stack([results.starts, results.ends])
        lines = sorted(self._lines.lines(results), key=lambda each: (each[0], each[2]))
        return Page(names, counts, (times & ((1 << SLOT_BITS) - 1)) / TICKS, lines)
