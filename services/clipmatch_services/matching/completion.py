"""Looks beside proven footage for the rest of the query, in shots whose keyframes were not found."""

import numpy as np

from clipmatch_services.matching.consolidation import consolidated
from clipmatch_services.matching.footage import Footage
from clipmatch_services.matching.rules import Rules
from clipmatch_services.matching.sightings import Overlay
from clipmatch_services.matching.spans import Span, gaps
from clipmatch_services.matching.stretch import Stretch

_REACH = 3  # seconds of the video, on each side, for a second of the query that is still unexplained


def surroundings(found: list[Stretch], query: Footage, rules: Rules) -> list[Span]:
    """Where in the video the rest may lie. Nowhere, if all is explained or nothing is proven by its motion."""
    moving = _moving(found)
    reach = min(rules.bridge_seconds, _REACH * sum(gap.duration for gap in _unexplained(moving, query)))
    return [stretch.video.widened(reach) for stretch in moving] if reach else []


def completed(found: list[Stretch], query: Footage, video: Footage, rules: Rules, is_wider: bool) -> list[Stretch]:
    """`is_wider` says that the two sides hold more than was compared so far."""
    main = _moving(found)[0]
    overlay = Overlay(query, video, main.content, main.framing, rules)
    if is_wider:
        rates = np.array([1 / main.speed if main.is_retimed else 1.0])
        found = consolidated(found + [sighting.stretch for sighting in overlay.sightings(rates)])
    if moving := _moving(found):
        found = consolidated([*found, *overlay.adjoining(moving, _unexplained(moving, query))])
    return found


def _moving(found: list[Stretch]) -> list[Stretch]:
    return sorted((stretch for stretch in found if stretch.moves_alike), key=lambda stretch: -stretch.weight)


def _unexplained(moving: list[Stretch], query: Footage) -> list[Span]:
    return gaps(query.span, [stretch.query for stretch in moving])
