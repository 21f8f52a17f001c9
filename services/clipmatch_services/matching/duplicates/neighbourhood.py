"""The library as one window of one of its own videos sees it: without itself, and in bounded work."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from clipmatch_services.matching.config import DUPLICATES, RetrieveSettings
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.reference import Content, Neighbour, Reading, Reference
from clipmatch_services.matching.retrieve.neighbours import cosine_of, neighbour_lists
from clipmatch_services.matching.spans import Span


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
    def __init__(self, library: Reference, window: FingerprintWindow, own: str) -> None:
        self._library, self._window = library, window
        self._others: dict[bytes, list[Neighbour]] = {}
        self._later: dict[bytes, list[Neighbour]] = {}
        self._returns: list[tuple[float, float]] = []  # a keyframe's time, and when its picture comes again
        views = [(keyframe, vector) for keyframe in window.keyframes for vector in keyframe.vectors]
        settings, vectors = RetrieveSettings(), np.array([vector for _, vector in views])
        clear = cosine_of(settings.chance_similarity)

        def is_crowded_by_itself(hits: list[Neighbour]) -> bool:
            others = sum(hit.content.id != own for hit in hits)
            return others < settings.neighbours and len(hits) < DUPLICATES.max_partners**2

        wide = replace(settings, neighbours=DUPLICATES.max_partners * 4 // 3)
        for row, hits in neighbour_lists(vectors, library, wide, is_crowded_by_itself):
            keyframe, vector = views[row]
            others = [hit for hit in hits if hit.content.id != own]
            kept = [hit for rank, hit in enumerate(others) if rank < settings.neighbours or hit.cosine >= clear]
            # Each pair is verified from one side, unless this video may be missing from the other's crowded list.
            is_crowded = len(kept) >= DUPLICATES.max_partners
            self._others[vector.tobytes()] = [
                h for h in kept[: DUPLICATES.max_partners] if is_crowded or h.content.id > own
            ]
            later = [h for h in hits if h.content.id == own and h.shot > keyframe.shot and h.cosine >= clear]
            self._later.setdefault(vector.tobytes(), []).extend(later[: DUPLICATES.max_partners])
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
