"""Chooses an edit's sources while its windows pass."""

from collections.abc import Callable, Iterable, Iterator

from clipmatch_services.matching.assemble.nms import non_maximum_suppression
from clipmatch_services.matching.assemble.sources import Source, choose_sources
from clipmatch_services.matching.config import TRACE
from clipmatch_services.matching.conform.preference import Preference
from clipmatch_services.matching.pipeline import W
from clipmatch_services.matching.segment import MatchedSegment


def sources_in_order(
    windows: Iterable[W], segments_of: Callable[[W], list[MatchedSegment]], preference: Preference
) -> Iterator[Source]:
    """The source of each part of the edit, in order, each as soon as no later window can change it."""
    pending: list[MatchedSegment] = []
    reported = 0.0
    for window in windows:
        for source in _sources(pending, preference):
            if reported <= source.segment.query.middle and source.segment.query.end <= window.span.start:
                reported = source.segment.query.end
                yield source
        found = map(preference.named, segments_of(window))
        pending = non_maximum_suppression([*(s for s in pending if s.query.end > reported), *found])
    yield from (source for source in _sources(pending, preference) if reported <= source.segment.query.middle)


def _sources(segments: list[MatchedSegment], preference: Preference) -> list[Source]:
    eligible = preference.eligible(segments)
    return choose_sources(eligible, TRACE.assemble, [s for s in segments if all(s is not e for e in eligible)])
