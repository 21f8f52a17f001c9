"""A closer look at what the motion tracks turned up: its keyframes and its sound."""

from collections.abc import Iterator
from dataclasses import replace

from clipmatch_services.matching.footage import Footage
from clipmatch_services.matching.framing import Floats, Framing
from clipmatch_services.matching.logos import Logos
from clipmatch_services.matching.pictures import Comparison, KeyframePair, keyframe_pairs
from clipmatch_services.matching.sound import compare_sound
from clipmatch_services.matching.spans import hull
from clipmatch_services.matching.stretch import PictureChange, Proof, Stretch

_PICTURES_TO_PROVE = 2
_FAITHFUL = 0.9  # changes mean something only between pictures that otherwise agree this well
_FAITHFUL_MOTION = 0.85
_MOST_DRIFT_ALLOWANCE = 0.3


def inspect(stretches: list[Stretch], query: Footage, video: Footage) -> Iterator[Stretch]:
    """Settles what motion could not, and notes how each stretch differs. `video` must hold its keyframes' pictures."""
    proven = [stretch for stretch in stretches if stretch.is_proven] or stretches
    query_logos = Logos(query, hull([stretch.query for stretch in proven]))  # as when it is a stream
    video_logos = Logos(video, hull([stretch.video for stretch in proven]))
    for stretch in stretches:
        pairs = keyframe_pairs(stretch, query, video)
        clear = stretch.framing.clear(query.clear, video.clear)
        if not stretch.is_proven and _pictures_agree(stretch, pairs, clear):
            stretch = replace(stretch, proof=Proof.PICTURE)
        if stretch.is_proven and stretch.similarity >= _FAITHFUL_MOTION:
            logos = [video_logos, query_logos] if stretch.framing == Framing() else [video_logos]
            changes = _changes(stretch, pairs, clear)
            stretch = replace(stretch, changes=tuple(c for c in changes if not any(on.cover(c.region) for on in logos)))
        if len(query.frame_times) == 1:
            stretch = _for_as_long_as_it_shows(stretch, video)
        yield replace(stretch, sound=compare_sound(stretch, query, video))


def _pictures_agree(stretch: Stretch, pairs: list[KeyframePair], clear: Floats) -> bool:
    for pair in pairs[:_PICTURES_TO_PROVE] if stretch.is_provable else []:
        # An image may be a frame of moving footage, of which the library keeps only a nearby one.
        allowed = stretch.still and stretch.similarity >= _FAITHFUL
        allowance = min(_MOST_DRIFT_ALLOWANCE, 0.05 * float(pair.drift.mean())) if allowed else 0
        if Comparison(pair, stretch.framing, clear).agreement >= stretch.agreement_needed - allowance:
            return True
    return False


def _changes(stretch: Stretch, pairs: list[KeyframePair], clear: Floats) -> Iterator[PictureChange]:
    for pair in pairs:
        if pair.steady.mean() >= 0.5:
            comparison = Comparison(pair, stretch.framing, clear)
            if comparison.agreement >= _FAITHFUL:
                yield from comparison.changes()
            elif pair is pairs[0] and stretch.framing.is_reframed:
                return


def _for_as_long_as_it_shows(stretch: Stretch, video: Footage) -> Stretch:
    shown = video.frozen_around(stretch.video.start)
    return stretch.moved_to(shown, video.frames_in(shown))
