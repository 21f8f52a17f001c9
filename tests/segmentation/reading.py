"""A whole fingerprint in one record, for tests to look at."""

from dataclasses import dataclass

import cv2
import numpy as np

from clipmatch.v1 import media_pb2
from clipmatch.v1.segmentation_pb2 import SegmentOptions
from clipmatch_services.common import tracks
from clipmatch_services.segmentation.fingerprint import fingerprint


@dataclass(frozen=True)
class Reading:
    parts: list

    @property
    def header(self):
        return self.parts[0].header

    @property
    def summary(self):
        return self.parts[-1].summary

    @property
    def left_out(self):
        return [f"{each.kind}: {each.description}" for each in self.summary.left_out]

    @property
    def chunks(self):
        return [part.chunk for part in self.parts if part.HasField("chunk")]

    @property
    def times(self):
        return [time for chunk in self.chunks for time in chunk.frame_times]

    @property
    def shots(self):
        return [shot for chunk in self.chunks for shot in chunk.shots]

    @property
    def cuts(self):
        return [round(shot.start, 3) for shot in self.shots[1:]]

    @property
    def transitions(self):
        return [media_pb2.Transition.Name(shot.transition).split("_")[1].lower() for shot in self.shots[1:]]

    @property
    def keyframes(self):
        return [keyframe for chunk in self.chunks for keyframe in chunk.keyframes]

    @property
    def first_picture(self):
        return cv2.imdecode(np.frombuffer(self.keyframes[0].jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)

    @property
    def motion(self):
        """In grey levels."""
        packed = [chunk.motion_track for chunk in self.chunks]
        return np.concatenate([tracks.unpack_motion(track) for track in packed]) / tracks.STEPS_PER_GREY

    @property
    def sound(self):
        """In decibels."""
        steps = np.concatenate([tracks.unpack_sound(chunk.sound_track) for chunk in self.chunks])
        return steps / tracks.STEPS_PER_DECIBEL + tracks.SILENCE_DECIBELS


def read(path, **options):
    return Reading(list(fingerprint(path, SegmentOptions(**options))))
