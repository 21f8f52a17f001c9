"""Tries each shot that is still unexplained on its own, around the keyframe that it looks most like.

Within a whole candidate, a brief or quiet shot makes too weak a line to be proposed at all.
"""

from collections.abc import Iterator, Sequence

from clipmatch_services.matching.alignment import Line
from clipmatch_services.matching.candidates import Candidate, Edge
from clipmatch_services.matching.consolidation import consolidated
from clipmatch_services.matching.footage import Footage
from clipmatch_services.matching.framing import Framing
from clipmatch_services.matching.inspection import inspect
from clipmatch_services.matching.library import Content, Library
from clipmatch_services.matching.placement import best_place, reconsidered
from clipmatch_services.matching.rules import Rules
from clipmatch_services.matching.sightings import Overlay
from clipmatch_services.matching.spans import gaps
from clipmatch_services.matching.stretch import Stretch

_KEYFRAME_GAP = 3.5  # seconds; a little more than the most between two keyframes


def leftovers(
    window: Footage,
    found: list[Stretch],
    candidates: Sequence[Candidate],
    framing: Framing,
    library: Library,
    rules: Rules,
) -> Iterator[Stretch]:
    for gap in gaps(window.span, [stretch.query for stretch in found if stretch.is_proven]):
        for shot in window.part(gap).shots():
            edges = [
                (edge, one.content) for one in candidates for edge in one.best_edges if shot.holds(edge.query_time)
            ]
            edge, content = max(edges, key=lambda pair: pair[0].similarity, default=(None, None))
            if edge and content and edge.similarity >= rules.faint_similarity:
                guess = shot.shifted(edge.time - edge.query_time)
                [read] = library.read([(content, guess.widened(_KEYFRAME_GAP))], pictures=True)
                if video := read():
                    yield from _prove(window.part(shot), video, content, edge, framing, rules)


def _prove(
    query: Footage, video: Footage, content: Content, edge: Edge, framing: Framing, rules: Rules
) -> list[Stretch]:
    guess = query.span.shifted(edge.time - edge.query_time)
    place = best_place(query, query.span, video, guess, video.shot_around(edge.time), framing, _KEYFRAME_GAP)
    if not place:
        return []
    line = Line(round((guess.start - video.span.start) / video.step) + place.shift, query.step / video.step)
    sightings = Overlay(query, video, content, framing, rules).follow(line, range(len(query.track)))
    found = [reconsidered(each, query, video, rules) for each in consolidated(one.stretch for one in sightings)]
    return list(inspect(found, query, video)) if any(stretch.is_provable for stretch in found) else []
