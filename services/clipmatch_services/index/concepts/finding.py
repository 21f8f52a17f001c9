"""Answers an expression."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from clipmatch.concepts.expression import Expression, Term, terms
from clipmatch.concepts.words import SOURCES, WORDED, words
from clipmatch_services.index.concepts import ranges
from clipmatch_services.index.concepts.evaluation import Evaluator
from clipmatch_services.index.concepts.lexicon import Key
from clipmatch_services.index.concepts.postings import TICKS, WHOLE
from clipmatch_services.index.concepts.snapshot import SLOT_BITS, ConceptSnapshot, Phrase

_WHOLE = (Key(WHOLE),)


def phrases_of(term: Term) -> list[Phrase]:
    """What a term stands for in each of its sources."""
    phrases = []
    for source in [term.source] if term.source else SOURCES:
        if parts := words(term.text) if source in WORDED else [term.text]:
            keys = [Key(f"{source}:{part}") for part in parts]
            phrases.append((*keys[:-1], keys[-1]._replace(is_prefix=term.is_prefix)))
    return phrases


class Answer:
    def __init__(self, snapshot: ConceptSnapshot, expression: Expression) -> None:
        wanted = {term: phrases_of(term) for term in terms(expression)}
        stored = snapshot.read(phrase for phrases in wanted.values() for phrase in phrases)
        self.absent = [term for term, phrases in wanted.items() if not any(stored[phrase] for phrase in phrases)]
        self._ranges = Evaluator(
            lambda term: ranges.union([part for phrase in wanted[term] for part in stored[phrase]]),
            cache(lambda: ranges.union(snapshot.read([_WHOLE])[_WHOLE])),
        ).evaluate(expression)
        bounds = np.searchsorted(self._ranges.starts, np.arange(len(snapshot.slots) + 1) << SLOT_BITS)
        self._videos = sorted(
            (record.name, int(bounds[slot]), int(bounds[slot + 1]))
            for slot in np.flatnonzero(np.diff(bounds)).tolist()
            for record in snapshot.slots[slot]
        )
        self.total = sum(stop - first for _, first, stop in self._videos)

    def pages(self, size: int, limit: int) -> Iterator[tuple[list[str], list[int], NDArray[np.float64]]]:
        """Video names, how many ranges each has, and the (ranges, 2) times. `size` counts ranges and names' letters."""
        page: list[tuple[str, int, int]] = []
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

    def _page(self, page: Sequence[tuple[str, int, int]]) -> tuple[list[str], list[int], NDArray[np.float64]]:
        names, firsts, counts = map(list, zip(*page, strict=True))
        chosen = np.arange(sum(counts)) + np.repeat(firsts - (np.cumsum(counts) - counts), counts)
        times = np.column_stack([self._ranges.starts[chosen], self._ranges.ends[chosen]])
        return names, counts, (times & ((1 << SLOT_BITS) - 1)) / TICKS
