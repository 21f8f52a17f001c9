"""The chunks of an excerpt: a file's samples, or some ranges of it among stretches that were not decoded."""

import math
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import lru_cache

import numpy as np

from clipmatch.v1 import media_pb2
from clipmatch_services.common import tracks
from clipmatch_services.common.tracks import CHUNK_SECONDS
from clipmatch_services.segmentation.chunker import Chunker
from clipmatch_services.segmentation.decode.audio import Sound
from clipmatch_services.segmentation.decode.pictures import THUMBNAIL, Grey, Picture, Skipped

_SAMPLES_A_CHUNK = 10  # as in ten seconds of a whole file: insets and overlays are found by comparing them

Item = Picture | Sound | Skipped


class SampleChunker:
    """Each sample is a keyframe of a shot of its own. The chunks have no other frames, and no sound."""

    def __init__(self, gap: float) -> None:
        self._gap = gap
        self._chunk = media_pb2.Chunk()
        self._thumbnails: list[Grey] = []
        self._last = -math.inf
        self.frames = self.shots = 0

    def add(self, item: Item) -> Iterator[media_pb2.Chunk]:
        if isinstance(item, Skipped):
            self.frames += len(item.stamps)
            yield from self._keep(item.samples)
        elif isinstance(item, Picture):  # of a stretch that had to be decoded; the next sample may be a gap away
            self.frames += 1
            yield from self._keep([item] if item.time - self._last >= self._gap / 2 else [])

    def finish(self, end: float) -> Iterator[media_pb2.Chunk]:
        self._chunk.end = end
        self._chunk.frame_times.extend(sample.time for sample in self._chunk.keyframes)
        self._chunk.motion_track = tracks.pack(tracks.motion_track(np.array(self._thumbnails)))
        yield self._chunk

    def _keep(self, samples: Iterable[Picture]) -> Iterator[media_pb2.Chunk]:
        for picture in samples:
            assert picture.still
            if len(self._chunk.keyframes) == _SAMPLES_A_CHUNK:
                yield from self.finish(picture.time)
                self._chunk, self._thumbnails = media_pb2.Chunk(start=picture.time), []
            self._chunk.keyframes.add(time=picture.time, shot=self.shots, jpeg=picture.still.jpeg(picture.display))
            self._thumbnails.append(picture.thumbnail)
            self._last = picture.time
            self.shots += 1


class RangeChunker:
    """Skipped frames keep their times and numbers, and show the nearest decoded picture, frozen.

    The fingerprint therefore has no holes, and the matcher can read across it as it reads any other.
    """

    def __init__(self, has_sound: bool) -> None:
        self._has_sound = has_sound
        self._chunker: Chunker | None = None
        self._skipped = array("d")  # the times of the frames since the last decoded one
        self._early_sound: list[Sound] = []  # it comes before the picture that ends a skip
        self._last = Picture(0.0, np.zeros((THUMBNAIL, THUMBNAIL), np.uint8))
        self._written = 0.0  # the end of the last chunk
        self.frames = self.shots = 0  # before the present chunker

    def add(self, item: Item) -> Iterator[media_pb2.Chunk]:
        if isinstance(item, Skipped):
            self._skipped.extend(item.times())
        elif isinstance(item, Sound) and (self._skipped or not self._chunker):
            self._early_sound.append(item)
        else:
            if isinstance(item, Picture):
                yield from self._resume(item)
                self._last = item
            yield from self._feed([item])

    def finish(self, end: float) -> Iterator[media_pb2.Chunk]:
        yield from self._end_range(end)
        yield from self._frozen_chunks(self._last, end)

    def _resume(self, picture: Picture) -> Iterator[media_pb2.Chunk]:
        start = picture.time // CHUNK_SECONDS * CHUNK_SECONDS
        if self._chunker and not self._skipped:
            return
        if start > self._range_end():
            yield from self._end_range(start)
        if not self._chunker:
            yield from self._frozen_chunks(picture, start)
            self._chunker = Chunker(True, self._has_sound, first_frame=self.frames, start=start)
        sounds, self._early_sound = self._early_sound, []
        yield from self._feed([*sounds, *self._frozen_pictures(picture, math.inf)])

    def _range_end(self) -> float:
        return (self._last.time // CHUNK_SECONDS + 1) * CHUNK_SECONDS

    def _end_range(self, limit: float) -> Iterator[media_pb2.Chunk]:
        if chunker := self._chunker:
            end = min(self._range_end(), limit) if self._skipped else limit
            yield from self._feed([*self._early_sound, *self._frozen_pictures(self._last, end)])
            yield from self._numbered(chunker.finish(end))
            self._chunker, self._written = None, end
            self.frames, self.shots = chunker.frames, self.shots + chunker.shots

    def _feed(self, items: Iterable[Picture | Sound]) -> Iterator[media_pb2.Chunk]:
        assert self._chunker
        for item in items:
            yield from self._numbered(self._chunker.add(item))

    def _numbered(self, chunks: Iterable[media_pb2.Chunk]) -> Iterator[media_pb2.Chunk]:
        for chunk in chunks:
            for keyframe in chunk.keyframes:
                keyframe.shot += self.shots
            yield chunk

    def _frozen_pictures(self, like: Picture, end: float) -> list[Picture]:
        count = bisect_left(self._skipped, end)
        times, self._skipped = self._skipped[:count], self._skipped[count:]
        return [like._replace(time=time, still=None) for time in times]

    def _frozen_chunks(self, like: Picture, end: float) -> Iterator[media_pb2.Chunk]:
        first, thumbnail = 0, like.thumbnail.tobytes()
        while (start := self._written) < end:
            self._written = min(start + CHUNK_SECONDS, end)
            stop = bisect_left(self._skipped, self._written, first)
            yield media_pb2.Chunk(
                start=start,
                end=self._written,
                first_frame=self.frames,
                frame_times=self._skipped[first:stop],
                motion_track=_frozen_track(thumbnail, stop - first),
            )
            self.frames, first = self.frames + stop - first, stop
        del self._skipped[:first]


@lru_cache(maxsize=8)
def _frozen_track(thumbnail: bytes, frames: int) -> bytes:
    cells = tracks.motion_track(np.frombuffer(thumbnail, np.uint8).reshape(1, THUMBNAIL, THUMBNAIL))
    return tracks.pack(cells.repeat(frames, axis=0)) if frames else b""
