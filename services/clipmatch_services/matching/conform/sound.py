"""Finds the sources of an edit's sound."""

from collections.abc import Iterator, Sequence

from clipmatch_services.matching.assemble.sources import Source
from clipmatch_services.matching.conform.preference import Preference
from clipmatch_services.matching.conform.streaming import sources_in_order
from clipmatch_services.matching.conform.tracer import is_in_step, is_the_file
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.sound_pipeline import SoundMatcher
from clipmatch_services.matching.sound_window import SoundWindow
from clipmatch_services.matching.windows import Windows


def trace_sound(matcher: SoundMatcher, edit: Windows, prefer: Sequence[str]) -> Iterator[Source]:
    """The library may hold the edit itself, which is no source."""

    def segments(window: SoundWindow) -> list[MatchedSegment]:
        return [s for s in matcher.segments(window) if not (is_the_file(s.content, edit.header) and is_in_step(s))]

    return sources_in_order(edit.sounds(), segments, Preference(prefer))
