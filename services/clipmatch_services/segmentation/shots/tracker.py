"""Follows frames from one boundary to the next, and describes each shot: its span, its camera and its keyframes."""

from collections import deque
from collections.abc import Iterable

from clipmatch.v1 import media_pb2
from clipmatch_services.segmentation.decode.pictures import Picture
from clipmatch_services.segmentation.shots.camera import STEP_SECONDS, CameraPath, camera_shifts
from clipmatch_services.segmentation.shots.detector import Boundary
from clipmatch_services.segmentation.shots.keyframes import KeyframeChooser

_PAIR_SECONDS = 0.06  # long enough to span a repeated frame, short enough for a quick pan


class ShotWriter:
    def __init__(self, first_frame: int = 0) -> None:
        self.frames = first_frame
        self.shots = 0
        self._boundaries: deque[Boundary] = deque()
        self._next_measurement = 0.0
        self._pair_start: Picture | None = None
        self._begin(Boundary(first_frame, media_pb2.TRANSITION_START, 0.0), 0.0)

    def expect(self, boundaries: Iterable[Boundary]) -> None:
        self._boundaries.extend(boundaries)

    def write(self, chunk: media_pb2.Chunk, pictures: list[Picture], next_time: float, final: bool) -> None:
        """Adds the keyframes among `pictures`, and the shots that end there. `next_time` is when the last one ends."""
        if pictures and self.frames == self.opening.frame and not self.shots:  # not at 0 if frames were passed over
            self._start = pictures[0].time
        speeds = self._measure_camera(pictures)
        for index, picture in enumerate(pictures):
            self.frames += 1
            is_last = index == len(pictures) - 1
            at_boundary = bool(self._boundaries) and self._boundaries[0].frame == self.frames
            ends_shot = at_boundary or (final and is_last)
            if index in speeds:
                self._camera.add(speeds[index])
            if picture.still and self._keyframes.takes(picture, ends_shot):
                chunk.keyframes.add(time=picture.time, shot=self.shots, jpeg=picture.still.jpeg(picture.display))
            if ends_shot:
                end = next_time if is_last else pictures[index + 1].time
                self._end(chunk, end)
                if at_boundary:
                    self._begin(self._boundaries.popleft(), end)

    def _begin(self, boundary: Boundary, time: float) -> None:
        self.opening, self._start = boundary, time
        self._camera = CameraPath()
        self._keyframes = KeyframeChooser(boundary.clear, self._camera)

    def _end(self, chunk: media_pb2.Chunk, time: float) -> None:
        chunk.shots.add(
            start=self._start,
            end=time,
            first_frame=self.opening.frame,
            last_frame=self.frames - 1,
            transition=self.opening.transition,
            motion=self._camera.motion,
        )
        self.shots += 1

    def _measure_camera(self, pictures: list[Picture]) -> dict[int, list[float]]:
        """The camera's speeds at some of the pictures, by index, from pairs of frames that span no transition."""
        clear = {boundary.frame - self.frames: boundary.clear for boundary in (self.opening, *self._boundaries)}
        pairs: dict[int, tuple[Picture, Picture]] = {}
        for index, picture in enumerate(pictures):
            if index in clear:
                self._next_measurement, self._pair_start = clear[index], None
            if self._pair_start and picture.time - self._pair_start.time >= _PAIR_SECONDS:
                pairs[index], self._pair_start = (self._pair_start, picture), None
            if not self._pair_start and picture.time >= self._next_measurement:
                self._next_measurement, self._pair_start = picture.time + STEP_SECONDS - 0.002, picture
        if not pairs:
            return {}
        shifts = camera_shifts([a.thumbnail for a, _ in pairs.values()], [b.thumbnail for _, b in pairs.values()])
        return {
            index: (shift / (second.time - first.time)).tolist()
            for (index, (first, second)), shift in zip(pairs.items(), shifts, strict=True)
        }
