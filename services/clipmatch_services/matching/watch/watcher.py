"""Follows a stream chunk by chunk, and gives each airing of a library clip as soon as it is over."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from clipmatch.v1 import media_pb2
from clipmatch_services.matching.assemble import occurrences
from clipmatch_services.matching.assemble.grouping import gather
from clipmatch_services.matching.assemble.nms import non_maximum_suppression
from clipmatch_services.matching.assemble.occurrences import Occurrence
from clipmatch_services.matching.config import Settings
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.pipeline import Matcher
from clipmatch_services.matching.reference import Content, Reference
from clipmatch_services.matching.retrieve import candidates
from clipmatch_services.matching.retrieve.candidates import Edge
from clipmatch_services.matching.segment import SLACK, MatchedSegment, ShotPair
from clipmatch_services.matching.spans import MIN_GAP, Span
from clipmatch_services.matching.summary import QuerySummary
from clipmatch_services.matching.watch.cache import CachedReference

_ALL = Span(0, math.inf)
_WINDOW_SECONDS = 8.0
_LONGEST_PAUSE = 3.5  # that footage like a clip waits for its proof; well within the window
_AS_EXPECTED = 0.8  # the correlation of each thumbnail with the one that is due
_KEYFRAME_WAIT = 1.0  # for a picture of what follows an airing that is not whole
_PROOF_WAIT = 3.5  # for the proof of what follows, if that looks like more of the clip
_BRIDGE_SECONDS = 4.0
_MEMORY_SECONDS = 30.0  # for footage that is too little to count as an airing yet


class Watcher:
    """In its occurrences the clip is the query and the stream is the video, so that they score as a search's do."""

    def __init__(self, library: Reference, header: media_pb2.Header, settings: Settings) -> None:
        self._library, self._header = CachedReference(library), header
        self._settings = replace(settings, counted_keyframes=3, bridge_seconds=_BRIDGE_SECONDS)
        # The matcher's own bridges lie on the clip's clock, where an edition may skip far.
        self._proving = replace(self._settings, bridge_seconds=settings.bridge_seconds)
        self._matcher = Matcher(self._library, self._proving)
        self._chunks: list[media_pb2.Chunk] = []
        self._edges: list[tuple[Content, Edge]] = []  # of the window's keyframes, with the clip that each leads to
        self._pending: list[MatchedSegment] = []
        self._reported: dict[str, float] = {}  # the end of each clip's latest airing
        self._now = self._proved = self._last_picture = 0.0

    @property
    def settled(self) -> float:
        """The time before which no airing that is still to be given starts, as far as is known."""
        return min((one.query.start for one in self._pending if one.is_verified), default=self._now)

    def add(self, chunk: media_pb2.Chunk) -> list[Occurrence]:
        self._now = chunk.end
        horizon = self._now - _WINDOW_SECONDS
        self._chunks = [*(old for old in self._chunks if old.end > horizon), chunk]
        self._edges = [(clip, edge) for clip, edge in self._edges if edge.query_time >= horizon]
        self._reported = {clip: end for clip, end in self._reported.items() if end > horizon - _MEMORY_SECONDS}
        if any(keyframe.views for keyframe in chunk.keyframes):
            self._look_up(chunk)
        if self._plays_on(chunk):
            return []
        if self._is_due():
            self._prove()
        return self._take(final=False)

    def finish(self) -> list[Occurrence]:
        if self._edges and self._proved < self._now:
            self._prove()
        return self._take(final=True)

    def _look_up(self, chunk: media_pb2.Chunk) -> None:
        footage = FingerprintWindow.of([chunk], self._header, _ALL)
        keyframes = [keyframe for keyframe in footage.keyframes if len(keyframe.vectors)] if footage else []
        for keyframe in keyframes:
            self._library.forget(keyframe.vectors)
            self._last_picture = keyframe.time
        for candidate in candidates.similar_keyframes(keyframes, self._library, self._settings):
            self._edges += [(candidate.content, edge) for edge in candidate.best_edges]

    def _on_air(self) -> list[MatchedSegment]:
        return [s for s in self._pending if s.is_verified and s.query.end > self._proved - _KEYFRAME_WAIT]

    def _plays_on(self, chunk: media_pb2.Chunk) -> bool:
        """Whether each clip on air still looks as it should, so that the proof can wait. That costs far less."""
        latest = {one.content.id: one for one in sorted(self._on_air(), key=lambda one: one.query.end)}
        if not latest or self._now - self._proved > _LONGEST_PAUSE:
            return False
        stream = FingerprintWindow.of([chunk], self._header, _ALL)
        return bool(stream and all(self._continues(segment, stream) for segment in latest.values()))

    def _continues(self, segment: MatchedSegment, stream: FingerprintWindow) -> bool:
        due = Span(segment.ref_time(stream.span.start), segment.ref_time(stream.span.end))
        if due.end + SLACK >= segment.content.duration:
            return False
        [read] = self._library.read([(segment.content, due)])
        if not (clip := read()):
            return False
        times = stream.frame_times
        sides = segment.transform.shared(
            stream.thumbnails(times.tolist()), clip.thumbnails(segment.ref_time(times).tolist())
        )
        seen, expected = (side.reshape(len(times), -1) - side.mean(axis=(1, 2))[:, None] for side in sides)
        scale = np.linalg.norm(seen, axis=1) * np.linalg.norm(expected, axis=1)
        return bool(((seen * expected).sum(axis=1) > _AS_EXPECTED * scale).all())

    def _is_due(self) -> bool:
        """Proofs are the costly part, so they wait until an airing may be over, or would soon leave the window."""
        waiting = [edge.query_time for _, edge in self._edges if edge.query_time >= self._proved]
        if self._on_air() or min(waiting, default=math.inf) <= self._now - _LONGEST_PAUSE:
            return True
        latest = {clip.id: (clip, edge) for clip, edge in sorted(self._edges, key=lambda pair: pair[1].query_time)}
        return any(self._may_have_ended(clip, edge) for clip, edge in latest.values())

    def _may_have_ended(self, clip: Content, latest: Edge) -> bool:
        """Whether, since the last proof, the clip has run out or the pictures have stopped looking like it."""
        if latest.similarity < self._settings.faint_similarity or latest.query_time < self._proved - _KEYFRAME_WAIT:
            return False
        end = latest.query_time + clip.duration - latest.time
        return self._proved < end <= self._now or self._last_picture > max(latest.query_time, self._proved)

    def _prove(self) -> None:
        self._proved = self._now
        if not self._pending:  # it keeps every framing that it has proven
            self._matcher = Matcher(self._library, self._proving)
        if window := FingerprintWindow.of(self._chunks, self._header, _ALL):
            found = [s for s in self._matcher.segments(window) if s.query.middle > self._reported.get(s.content.id, 0)]
            self._pending = non_maximum_suppression([*(_giving_way(old, found) for old in self._pending), *found])

    def _take(self, final: bool) -> list[Occurrence]:
        by_clip: defaultdict[str, list[MatchedSegment]] = defaultdict(list)
        for segment in self._pending:
            by_clip[segment.content.id].append(segment)
        over, self._pending = [], []
        for clip, segments in by_clip.items():
            on_air = math.inf
            for airing in sorted(self._airings(segments), key=lambda airing: airing.ref):
                if not (final or self._is_over(clip, airing)):
                    on_air = airing.ref.start
                    break
                over.append(airing)
                self._reported[clip] = airing.ref.end
            since, recent = self._reported.get(clip, 0), min(on_air, self._now - _MEMORY_SECONDS)
            self._pending += [one for one in segments if one.query.middle > since and one.query.end > recent]
        if final:
            self._pending = []
        return sorted(over, key=lambda airing: (airing.ref.end, -airing.score))

    def _airings(self, segments: list[MatchedSegment]) -> Iterator[Occurrence]:
        cuts = {cut for segment in segments for cut in segment.nearby_cuts}
        summary = QuerySummary(Span(0, segments[0].content.duration), cuts)
        for members in gather(map(_from_the_clips_side, segments), summary, self._settings):
            yield occurrences.score(members, summary, self._settings)

    def _is_over(self, clip: str, airing: Occurrence) -> bool:
        end = airing.ref.end
        waited = self._now - end
        if not airing.missing and airing.query.end >= airing.segments[0].content.duration - 1e-3:
            return True
        if waited < MIN_GAP or not airing.missing:
            return waited >= MIN_GAP
        if self._last_picture < end:
            return waited >= _KEYFRAME_WAIT
        later = [edge for other, edge in self._edges if other.id == clip and edge.query_time >= end]
        goes_on = any(gap.holds(edge.time) for edge in later for gap in airing.missing)
        return waited >= _PROOF_WAIT or not goes_on


def _giving_way(old: MatchedSegment, found: list[MatchedSegment]) -> MatchedSegment:
    """Shortens a stretch that a new one outlasts by a few frames, so that the two are joined and end on the frame."""
    last = old.pairs[-1]
    if not any(
        new.rivals(old)
        and new.is_verified
        and 0 < new.query.end - old.query.end <= SLACK
        and abs(old.ref_time(new.query.start) - new.ref.start) <= SLACK
        for new in found
    ):
        return old
    if last.query.duration < 2 * SLACK:
        return replace(old, pairs=old.pairs[:-1] or old.pairs)
    end = last.query.end - SLACK
    shorter = last._replace(query=Span(last.query.start, end), ref=Span(last.ref.start, old.ref_time(end)))
    return replace(old, pairs=[*old.pairs[:-1], shorter])


def _from_the_clips_side(segment: MatchedSegment) -> MatchedSegment:
    pairs = [ShotPair(pair.ref, pair.query, pair.similarity) for pair in segment.pairs]
    return replace(segment, pairs=pairs, nearby_cuts=frozenset())
