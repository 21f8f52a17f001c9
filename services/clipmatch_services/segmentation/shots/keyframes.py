"""Chooses the keyframes of a shot, by how its picture changes and its camera moves.

Every rule counts from the shot's own start, so that two airings of one spot choose the same frames.
"""

import math

import cv2

from clipmatch.v1 import media_pb2
from clipmatch_services.common.tracks import MAX_KEYFRAME_GAP_SECONDS
from clipmatch_services.segmentation.decode.pictures import THUMBNAIL, Picture, contrast, is_blank
from clipmatch_services.segmentation.shots.camera import CameraPath

_SETTLE_SECONDS = 0.2  # encoders blur the first frames after a cut
_MIN_GAP, _USUAL_GAP = 0.5, 1.0
_NOTICEABLE = 0.15  # mean change, as a share of the picture's contrast
_TILE = 0.5  # pictures that a pan may travel between keyframes
_EARLY = 0.002  # timestamps are rounded


class KeyframeChooser:
    def __init__(self, clear: float, camera: CameraPath) -> None:
        """`clear` is the time by which the transition into the shot is over."""
        self._due = clear + _SETTLE_SECONDS - _EARLY
        self._camera = camera
        self._last: Picture | None = None
        self._position = camera.position
        self._noticeable = 0.0
        self._blank_until = -math.inf

    def takes(self, picture: Picture, ends_shot: bool) -> bool:
        if self._last is None:
            late = picture.time - self._due
            if 0 <= late < _USUAL_GAP and is_blank(picture.thumbnail):  # a picture may yet come up out of it
                self._blank_until = picture.time
            wanted = ends_shot or (late >= 0 and picture.time > self._blank_until + _MIN_GAP)
        else:
            wanted = picture.time >= self._due and self._wants_another(picture, self._last, ends_shot)
        if wanted:
            self._last, self._position = picture, self._camera.position
            self._due = picture.time + _MIN_GAP - _EARLY
            self._noticeable = _NOTICEABLE * (contrast(picture.thumbnail) + 2) * THUMBNAIL**2
        return wanted

    def _wants_another(self, picture: Picture, last: Picture, ends_shot: bool) -> bool:
        gap = picture.time - last.time + _EARLY
        if gap >= MAX_KEYFRAME_GAP_SECONDS:
            return True
        (x, y), (last_x, last_y) = self._camera.position, self._position
        tiled = abs(x - last_x) > _TILE or abs(y - last_y) > _TILE
        ends_move = ends_shot and self._camera.motion != media_pb2.CAMERA_MOTION_STATIC
        if gap >= _USUAL_GAP or tiled or ends_move:
            return cv2.norm(picture.thumbnail, last.thumbnail, cv2.NORM_L1) > self._noticeable
        return False
