"""What a sound file has in common with the other sound files, and with its own later parts."""

from collections.abc import Iterable

from clipmatch.v1.media_pb2 import MEDIA_KIND_SOUND
from clipmatch_services.matching.config import BETWEEN_VIDEOS, AssembleSettings
from clipmatch_services.matching.counts import StageCounts
from clipmatch_services.matching.duplicates.repeats import Compared
from clipmatch_services.matching.retrieve.sound import SoundCandidate, SoundReference
from clipmatch_services.matching.sound_pipeline import SoundMatcher
from clipmatch_services.matching.sound_window import SoundWindow


class _AmongSoundFiles(SoundMatcher):
    def __init__(self, reference: SoundReference, own: str, with_itself: bool) -> None:
        super().__init__(reference, BETWEEN_VIDEOS)
        self._own, self._with_itself = own, with_itself

    def _retrieve(self, window: SoundWindow, second_look: bool = False) -> list[SoundCandidate]:
        return list(filter(self._is_wanted, super()._retrieve(window, second_look)))

    def _is_wanted(self, candidate: SoundCandidate) -> bool:
        if candidate.content.id != self._own:
            return candidate.content.videos[0].header.kind == MEDIA_KIND_SOUND
        return self._with_itself and candidate.line.time - candidate.line.query_time >= AssembleSettings.repeat_seconds


def compare_sounds(
    windows: Iterable[SoundWindow], own: str, reference: SoundReference, counts: StageCounts, with_itself: bool
) -> Compared:
    """`own` is the id of the file's own content."""
    matcher = _AmongSoundFiles(reference, own, with_itself)
    for window in windows:
        yield window, matcher.segments(window)
    counts.sounds_left_out += matcher.counts.sounds_left_out
