"""A closer look at what the motion tracks turned up: its keyframes and its sound."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from clipmatch_services.matching.footage import Footage
from clipmatch_services.matching.pictures import Comparison, KeyframePair, keyframe_pairs
from clipmatch_services.matching.rules import Rules
from clipmatch_services.matching.sound import compare_sound
from clipmatch_services.matching.stretch import Proof, Stretch

_PICTURES_TO_PROVE = 2
_LEAST_STEADY_SHARE = 0.5
DEBUG = None


def inspect(stretches: list[Stretch], query: Footage, video: Footage, rules: Rules) -> Iterator[Stretch]:
    """Settles what motion could not, and notes how each stretch differs. `video` must hold its keyframes' pictures."""
    for stretch in stretches:
        pairs = keyframe_pairs(stretch, query, video)
        clear = stretch.framing.clear(query.clear, video.clear)
        if stretch.proof == Proof.NONE and stretch.agreement_needed <= 1 and pairs:
            agreement = max(Comparison(p, stretch.framing, clear).agreement for p in pairs[:_PICTURES_TO_PROVE])
            if DEBUG is not None:
                DEBUG.append(("pic", stretch, agreement, float(pairs[0].drift.mean())))
            if agreement >= stretch.agreement_needed:
                stretch = replace(stretch, proof=Proof.PICTURE)
        if stretch.proof != Proof.NONE:
            comparisons = (Comparison(pair, stretch.framing, clear) for pair in _worth_comparing(pairs))
            stretch = replace(stretch, changes=tuple(change for one in comparisons for change in one.changes()))
        yield replace(stretch, sound=compare_sound(stretch, query, video))


def _worth_comparing(pairs: list[KeyframePair]) -> list[KeyframePair]:
    return [pair for pair in pairs if np.mean(pair.drift < 0.6) >= _LEAST_STEADY_SHARE]
