"""What a library video has in common with the other videos, and with its own later parts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from clipmatch_services.matching.assemble.assembler import assemble
from clipmatch_services.matching.assemble.nms import non_maximum_suppression
from clipmatch_services.matching.assemble.occurrences import Occurrence
from clipmatch_services.matching.config import BETWEEN_VIDEOS, WITHIN_A_VIDEO, AssembleSettings, RetrieveSettings
from clipmatch_services.matching.counts import StageCounts
from clipmatch_services.matching.duplicates.clips import items
from clipmatch_services.matching.duplicates.lookups import Lookups
from clipmatch_services.matching.duplicates.neighbourhood import Neighbourhood
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.pipeline import Matcher
from clipmatch_services.matching.reference import Reference
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.spans import Span, gaps, hull
from clipmatch_services.matching.summary import QuerySummary, Window

Compared = Iterator[tuple[Window, list[MatchedSegment]]]  # each window, with its segments

_CLIPS = AssembleSettings(min_coverage=1, enough_seconds=AssembleSettings.repeat_seconds)


def shared_footage(compared: Compared) -> Iterator[Occurrence]:
    """The best occurrence in each other content that shares much with this one."""
    summary, by_content = _gathered(compared)
    for segments in by_content:
        for best in assemble(segments, summary, BETWEEN_VIDEOS.assemble)[:1]:
            # All that only one of the two holds counts here, even if it is black or lies at an end.
            missing = gaps(summary.span, [pair.query for pair in best.pairs])
            inserted = gaps(Span(0, segments[0].content.duration), [pair.ref for pair in best.pairs])
            coverage = 1 - sum(gap.duration for gap in missing) / summary.span.duration
            yield replace(best, missing=missing, inserted=inserted, coverage=coverage)


def repeated_clips(compared: Compared) -> Iterator[Occurrence]:
    """One occurrence for each range that comes again, here or in another video."""
    summary, by_content = _gathered(compared)
    for segments in by_content:
        for members in items(segments):
            span = hull([one.query for one in members])
            if span.duration >= _CLIPS.enough_seconds and any(map(_was_sought, members)):
                yield from assemble(members, replace(summary, span=span), _CLIPS)


def compare_pictures(
    windows: Iterable[FingerprintWindow], own: str, reference: Reference, counts: StageCounts, with_itself: bool
) -> Compared:
    """`own` is the id of the video's own content."""
    lookups = Lookups(reference, own, for_clips=with_itself)
    for window in windows:
        near = Neighbourhood(lookups, window)
        questions = [(Matcher(near.elsewhere(), BETWEEN_VIDEOS), window)]
        if with_itself:
            questions += [
                (Matcher(near.after(part), WITHIN_A_VIDEO), part) for part in map(window.part, near.sections())
            ]
        yield window, [segment for matcher, query in questions for segment in matcher.segments(query)]
        counts.given_up += sum(matcher.counts.given_up for matcher, _ in questions)


def _was_sought(segment: MatchedSegment) -> bool:
    """An airing that only happened to lie in the footage read for another may be cut off where the reading ended."""
    return segment.findings.by_sound or segment.evidence.descriptor > RetrieveSettings.edge_threshold


def _gathered(compared: Compared) -> tuple[QuerySummary, list[list[MatchedSegment]]]:
    """The video's summary, and its segments in each content, heaviest first."""
    found: list[MatchedSegment] = []
    summary = QuerySummary()
    for window, segments in compared:
        found += segments
        summary.add(window)
    by_content = defaultdict(list)
    for segment in sorted(non_maximum_suppression(found), key=lambda one: -one.weight):
        by_content[segment.content.id].append(segment)
    return summary, list(by_content.values())
