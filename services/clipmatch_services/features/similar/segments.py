"""Divides footage into the segments that get a look, and describes them, in bounded memory."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from clipmatch.v1.looks_pb2 import Look
from clipmatch.v1.media_pb2 import Chunk, Keyframe, TimeRange
from clipmatch_services.common import tracks, vectors
from clipmatch_services.features.similar.descriptor import Descriptor, Segment
from clipmatch_services.features.similar.embedding import Embedder

_LONG_SECONDS = 60.0  # a shot is divided at the next chunk's end once it has run this long
MAX_KEYFRAMES = 6  # of a segment; more would add cost and nothing else
_SLIVER_SECONDS = 0.02  # a range that is typed with rounded times must not take in a neighbouring shot


def segments(chunks: Iterable[Chunk], within: TimeRange, embedder: Callable[[], Embedder]) -> Iterator[Segment]:
    """Footage without pictures has no shots, so each of its chunks is a segment."""
    pending: list[Chunk] = []
    start = 0.0

    def cut(end: float) -> Iterator[Segment]:
        nonlocal start
        first, last = max(start, within.start, pending[0].start), min(end, within.end or math.inf)
        if last - first > min(_SLIVER_SECONDS, (end - start) / 2):
            keyframes = [each for chunk in pending for each in chunk.keyframes if start <= each.time < end]
            yield Segment(first, last, _chosen(keyframes, first, last), _sound(pending, first, last), embedder)
        start = end
        del pending[:-1]

    has_pictures = False
    for chunk in chunks:
        start = start if pending else chunk.start
        pending.append(chunk)
        has_pictures |= bool(chunk.frame_times)
        for shot in chunk.shots:
            yield from cut(shot.end)
        if not has_pictures or chunk.end - start >= _LONG_SECONDS:
            yield from cut(max(chunk.end, start))
    if pending and start < pending[-1].end and not (pending[-1].shots and not within.end):
        yield from cut(pending[-1].end)


def _chosen(keyframes: Sequence[Keyframe], start: float, end: float) -> list[bytes]:
    """A few of those in the range, or else the nearest of its shot."""
    inside = [each for each in keyframes if start <= each.time < end]
    inside = inside or sorted(keyframes, key=lambda each: abs(each.time - (start + end) / 2))[:1]
    picks = np.linspace(0, len(inside) - 1, min(len(inside), MAX_KEYFRAMES))
    return [inside[round(pick)].jpeg for pick in picks]


def _sound(chunks: Sequence[Chunk], start: float, end: float) -> tracks.SoundTrack:
    def part(chunk: Chunk) -> tracks.SoundTrack:
        first, last = (max(round((time - chunk.start) * tracks.SOUND_RATE), 0) for time in (start, end))
        return tracks.unpack_sound(chunk.sound_track)[first:last]

    return np.vstack([part(chunk) for chunk in chunks])


class Describer:
    """Gathers the looks of one content under one descriptor: one for each segment, or one for the whole."""

    def __init__(self, descriptor: Descriptor, whole: bool) -> None:
        self._descriptor, self._whole = descriptor, whole
        self._looks: list[Look] = []
        self._sum, self._seconds = np.zeros(descriptor.size, np.float32), 0.0
        self._number, self._start, self._end = 0, math.inf, 0.0

    def add(self, segment: Segment) -> None:
        self._start, self._end = min(self._start, segment.start), segment.end
        if rows := self._descriptor.rows(segment):
            mean = np.asarray(rows, np.float32).mean(axis=0)
            self._sum += (segment.end - segment.start) * mean
            self._seconds += segment.end - segment.start
            if not self._whole:
                self._looks.append(self._look(segment.start, segment.end, self._number, mean))
        self._number += 1

    def finish(self) -> list[Look]:
        if self._whole and self._seconds:
            return [self._look(self._start, self._end, 0, self._sum / self._seconds)]
        return self._looks

    def _look(self, start: float, end: float, number: int, mean: vectors.Vector) -> Look:
        return Look(start=start, end=end, number=number, vector=vectors.pack(self._descriptor.vector(mean)))
