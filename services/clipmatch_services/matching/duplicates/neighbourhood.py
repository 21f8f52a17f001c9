"""The library as one window of one of its own videos sees it: without itself, and in bounded work."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clipmatch_services.matching.config import Settings
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.reference import Content, Neighbour, Reading, Reference
from clipmatch_services.matching.spans import Span

_COUNTS = (64, 512, 4096)  # a list is asked for again while the video's own keyframes crowd the others out
_MAX_PARTNERS = 48  # for one view: an intro of n episodes costs n times this, not n squared


@dataclass(frozen=True)
class _Chosen:
    """A library that knows only some hits, and no footage before `start`."""

    library: Reference
    hits: dict[bytes, list[Neighbour]]
    start: float = 0.0

    def nearest(self, vectors: NDArray[np.float16], count: int, min_cosine: float) -> list[Neighbour]:
        lists = (self.hits.get(vector.tobytes(), []) for vector in vectors)
        return [hit._replace(vector=row) for row, hits in enumerate(lists) for hit in hits if hit.time >= self.start]

    def read(self, places: Sequence[tuple[Content, Span]], pictures: bool = False) -> Iterator[Reading]:
        later = [(content, Span(max(span.start, self.start), span.end)) for content, span in places]
        return self.library.read(later, pictures)


class Neighbourhood:
    def __init__(self, library: Reference, window: FingerprintWindow, own: str, settings: Settings) -> None:
        self._library, self._window = library, window
        self._others: dict[bytes, list[Neighbour]] = {}
        self._later: dict[bytes, list[Neighbour]] = {}
        self._returns: list[tuple[float, float]] = []  # a keyframe's time, and when its picture comes again
        views = [(keyframe, vector) for keyframe in window.keyframes for vector in keyframe.vectors]
        clear = settings.cosine_at_half + settings.clear_margin
        for row, hits in _lists(library, np.array([vector for _, vector in views]), own, settings):
            keyframe, vector = views[row]
            others = [hit for hit in hits if hit.content.id != own]
            kept = [hit for rank, hit in enumerate(others) if rank < settings.neighbours or hit.cosine >= clear]
            # Each pair is proven from one side, unless this video may be missing from the other's crowded list.
            is_crowded = len(kept) >= _MAX_PARTNERS
            self._others[vector.tobytes()] = [h for h in kept[:_MAX_PARTNERS] if is_crowded or h.content.id > own]
            later = [h for h in hits if h.content.id == own and h.shot > keyframe.shot and h.cosine >= clear]
            self._later.setdefault(vector.tobytes(), []).extend(later[:_MAX_PARTNERS])
            self._returns += [(keyframe.time, hit.time) for hit in later]

    def elsewhere(self) -> Reference:
        return _Chosen(self._library, self._others)

    def after(self, section: Span) -> Reference:
        """The rest of the video itself. Were the section in it, it would match itself better than any repeat."""
        return _Chosen(self._library, self._later, section.end)

    def sections(self) -> Iterator[Span]:
        """The window, divided at cuts so that what a section shows comes again only after it."""
        start, cuts = self._window.span.start, self._window.cuts
        while returns := [again for time, again in self._returns if time >= start]:
            before = cuts[(cuts > start) & (cuts <= min(returns))]
            if min(returns) >= self._window.span.end or not len(before):
                yield Span(start, self._window.span.end)
                return
            yield Span(start, start := float(before[-1]))


def _lists(
    library: Reference, vectors: NDArray[np.float16], own: str, settings: Settings
) -> Iterator[tuple[int, list[Neighbour]]]:
    """The hits of each vector, best first."""
    pending = list(range(len(vectors)))
    for count in _COUNTS:
        lists = defaultdict(list)
        for hit in library.nearest(vectors[pending], count, settings.cosine_at_half) if pending else ():
            lists[pending[hit.vector]].append(hit)
        pending = []
        for row, hits in lists.items():
            others = sum(hit.content.id != own for hit in hits)
            if len(hits) == count < _COUNTS[-1] and others < settings.neighbours:
                pending.append(row)
            else:
                yield row, sorted(hits, key=lambda hit: -hit.cosine)
