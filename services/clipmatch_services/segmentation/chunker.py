"""Turns pictures and sound into chunks as they come. It knows nothing of files, so a live stream can feed it too."""

from bisect import bisect_left
from collections.abc import Iterator

import numpy as np

from clipmatch.errors import InvalidInputError
from clipmatch.v1 import media_pb2
from clipmatch_services.common import tracks
from clipmatch_services.segmentation.decode.audio import REACH_SECONDS, Sound, sound_track
from clipmatch_services.segmentation.decode.pictures import Picture
from clipmatch_services.segmentation.limits import LIMITS
from clipmatch_services.segmentation.shots.detector import REACH, Boundary, ShotDetector
from clipmatch_services.segmentation.shots.tracker import ShotWriter

SOUND_LAG_SECONDS = 6.0  # the longest that sound is waited for, where a file stores it after its pictures
_MAX_WAIT_SECONDS = 1800.0  # of sound kept for a next frame that may never come


class Chunker:
    """A chunk comes out the detector's `delay` after its end went in."""

    def __init__(
        self,
        has_pictures: bool,
        has_sound: bool,
        shots_only: bool = False,
        seconds: float = tracks.CHUNK_SECONDS,
        first_frame: int = 0,
        delay: int = REACH,
        start: float = 0.0,
    ) -> None:
        self._has_pictures = has_pictures
        self._has_sound = has_sound and not shots_only
        self._shots_only = shots_only
        self._seconds = seconds
        self._detector = ShotDetector(first_frame, delay)
        self._writer = ShotWriter(first_frame)
        self._pictures: list[Picture] = []
        self._sounds: list[Sound] = []
        self._start, self._end = start, start + seconds

    @property
    def frames(self) -> int:
        return self._writer.frames

    @property
    def shots(self) -> int:
        return self._writer.shots

    @property
    def opening(self) -> Boundary:
        """How the shot in progress at the end of the last chunk began."""
        return self._writer.opening

    def add(self, item: Picture | Sound) -> Iterator[media_pb2.Chunk]:
        if isinstance(item, Sound):
            if item.time < self._end + _MAX_WAIT_SECONDS:
                self._sounds.append(item)
            while not self._has_pictures and item.end >= self._end + REACH_SECONDS:
                yield self._cut(self._end)
            return
        self._pictures.append(item)
        self._detector.add(item)
        self._check_rate()
        while item.time >= self._end and self._is_complete(item.time):
            self._writer.expect(self._detector.decide())
            yield self._cut(self._end)

    def finish(self, end: float) -> Iterator[media_pb2.Chunk]:
        self._writer.expect(self._detector.decide(final=True))
        while self._start < end:
            yield self._cut(min(self._end, end), file_end=end)

    def _is_complete(self, now: float) -> bool:
        heard = self._sounds[-1].end if self._sounds else 0.0
        if self._has_sound and heard < self._end + REACH_SECONDS and now < self._end + SOUND_LAG_SECONDS:
            return False
        # The frame after the chunk must be decided too: it tells whether the last one ends a shot.
        return self._detector.decidable > self.frames + self._count_before(self._end)

    def _count_before(self, time: float) -> int:
        return bisect_left(self._pictures, time, key=lambda picture: picture.time)

    def _check_rate(self) -> None:
        most = LIMITS.frames_per_second
        if len(self._pictures) > most and self._pictures[-1].time - self._pictures[-1 - most].time < 0.99:
            raise InvalidInputError(f"it shows more than the limit of {most} frames a second", "TOO_MANY_FRAMES")

    def _cut(self, end: float, file_end: float = 0.0) -> media_pb2.Chunk:
        count = self._count_before(end)
        pictures, self._pictures = self._pictures[:count], self._pictures[count:]
        times = [picture.time for picture in pictures]
        chunk = media_pb2.Chunk(start=self._start, end=end, first_frame=self.frames, frame_times=times)
        next_time = self._pictures[0].time if self._pictures else file_end
        self._writer.write(chunk, pictures, next_time, final=not self._pictures)
        if pictures and not self._shots_only:
            chunk.motion_track = tracks.pack(tracks.motion_track(np.array([picture.thumbnail for picture in pictures])))
        if self._has_sound:
            chunk.sound_track = tracks.pack(sound_track(self._sounds, self._start, end))
        self._sounds = [sound for sound in self._sounds if sound.end > end - REACH_SECONDS]
        self._start, self._end = self._end, round(self._end + self._seconds, 9)
        return chunk
