"""Follows a stream chunk by chunk, and gives each airing of a library clip as soon as it is over."""

import math

import numpy as np

from clipmatch.v1 import media_pb2
from clipmatch_services.common.tracks import MAX_KEYFRAME_GAP_SECONDS
from clipmatch_services.matching.assemble.occurrences import Occurrence
from clipmatch_services.matching.config import ALIGN, FINGERPRINT, LIVE, WATCH
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.pipeline import Matcher
from clipmatch_services.matching.reference import Content, Reference
from clipmatch_services.matching.retrieve.candidates import Edge, similar_keyframes
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.spans import MIN_GAP, Span
from clipmatch_services.matching.watch.airings import AiringTracker
from clipmatch_services.matching.watch.cache import CachedReference

_ALL = Span(0, math.inf)


class Watcher(AiringTracker):
    def __init__(self, reference: Reference, header: media_pb2.Header) -> None:
        super().__init__()
        self._reference, self._header = CachedReference(reference), header
        self._matcher = Matcher(self._reference, LIVE)
        self._edges: list[tuple[Content, Edge]] = []  # of the window's keyframes, with the clip that each leads to
        self._last_picture = 0.0

    @property
    def settled(self) -> float:
        """The time before which no airing that is still to be given starts, as far as is known."""
        # Footage like a clip may have begun up to a keyframe's gap before its first edge that still waits.
        waiting = (
            edge.query_time - MAX_KEYFRAME_GAP_SECONDS
            for _, edge in self._edges
            if edge.query_time >= self._verified_at
        )
        return max(0.0, min([self._now, *waiting, *(one.query.start for one in self._pending)]))

    def add(self, chunk: media_pb2.Chunk) -> list[Occurrence]:
        horizon = chunk.end - WATCH.window_seconds
        self._advance(chunk, horizon)
        self._edges = [(clip, edge) for clip, edge in self._edges if edge.query_time >= horizon]
        if any(keyframe.views for keyframe in chunk.keyframes):
            self._look_up(chunk)
        if self._plays_on(chunk):
            return []
        if self._is_due():
            self._verify()
        return self._take(final=False)

    def finish(self) -> list[Occurrence]:
        if self._edges and self._verified_at < self._now:
            self._verify()
        return self._take(final=True)

    def _look_up(self, chunk: media_pb2.Chunk) -> None:
        window = FingerprintWindow.of([chunk], self._header, _ALL)
        keyframes = [keyframe for keyframe in window.keyframes if keyframe.views] if window else []
        for keyframe in keyframes:
            self._reference.forget(keyframe.vectors)
            self._last_picture = keyframe.time
        for candidate in similar_keyframes(keyframes, self._reference, LIVE.retrieve):
            self._edges += [(candidate.content, edge) for edge in candidate.best_edges]

    def _on_air(self) -> list[MatchedSegment]:
        return [s for s in self._pending if s.query.end > self._verified_at - WATCH.keyframe_wait]

    def _plays_on(self, chunk: media_pb2.Chunk) -> bool:
        """Whether each clip on air still looks as it should, so that verification can wait. That costs far less."""
        latest = {one.content.id: one for one in sorted(self._on_air(), key=lambda one: one.query.end)}
        if not latest or self._now - self._verified_at > WATCH.max_wait:
            return False
        stream = FingerprintWindow.of([chunk], self._header, _ALL)
        return bool(stream and all(self._continues(segment, stream) for segment in latest.values()))

    def _continues(self, segment: MatchedSegment, stream: FingerprintWindow) -> bool:
        due = Span(segment.ref_time(stream.span.start), segment.ref_time(stream.span.end))
        if due.end + FINGERPRINT.edge_tolerance >= segment.content.duration:
            return False
        [read] = self._reference.read([(segment.content, due)])
        if not (clip := read()):
            return False
        times = stream.frame_times
        sides = segment.transform.shared(
            stream.thumbnails(times.tolist()), clip.thumbnails(segment.ref_time(times).tolist())
        )
        seen, expected = (side.reshape(len(times), -1) - side.mean(axis=(1, 2))[:, None] for side in sides)
        scale = np.linalg.norm(seen, axis=1) * np.linalg.norm(expected, axis=1)
        return bool(((seen * expected).sum(axis=1) > ALIGN.most * scale).all())

    def _is_due(self) -> bool:
        """Verifying is the costly part, so it waits until an airing may be over, or would soon leave the window."""
        waiting = [edge.query_time for _, edge in self._edges if edge.query_time >= self._verified_at]
        if self._on_air() or min(waiting, default=math.inf) <= self._now - WATCH.max_wait:
            return True
        latest = {clip.id: (clip, edge) for clip, edge in sorted(self._edges, key=lambda pair: pair[1].query_time)}
        return any(self._may_have_ended(clip, edge) for clip, edge in latest.values())

    def _may_have_ended(self, clip: Content, latest: Edge) -> bool:
        """Whether, since the last verification, the clip has run out or the pictures have stopped looking like it."""
        if (
            latest.similarity < LIVE.retrieve.chance_similarity
            or latest.query_time < self._verified_at - WATCH.keyframe_wait
        ):
            return False
        end = latest.query_time + clip.duration - latest.time
        return self._verified_at < end <= self._now or self._last_picture > max(latest.query_time, self._verified_at)

    def _verify(self) -> None:
        self._verified_at = self._now
        if not self._pending:  # the next airing need not have the last one's transform
            self._matcher = Matcher(self._reference, LIVE)
        if window := FingerprintWindow.of(self._chunks, self._header, _ALL):
            self._keep(self._matcher.segments(window))

    def _is_over(self, clip: str, airing: Occurrence) -> bool:
        end = airing.ref.end
        waited = self._now - end
        if not airing.missing and airing.query.end >= airing.segments[0].content.duration - 1e-3:
            return True
        if waited < MIN_GAP or not airing.missing:
            return waited >= MIN_GAP
        if self._last_picture < end:
            return waited >= WATCH.keyframe_wait
        later = [edge for other, edge in self._edges if other.id == clip and edge.query_time >= end]
        goes_on = any(gap.holds(edge.time) for edge in later for gap in airing.missing)
        return waited >= WATCH.max_wait or not goes_on
