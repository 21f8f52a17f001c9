"""What a library video has in common with the other videos, and with its own later parts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from clipmatch_services.matching import occurrences
from clipmatch_services.matching.consolidation import consolidated
from clipmatch_services.matching.footage import Footage
from clipmatch_services.matching.library import Library
from clipmatch_services.matching.matcher import Matcher
from clipmatch_services.matching.monitoring.neighbourhood import Neighbourhood
from clipmatch_services.matching.occurrences import Occurrence
from clipmatch_services.matching.outline import Outline
from clipmatch_services.matching.rules import Rules
from clipmatch_services.matching.spans import LEAST_GAP, Span, hull
from clipmatch_services.matching.stretch import Stretch

_SHORTEST_CLIP_SECONDS = 3.0
_LEAST_SHARE = 0.5  # of the shorter video; less is not worth sending


def shared_footage(windows: Iterable[Footage], own: str, library: Library, rules: Rules) -> Iterator[Occurrence]:
    """One occurrence for each other content that shares much with this one, whose id is `own`."""
    outline, by_content = _compare(windows, own, library, rules, with_itself=False)
    for stretches in by_content:
        members: list[Stretch] = []
        for stretch in stretches:
            if not any(stretch.clashes(member) for member in members):
                members.append(stretch)
        shorter = min(outline.voting_seconds(outline.span), members[0].content.duration)
        if sum(member.query.duration for member in members if member.is_proven) >= _LEAST_SHARE * shorter:
            yield occurrences.score(sorted(members, key=lambda member: member.video), outline, rules)


def repeated_clips(windows: Iterable[Footage], own: str, library: Library, rules: Rules) -> Iterator[Occurrence]:
    """One occurrence for each range that comes again, here or in another video."""
    outline, by_content = _compare(windows, own, library, rules, with_itself=True)
    for stretches in by_content:
        left = [stretch for stretch in stretches if stretch.is_proven]
        while seed := next((one for one in left if one.is_convincing), None):
            members = _clip_around(seed, left, rules)
            span, place = hull([one.query for one in members]), hull([one.video for one in members])
            left = [one for one in left if not (_holds(span, one.query) and _holds(place, one.video))]
            if sum(member.query.duration for member in members) >= _SHORTEST_CLIP_SECONDS:
                yield occurrences.score(members, replace(outline, span=span), rules)


def _compare(
    windows: Iterable[Footage], own: str, library: Library, rules: Rules, with_itself: bool
) -> tuple[Outline, list[list[Stretch]]]:
    """The video's outline, and its stretches in each content, heaviest first."""
    rules = replace(rules, most_neighbours=0)  # a neighbourhood widens its own lists
    within = replace(rules.for_single_shots(), tries_leftovers=False)
    found: list[Stretch] = []
    outline = Outline()
    for window in windows:
        near = Neighbourhood(library, window, own, rules)
        found += Matcher(near.elsewhere(), rules).stretches(window)
        for section in near.sections() if with_itself else ():
            found += Matcher(near.after(section), within).stretches(window.part(section))
        outline.add(window)
    by_content = defaultdict(list)
    for stretch in sorted(consolidated(found), key=lambda one: (not one.is_proven, -one.weight)):
        by_content[stretch.content.id].append(stretch)
    return outline, list(by_content.values())


def _clip_around(seed: Stretch, stretches: list[Stretch], rules: Rules) -> list[Stretch]:
    """Adds what follows on from the seed on one side and lies near it on the other, as in a shortened edition."""
    members = [seed]
    while True:
        span, place = hull([one.query for one in members]), hull([one.video for one in members])
        for stretch in stretches:
            nearer, further = sorted((-span.overlap(stretch.query), -place.overlap(stretch.video)))
            is_near = nearer <= LEAST_GAP and further <= rules.bridge_seconds / 2
            if is_near and not any(stretch.clashes(member) for member in members):
                members.append(stretch)
                break
        else:
            return sorted(members, key=lambda member: member.video)


def _holds(whole: Span, part: Span) -> bool:
    return whole.start <= part.middle <= whole.end
