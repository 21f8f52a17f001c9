"""The library as one window of one of its own videos sees it: without itself, and in bounded work."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from clipmatch_services.matching.config import DUPLICATES, RetrieveSettings
from clipmatch_services.matching.duplicates.lookups import CLEAR_COSINE, SAME_COSINE, Lookups
from clipmatch_services.matching.duplicates.screen import may_repeat
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.reference import Content, Neighbour, Reading, Reference
from clipmatch_services.matching.spans import Span

_MAX_COPIES_IN_FULL = 8  # every pair of so many is verified
_LINKS = 2


@dataclass(frozen=True)
class _Chosen:
    """A library that knows only some hits."""

    library: Reference
    hits: dict[bytes, list[Neighbour]]

    def nearest(self, vectors: NDArray[np.float16], count: int, min_cosine: float) -> list[Neighbour]:
        lists = (self.hits.get(vector.tobytes(), []) for vector in vectors)
        return [hit._replace(vector=row) for row, hits in enumerate(lists) for hit in hits]

    def read(self, places: Sequence[tuple[Content, Span]], pictures: bool = False) -> Iterator[Reading]:
        return self.library.read(places, pictures)


@dataclass(frozen=True)
class _Later(_Chosen):
    """It has no footage but what comes after a section of the video, and may repeat some of it."""

    section: FingerprintWindow

    def read(self, places: Sequence[tuple[Content, Span]], pictures: bool = False) -> Iterator[Reading]:
        later = [(content, Span(max(span.start, self.section.span.end), span.end)) for content, span in places]
        readings = self.library.read(later, pictures)
        # Pictures are asked for only once some footage has been aligned.
        return readings if pictures else (partial(self._screened, reading) for reading in readings)

    def _screened(self, reading: Reading) -> FingerprintWindow | None:
        ref = reading()
        return ref if ref and may_repeat(self.section, ref) else None


def _closest(hits: list[Neighbour]) -> list[Neighbour]:
    return [hit for hit in hits if hit.cosine >= hits[0].cosine - SAME_COSINE]


def _next_repeats(later: list[Neighbour]) -> list[Neighbour]:
    """A picture that comes again often is followed only to its next few airings, which lead on to the rest."""
    if len({hit.shot for hit in later}) <= _MAX_COPIES_IN_FULL:
        return later[: DUPLICATES.max_partners]
    shots = sorted({hit.shot for hit in _closest(later)})
    following = [hit for hit in later if hit.shot in shots[:_LINKS]]
    # These may be other takes on one set, with the true repeat further on.
    return following if following[0].cosine >= later[0].cosine - SAME_COSINE / 2 else [later[0], *following]


class Neighbourhood:
    def __init__(self, lookups: Lookups, window: FingerprintWindow) -> None:
        self._library, self._window = lookups.library, window
        self._others: dict[bytes, list[Neighbour]] = {}
        self._later: list[tuple[float, bytes, list[Neighbour]]] = []  # a view's time, its vector and its hits
        self._returns: list[tuple[float, float]] = []  # a keyframe's time, and when its picture comes again
        self._linked: set[str] = set()  # contents that other keyframes have chosen from their many copies
        views = [(keyframe, vector) for keyframe in window.keyframes for vector in keyframe.vectors]
        own = lookups.own_id
        for row, hits in lookups.lists(np.array([vector for _, vector in views])):
            keyframe, vector = views[row]
            others = [hit for hit in hits if hit.content.id != own]
            kept = [
                h for rank, h in enumerate(others) if rank < RetrieveSettings.neighbours or h.cosine >= CLEAR_COSINE
            ]
            self._others[vector.tobytes()] = self._partners(kept, own)
            later = [h for h in hits if h.content.id == own and h.shot > keyframe.shot and h.cosine >= CLEAR_COSINE]
            self._later.append((keyframe.time, vector.tobytes(), _next_repeats(later)))
            self._returns += [(keyframe.time, min(hit.time for hit in _closest(later)))] if later else []

    def _partners(self, hits: list[Neighbour], own: str) -> list[Neighbour]:
        """Of many copies, each is verified against the next few, in a ring."""
        copies = {hit.content.id for hit in _closest(hits)}
        if len(copies) > _MAX_COPIES_IN_FULL:
            ring = sorted(copies, key=lambda copy: (copy not in self._linked, copy < own, copy))[:_LINKS]
            self._linked.update(ring)
            return [hit for copy in ring for hit in [h for h in hits if h.content.id == copy][:_LINKS]]
        return hits[: DUPLICATES.max_partners]

    def elsewhere(self) -> Reference:
        return _Chosen(self._library, self._others)

    def after(self, section: FingerprintWindow) -> Reference:
        """The rest of the video itself. Were the section in it, it would match itself better than any repeat."""
        own = ((vector, hits) for time, vector, hits in self._later if section.span.holds(time))
        later = {vector: [hit for hit in hits if hit.time >= section.span.end] for vector, hits in own}
        return _Later(self._library, later, section)

    def sections(self) -> Iterator[Span]:
        """The window, divided at cuts so that what a section shows comes again only after it."""
        start, cuts = self._window.span.start, self._window.cuts
        while returns := [again for time, again in self._returns if time >= start]:
            before = cuts[(cuts > start) & (cuts <= min(returns))]
            if min(returns) >= self._window.span.end or not len(before):
                yield Span(start, self._window.span.end)
                return
            yield Span(start, start := float(before[-1]))
