"""From the samples that look like a query to the ranges around them that are worth decoding."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clipmatch_services.common.tracks import MAX_KEYFRAME_GAP_SECONDS
from clipmatch_services.matching.config import SEARCH
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.reference import Content, Reference
from clipmatch_services.matching.retrieve.candidates import similar_keyframes
from clipmatch_services.matching.retrieve.neighbours import cosine_of, similarity_of
from clipmatch_services.matching.retrieve.second_look import Describe, retrieve_again
from clipmatch_services.matching.spans import Span, hull


@dataclass(frozen=True)
class SkimSettings:
    """These only trade time against the chance of a miss. `benchmarks.skim_recall` measures both."""

    clear_cosine: float = 0.45  # about one unrelated sample in a thousand comes this close to a query
    paired_cosine: float = 0.37  # enough for two samples that lie as far apart as their likenesses in the query
    faint_cosine: float = 0.3
    faint_seconds: float = 60.0  # of faint ranges for a search, or for each shot of a trace
    faint_share: float = 0.025  # or this share of the footage, since chance grows with it
    tied_cosine: float = 0.1  # a keyframe this little less alike than the best may as well be the true moment
    reach_seconds: float = 9.0  # on each side of a sample: as far as the next, and enough for a result
    margin_seconds: float = 2.0  # the matcher compares a place with its surroundings
    sure_cosine: float = 0.5  # a query that comes no closer to any sample gets a second look
    resembling_share: float = 1 / 3  # of a video's samples: the ranges around so many would cover most of it
    partner_share: float = 0.2  # of the shorter video; two copies are seldom sampled at the same moments
    seconds_a_hit: float = 600.0  # two longer videos need more hits in step, as they have more by chance


SKIM = SkimSettings()
_STRETCH_SECONDS = 6.0  # about as far apart as the samples of a search for duplicates lie
_RETRIEVE = replace(SEARCH.retrieve, neighbours=64, edge_threshold=similarity_of(SKIM.faint_cosine))


class LikelyRange(NamedTuple):
    content: Content
    span: Span
    is_faint: bool = False


class _Hit(NamedTuple):
    """A sample, and the part of the query that is most like it."""

    content: Content
    time: float
    cosine: float
    query: Span


class Comparison:
    """One query, window by window, against the samples."""

    def __init__(self, samples: Reference | None, describe: Describe | None, second_look: bool = False) -> None:
        """With `second_look`, every window gets one."""
        self._samples, self._describe, self._second_look = samples, describe, second_look
        self.had_second_look = True  # at every window
        self._contents: dict[str, Content] = {}
        self._cosines: defaultdict[tuple[str, float], dict[float, float]] = defaultdict(dict)  # by sample and keyframe
        self._span: Span | None = None
        self._shots: set[Span] = set()  # those that have an informative keyframe

    def add(self, window: FingerprintWindow) -> None:
        """Like the matcher, it takes a second look, with more views, at a window that resembles nothing."""
        self._span = hull([self._span or window.span, window.span])
        self._shots |= set(window.shots()) - set(window.blank_shots())
        if not self._samples:
            return
        found = similar_keyframes(window.keyframes, self._samples, _RETRIEVE)
        is_open = all(cosine_of(each.best_edges[0].similarity) < SKIM.sure_cosine for each in found)
        if (is_open or self._second_look) and self._describe:
            found += retrieve_again(window, [window.span], self._samples, self._describe, _RETRIEVE)
        else:
            self.had_second_look = False
        for candidate in found:
            self._contents[candidate.content.id] = candidate.content
            for edge in candidate.edges:
                cosines = self._cosines[candidate.content.id, edge.time]
                cosines[edge.query_time] = max(cosines.get(edge.query_time, 0), cosine_of(edge.similarity))

    def shortest_result(self, by_shot: bool) -> float:
        if not (self._span and self._shots):
            return 0.0  # nothing can be found by pictures, though it may be by sound
        settings = SEARCH.assemble
        if by_shot:
            return min(settings.enough_seconds, *(shot.duration for shot in self._shots))
        return min(settings.enough_seconds, settings.min_coverage * sum(shot.duration for shot in self._shots))

    def ranges(self, by_shot: bool) -> Iterator[LikelyRange]:
        hits = self._hits()
        paired = {(hit.content.id, hit.time) for hit in _paired(hits)}
        budget = max(SKIM.faint_seconds, SKIM.faint_share * sum(each.duration for each in self._contents.values()))
        spent: defaultdict[Span | None, float] = defaultdict(float)
        for hit in sorted(hits, key=lambda hit: -hit.cosine):
            span = self._around(hit)
            if hit.cosine >= SKIM.clear_cosine or (hit.content.id, hit.time) in paired:
                yield LikelyRange(hit.content, span)
                continue
            part = next((shot for shot in self._shots if by_shot and shot.holds(hit.query.start)), None)
            if spent[part] < budget:
                spent[part] += span.duration
                yield LikelyRange(hit.content, span, is_faint=True)

    def resembling(self) -> Iterator[LikelyRange]:
        """The videos that look like the query in so many places that only the matcher can tell those apart."""
        counts = Counter(hit.content.id for hit in self._hits() if hit.cosine >= SKIM.clear_cosine)
        for key, count in counts.items():
            content = self._contents[key]
            if count >= SKIM.resembling_share * content.videos[0].summary.shots:
                yield LikelyRange(content, Span(0, content.duration))

    def partners(self, own: str) -> Iterator[LikelyRange]:
        """The videos of which enough samples look like the query for one to hold most of the other."""
        alike: defaultdict[str, list[tuple[float, float, float]]] = defaultdict(list)
        for (key, time), cosines in self._cosines.items():
            if key != own:
                alike[key] += ((at, time, cosine) for at, cosine in cosines.items() if cosine >= SKIM.clear_cosine)
        for key, hits in alike.items():
            assert self._span
            content, table = self._contents[key], np.reshape(hits, (-1, 3))
            shorter = min(self._span.duration, content.duration)
            covered = _STRETCH_SECONDS * _spread(table[table[:, 2] >= SKIM.sure_cosine, :2])
            if covered >= SKIM.partner_share * shorter or _has_diagonal(table[:, :2], shorter):
                yield LikelyRange(content, Span(0, content.duration))

    def _hits(self) -> list[_Hit]:
        """By video and time."""
        hits = []
        for (key, time), cosines in sorted(self._cosines.items()):
            best = max(cosines.values())
            tied = [moment for moment, cosine in cosines.items() if cosine >= best - SKIM.tied_cosine]
            hits.append(_Hit(self._contents[key], time, best, Span(min(tied), max(tied))))
        return hits

    def _around(self, hit: _Hit) -> Span:
        """As much before and after the sample as the query has before and after its likeness, within reach."""
        assert self._span
        before = min(hit.query.end - self._span.start + SKIM.margin_seconds, SKIM.reach_seconds)
        after = min(self._span.end - hit.query.start + SKIM.margin_seconds, SKIM.reach_seconds)
        return Span(max(hit.time - before, 0), min(hit.time + after, hit.content.duration))


def _spread(pairs: NDArray[np.float64]) -> int:
    """In how many stretches these hits lie, on the side where they lie in fewer.

    Many samples that all resemble one moment of the other video are no copy of it.
    """
    return min(len(np.unique(times // _STRETCH_SECONDS)) for times in pairs.T)


def _has_diagonal(pairs: NDArray[np.float64], shorter: float) -> bool:
    """Whether hits that are far apart share one time offset.

    Copies that are sampled just out of step, and cut quickly, have few hits but those of their dense stretches.
    """
    offsets, needed = pairs[:, 1] - pairs[:, 0], 2 + shorter // SKIM.seconds_a_hit
    diagonals = (pairs[np.abs(offsets - offset) <= _STRETCH_SECONDS / 2 + 1] for offset in np.unique(offsets.round()))
    return any(
        len(hits) >= needed and np.ptp(hits[:, 0]) >= SKIM.partner_share * shorter and _spread(hits) >= needed
        for hits in diagonals
    )


def _paired(hits: list[_Hit]) -> Iterator[_Hit]:
    alike = [hit for hit in hits if hit.cosine >= SKIM.paired_cosine]
    for index, first in enumerate(alike):
        for second in alike[index + 1 : index + 3]:
            apart = second.time - first.time
            is_near = first.content.id == second.content.id and apart <= 2 * SKIM.reach_seconds
            if is_near and first.query.shifted(apart).overlap(second.query) >= -MAX_KEYFRAME_GAP_SECONDS / 2:
                yield from (first, second)
