"""Cuts a query's stream of parts into overlapping windows, and holds no more than one of them."""

from collections.abc import Iterable, Iterator

from clipmatch.v1 import media_pb2
from clipmatch_services.matching.config import FINGERPRINT
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.spans import Span


class Windows:
    def __init__(self, parts: Iterable[media_pb2.Part], within: Span) -> None:
        self._parts, self._within = iter(parts), within
        self.header, self.summary = next(self._parts, media_pb2.Part()).header, media_pb2.Summary()

    def __iter__(self) -> Iterator[FingerprintWindow]:
        chunks: list[media_pb2.Chunk] = []
        for part in self._parts:
            if part.HasField("summary"):
                self.summary = part.summary
            elif self._within.overlap(Span(part.chunk.start, part.chunk.end)) > 0 or not part.chunk.end:
                if chunks and chunks[-1].end - chunks[0].start >= FINGERPRINT.window_seconds:
                    yield from self._window(chunks)
                    chunks = [chunk for chunk in chunks if chunk.end > chunks[-1].end - FINGERPRINT.window_overlap]
                chunks.append(part.chunk)
        yield from self._window(chunks)

    def why_unmatchable(self) -> str:
        """For a query with no informative keyframe."""
        if self.header.kind == media_pb2.MEDIA_KIND_SOUND:
            return "it has sound but no picture"
        if self._within.start and self._within.start >= self.summary.duration:
            return f"the range starts after its end, at {self.summary.duration:.2f} s"
        return "it shows only black, flat colour or bars, which look the same in every video"

    def _window(self, chunks: list[media_pb2.Chunk]) -> Iterator[FingerprintWindow]:
        if window := FingerprintWindow.of(chunks, self.header, self._within):
            yield window
