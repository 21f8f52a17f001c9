"""Divides what two videos share into the items that were repeated, each with its own edges."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from clipmatch_services.common.pictures import Box
from clipmatch_services.matching.findings import Correspondence, Findings
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.spans import MIN_GAP, Span, gaps, hull

_MIN_ITEM_SECONDS = 5.0  # the shortest advert; anything shorter is a shot that an edition drops or moves
_MIDDLE = Box(0.35, 0.35, 0.65, 0.65)  # channels keep their logos, clocks and tickers out of it
_MAX_CHANGED_SHARE = 0.9  # a change that lasts for longer lies over the item, and does not end it
_MAX_SNAP_SECONDS = 0.5


def items(segments: list[MatchedSegment]) -> Iterator[list[MatchedSegment]]:
    """The segments of each item. They are all in one video, and come heaviest first."""
    parts = [part for segment in segments for part in _unchanged_parts(segment)]
    free: defaultdict[int, dict[int, MatchedSegment]] = defaultdict(dict)  # by the query's time, and by identity
    for part in parts:
        for slot in _slots(part.query):
            free[slot][id(part)] = part

    def near(span: Span) -> list[MatchedSegment]:
        return [part for slot in _slots(span.widened(_MIN_ITEM_SECONDS)) for part in free[slot].values()]

    for seed in parts:
        if seed.still or id(seed) not in free[_slots(seed.query)[0]]:
            continue
        members, span = [seed], seed.query
        while fitting := [part for part in near(span) if _belongs(part, members)]:
            # A clip that airs again a moment later offers each of its shots twice. The nearer is this airing's.
            members.append(min(fitting, key=lambda part: _distances(part, members)[1]))
            span = hull([span, members[-1].query])
        place = hull([one.ref for one in members])
        for part in near(span):
            if span.holds(part.query.middle) and place.holds(part.ref.middle):
                for slot in _slots(part.query):
                    free[slot].pop(id(part), None)
        yield members


def _slots(span: Span) -> range:
    return range(int(span.start // _MIN_ITEM_SECONDS), int(span.end // _MIN_ITEM_SECONDS) + 1)


def _unchanged_parts(segment: MatchedSegment) -> Iterator[MatchedSegment]:
    """Where the middle of the picture differs, as with other sponsors on one background, the repeat has ended."""
    changed = [
        Span(*(_snapped(time, segment) for time in change.span))
        for change in segment.findings.changes
        if change.region.touches(_MIDDLE)
        and 0 < change.span.overlap(segment.ref) < _MAX_CHANGED_SHARE * segment.ref.duration
    ]
    if not changed:
        yield segment
        return
    place = Correspondence(segment.query, segment.ref, segment.reversed)
    for span in gaps(segment.ref, changed):
        part = segment.part(Span(*sorted(map(place.query_time, span))))
        yield replace(part, findings=_within(segment.findings, span))


def _snapped(time: float, segment: MatchedSegment) -> float:
    cut = min(segment.nearby_cuts, key=lambda cut: abs(cut - time), default=time)
    return cut if abs(cut - time) <= _MAX_SNAP_SECONDS else time


def _within(findings: Findings, span: Span) -> Findings:
    def clipped(whole: Span) -> Span:
        return Span(max(whole.start, span.start), min(whole.end, span.end))

    pictures = (c._replace(span=clipped(c.span)) for c in findings.changes if c.span.overlap(span) > _MAX_SNAP_SECONDS)
    sounds = (c._replace(span=clipped(c.span)) for c in findings.sound.changes if c.span.overlap(span) > MIN_GAP)
    return replace(findings, changes=tuple(pictures), sound=findings.sound._replace(changes=tuple(sounds)))


def _distances(segment: MatchedSegment, members: list[MatchedSegment]) -> list[float]:
    """From the members on either side, the smaller first."""
    span, place = hull([one.query for one in members]), hull([one.ref for one in members])
    return sorted((-span.overlap(segment.query), -place.overlap(segment.ref)))


def _belongs(segment: MatchedSegment, members: list[MatchedSegment]) -> bool:
    """Whether it adjoins them on one side and lies near them on the other, as in a shortened or reordered edition."""
    span, place = hull([one.query for one in members]), hull([one.ref for one in members])
    nearer, further = _distances(segment, members)
    is_in_order = (segment.query.middle > span.middle) == (segment.ref.middle > place.middle)
    return (
        nearer <= MIN_GAP
        and further < _MIN_ITEM_SECONDS - MIN_GAP
        and (is_in_order or min(segment.query.duration, span.duration) < _MIN_ITEM_SECONDS - MIN_GAP)
        and not any(map(segment.clashes, members))
    )
