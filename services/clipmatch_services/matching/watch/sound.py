"""Follows a stream by its sound, and gives each airing of a library clip as soon as it is over."""

import math

from clipmatch.v1 import media_pb2
from clipmatch_services.common.sound_settings import SOUND
from clipmatch_services.matching.assemble.occurrences import Occurrence
from clipmatch_services.matching.config import FINGERPRINT, LIVE, WATCH
from clipmatch_services.matching.retrieve.sound import SoundReference
from clipmatch_services.matching.sound_pipeline import SoundMatcher
from clipmatch_services.matching.sound_window import SoundWindow
from clipmatch_services.matching.spans import Span
from clipmatch_services.matching.watch.airings import AiringTracker


class SoundWatcher(AiringTracker):
    """A look at the sound costs little, so it simply looks at the last few seconds again and again."""

    def __init__(self, reference: SoundReference) -> None:
        super().__init__()
        self._matcher = SoundMatcher(reference, LIVE)

    @property
    def settled(self) -> float:
        """The time before which no airing that is still to be given starts."""
        return min([self._chunks[0].start if self._chunks else self._now, *(one.query.start for one in self._pending)])

    def add(self, chunk: media_pb2.Chunk) -> list[Occurrence]:
        self._advance(chunk, chunk.end - SOUND.watch_window_seconds)
        if self._now - self._verified_at < SOUND.watch_step_seconds:
            return []
        self._verify()
        return self._take(final=False)

    def finish(self) -> list[Occurrence]:
        if self._verified_at < self._now:
            self._verify()
        self._chunks = []
        return self._take(final=True)

    def _verify(self) -> None:
        self._verified_at = self._now
        if window := SoundWindow.of(self._chunks, Span(0, math.inf)):
            self._keep(self._matcher.segments(window))

    def _is_over(self, clip: str, airing: Occurrence) -> bool:
        waited = self._now - airing.ref.end
        if airing.query.end >= airing.segments[0].content.duration - FINGERPRINT.edge_tolerance:
            return waited > FINGERPRINT.edge_tolerance
        return waited >= WATCH.bridge_seconds + SOUND.watch_step_seconds  # it may go on after an interruption
