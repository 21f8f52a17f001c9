"""Cuts a query's stream of parts into overlapping windows, and holds no more than one of them."""

from collections.abc import Iterable, Iterator

from clipmatch.v1 import media_pb2
from clipmatch.v1.match_pb2 import MATCH_BY_SOUND, MatchOptions
from clipmatch_services.common.sound_settings import SOUND
from clipmatch_services.common.tracks import SOUND_RATE
from clipmatch_services.matching.config import FINGERPRINT
from clipmatch_services.matching.counts import StageCounts
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.sound_window import SoundWindow
from clipmatch_services.matching.spans import Span


def is_by_sound(options: MatchOptions, query: media_pb2.Header) -> bool:
    return options.by == MATCH_BY_SOUND if options.by else query.kind == media_pb2.MEDIA_KIND_SOUND


class Windows:
    def __init__(self, parts: Iterable[media_pb2.Part], within: Span) -> None:
        self._parts, self._within = iter(parts), within
        self.header, self.summary = next(self._parts, media_pb2.Part()).header, media_pb2.Summary()

    def __iter__(self) -> Iterator[FingerprintWindow]:
        return filter(None, (FingerprintWindow.of(chunks, self.header, self._within) for chunks in self._runs()))

    def sounds(self) -> Iterator[SoundWindow]:
        return filter(None, (SoundWindow.of(chunks, self._within) for chunks in self._runs()))

    def _runs(self) -> Iterator[list[media_pb2.Chunk]]:
        chunks: list[media_pb2.Chunk] = []
        for part in self._parts:
            if part.HasField("summary"):
                self.summary = part.summary
            elif self._within.overlap(Span(part.chunk.start, part.chunk.end)) > 0 or not part.chunk.end:
                if chunks and chunks[-1].end - chunks[0].start >= FINGERPRINT.window_seconds:
                    yield chunks
                    chunks = [chunk for chunk in chunks if chunk.end > chunks[-1].end - FINGERPRINT.window_overlap]
                chunks.append(part.chunk)
        yield chunks

    def why_unmatchable(self, counts: StageCounts) -> str:
        """Empty if the query has an informative keyframe."""
        if counts.informative_keyframes:
            return ""
        if self.header.kind == media_pb2.MEDIA_KIND_SOUND:
            return "it has sound but no picture"
        return self._past_the_end or "it shows only black, flat colour or bars, which look the same in every video"

    def why_unmatchable_by_sound(self, counts: StageCounts) -> str:
        """For a query that has found nothing. Empty if its sound is not to blame."""
        if not self.header.has_sound:
            return "it has no sound"
        if self._past_the_end:
            return self._past_the_end
        if counts.sound_rows < 2 * SOUND.min_seconds * SOUND_RATE:
            return "it is too short to be told by its sound"
        if counts.informative_sound_rows <= counts.sound_rows / 2:
            return "it is mostly silence, hum or tones, which sound the same in every recording"
        return ""

    @property
    def _past_the_end(self) -> str:
        is_past = self._within.start and self._within.start >= self.summary.duration
        return f"the range starts after its end, at {self.summary.duration:.2f} s" if is_past else ""
