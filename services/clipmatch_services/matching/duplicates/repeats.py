"""What a library video has in common with the other videos, and with its own later parts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from clipmatch_services.matching.assemble import occurrences
from clipmatch_services.matching.assemble.nms import non_maximum_suppression
from clipmatch_services.matching.assemble.occurrences import Occurrence
from clipmatch_services.matching.config import Settings
from clipmatch_services.matching.duplicates.neighbourhood import Neighbourhood
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.pipeline import Matcher
from clipmatch_services.matching.reference import Reference
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.spans import MIN_GAP, Span, hull
from clipmatch_services.matching.summary import QuerySummary

_SHORTEST_CLIP_SECONDS = 3.0
_MIN_SHARE = 0.5  # of the shorter video; less is not worth sending


def shared_footage(
    windows: Iterable[FingerprintWindow], own: str, library: Reference, settings: Settings
) -> Iterator[Occurrence]:
    """One occurrence for each other content that shares much with this one, whose id is `own`."""
    summary, by_content = _compare(windows, own, library, settings, with_itself=False)
    for segments in by_content:
        members: list[MatchedSegment] = []
        for segment in segments:
            if not any(segment.clashes(member) for member in members):
                members.append(segment)
        shorter = min(summary.voting_seconds(summary.span), members[0].content.duration)
        if sum(member.query.duration for member in members if member.is_verified) >= _MIN_SHARE * shorter:
            yield occurrences.score(sorted(members, key=lambda member: member.ref), summary, settings)


def repeated_clips(
    windows: Iterable[FingerprintWindow], own: str, library: Reference, settings: Settings
) -> Iterator[Occurrence]:
    """One occurrence for each range that comes again, here or in another video."""
    summary, by_content = _compare(windows, own, library, settings, with_itself=True)
    for segments in by_content:
        left = [segment for segment in segments if segment.is_verified]
        while seed := next((one for one in left if one.is_convincing), None):
            members = _clip_around(seed, left, settings)
            span, place = hull([one.query for one in members]), hull([one.ref for one in members])
            left = [one for one in left if not (_holds(span, one.query) and _holds(place, one.ref))]
            if sum(member.query.duration for member in members) >= _SHORTEST_CLIP_SECONDS:
                yield occurrences.score(members, replace(summary, span=span), settings)


def _compare(
    windows: Iterable[FingerprintWindow], own: str, library: Reference, settings: Settings, with_itself: bool
) -> tuple[QuerySummary, list[list[MatchedSegment]]]:
    """The video's outline, and its stretches in each content, heaviest first."""
    settings = replace(settings, most_neighbours=0)  # a neighbourhood widens its own lists
    within = replace(settings.for_single_shots(), tries_leftovers=False)
    found: list[MatchedSegment] = []
    summary = QuerySummary()
    for window in windows:
        near = Neighbourhood(library, window, own, settings)
        found += Matcher(near.elsewhere(), settings).segments(window)
        for section in near.sections() if with_itself else ():
            found += Matcher(near.after(section), within).segments(window.part(section))
        summary.add(window)
    by_content = defaultdict(list)
    for segment in sorted(non_maximum_suppression(found), key=lambda one: (not one.is_verified, -one.weight)):
        by_content[segment.content.id].append(segment)
    return summary, list(by_content.values())


def _clip_around(seed: MatchedSegment, segments: list[MatchedSegment], settings: Settings) -> list[MatchedSegment]:
    """Adds what follows on from the seed on one side and lies near it on the other, as in a shortened edition."""
    members = [seed]
    while True:
        span, place = hull([one.query for one in members]), hull([one.ref for one in members])
        for segment in segments:
            nearer, further = sorted((-span.overlap(segment.query), -place.overlap(segment.ref)))
            is_near = nearer <= MIN_GAP and further <= settings.bridge_seconds / 2
            if is_near and not any(segment.clashes(member) for member in members):
                members.append(segment)
                break
        else:
            return sorted(members, key=lambda member: member.ref)


def _holds(whole: Span, part: Span) -> bool:
    return whole.start <= part.middle <= whole.end
