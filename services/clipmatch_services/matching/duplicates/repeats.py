"""What a library video has in common with the other videos, and with its own later parts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from clipmatch_services.matching.assemble.assembler import assemble
from clipmatch_services.matching.assemble.nms import non_maximum_suppression
from clipmatch_services.matching.assemble.occurrences import Occurrence
from clipmatch_services.matching.config import BETWEEN_VIDEOS, WITHIN_A_VIDEO, AssembleSettings
from clipmatch_services.matching.counts import StageCounts
from clipmatch_services.matching.duplicates.neighbourhood import Neighbourhood
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.pipeline import Matcher
from clipmatch_services.matching.reference import Reference
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.spans import MIN_GAP, hull
from clipmatch_services.matching.summary import QuerySummary, Window

Compared = Iterator[tuple[Window, list[MatchedSegment]]]  # each window, with its segments

_CLIPS = AssembleSettings(min_coverage=1, enough_seconds=AssembleSettings.repeat_seconds)


def shared_footage(compared: Compared) -> Iterator[Occurrence]:
    """The best occurrence in each other content that shares much with this one."""
    summary, by_content = _gathered(compared)
    for segments in by_content:
        yield from assemble(segments, summary, BETWEEN_VIDEOS.assemble)[:1]


def repeated_clips(compared: Compared) -> Iterator[Occurrence]:
    """One occurrence for each range that comes again, here or in another video."""
    summary, by_content = _gathered(compared)
    for left in by_content:
        while seed := next((one for one in left if not one.still), None):
            members = _clip_around(seed, left)
            span, place = hull([one.query for one in members]), hull([one.ref for one in members])
            left = [one for one in left if not (span.holds(one.query.middle) and place.holds(one.ref.middle))]
            if span.duration >= _CLIPS.enough_seconds:
                yield from assemble(members, replace(summary, span=span), _CLIPS)


def compare_pictures(
    windows: Iterable[FingerprintWindow], own: str, reference: Reference, counts: StageCounts, with_itself: bool
) -> Compared:
    """`own` is the id of the video's own content."""
    for window in windows:
        near = Neighbourhood(reference, window, own)
        questions = [(Matcher(near.elsewhere(), BETWEEN_VIDEOS), window)]
        if with_itself:
            questions += [(Matcher(near.after(part), WITHIN_A_VIDEO), window.part(part)) for part in near.sections()]
        yield window, [segment for matcher, query in questions for segment in matcher.segments(query)]
        counts.given_up += sum(matcher.counts.given_up for matcher, _ in questions)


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


def _clip_around(seed: MatchedSegment, segments: list[MatchedSegment]) -> list[MatchedSegment]:
    """Adds what follows on from the seed on one side and lies near it on the other, as in a shortened edition."""
    members = [seed]
    while True:
        span, place = hull([one.query for one in members]), hull([one.ref for one in members])
        for segment in segments:
            nearer, further = sorted((-span.overlap(segment.query), -place.overlap(segment.ref)))
            is_near = nearer <= MIN_GAP and further <= _CLIPS.bridge_seconds / 2
            if is_near and not any(segment.clashes(member) for member in members):
                members.append(segment)
                break
        else:
            return members
