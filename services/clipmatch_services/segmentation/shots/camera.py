"""Tells how the camera moves, from the slope of the streaks in the slices.

Whatever moves draws a streak through the slices that cross it, and the structure tensor of a patch gives the
streaks' slope, which is their speed. One pan, tilt and zoom are fitted to all patches. Patches that disagree hold
an actor, and lose their say.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from clipmatch.v1 import media_pb2
from clipmatch_services.segmentation.decode.pictures import THUMBNAIL, Grey

STEP_SECONDS = 0.2  # between measurements
_PATCHES = 8  # a side
_FITTING_ROUNDS = 4
_SLOWEST = 0.015  # pictures a second; for a zoom, the speed of the picture's edge
_MOVING_SHARE = 0.35  # of a shot's time, for it not to be static
_LEADING_SHARE = 0.6  # of a shot's movement, for one way to name it
_WAYS = (media_pb2.CAMERA_MOTION_PAN, media_pb2.CAMERA_MOTION_TILT, media_pb2.CAMERA_MOTION_ZOOM)

Floats = NDArray[np.float32]

_PLACES = ((np.arange(THUMBNAIL) + 0.5) * 2 / THUMBNAIL - 1).astype(np.float32)
_CENTRES = _PLACES.reshape(_PATCHES, -1).mean(axis=1)
_X, _Y = np.tile(_CENTRES, _PATCHES), np.repeat(_CENTRES, _PATCHES)
_POOL = np.kron(np.eye(_PATCHES), np.ones(THUMBNAIL // _PATCHES)).astype(np.float32)


def camera_shifts(before: Sequence[Grey], after: Sequence[Grey]) -> Floats:
    """For each pair of close frames, how far the picture moved across, down and outward, in pictures."""
    first, second = (cv2.blur(np.concatenate(frames).astype(np.float32), (3, 3)) for frames in (before, after))
    mean = cv2.addWeighted(first, 0.5, second, 0.5, 0)
    across, down, change = (
        np.asarray(gradient, np.float32).reshape(-1, THUMBNAIL, THUMBNAIL)
        for gradient in (
            cv2.Sobel(mean, -1, 1, 0, ksize=1, scale=0.5),
            cv2.Sobel(mean, -1, 0, 1, ksize=1, scale=0.5),
            first - second,
        )
    )
    for gradient in (across, down, change):  # these rows were filtered with the next picture's
        gradient[:, :2] = gradient[:, -2:] = 0
    pairs = (across, across), (across, down), (down, down), (across, change), (down, change), (change, change)
    xx, xy, yy, xt, yt, tt = ((_POOL @ (a * b) @ _POOL.T).reshape(len(a), -1) for a, b in pairs)
    xz, yz = _X * xx + _Y * xy, _X * xy + _Y * yy
    tensor = np.stack([xx, xy, xz, xy, yy, yz, xz, yz, _X * xz + _Y * yz], axis=-1)
    pull = np.stack([xt, yt, _X * xt + _Y * yt], axis=-1)
    texture = xx + yy + 30
    shift = np.zeros((len(xx), 3, 1), np.float32)
    for _ in range(_FITTING_ROUNDS):
        squares = (shift * shift.swapaxes(1, 2)).reshape(-1, 9, 1)
        misfit = np.maximum(tt - 2 * (pull @ shift)[..., 0] + (tensor @ squares)[..., 0], 0) / texture
        weights = (1 / (texture * (misfit + 0.002)))[:, None]
        system = (weights @ tensor).reshape(-1, 3, 3)
        damping = 1e-3 * np.trace(system, axis1=1, axis2=2) + 1e-3
        shift = np.linalg.solve(system + damping[:, None, None] * np.eye(3), (weights @ pull).swapaxes(1, 2))
    return np.asarray(shift[..., 0] / THUMBNAIL, np.float32)


class CameraPath:
    """The camera's movement over one shot."""

    def __init__(self) -> None:
        self._steps = self._moving_steps = 0
        self._speeds = [0.0, 0.0, 0.0]
        self._travel = [0.0, 0.0, 0.0]
        self.position = (0.0, 0.0)  # in pictures, since the shot began

    def add(self, speeds: Sequence[float]) -> None:
        """Takes one measurement, in pictures a second. Smoothing lets the shake of a hand cancel out."""
        self._steps += 1
        share = max(1 / self._steps, 0.3)
        self._speeds = [old + share * (new - old) for old, new in zip(self._speeds, speeds, strict=True)]
        self.position = self.position[0] + speeds[0] * STEP_SECONDS, self.position[1] + speeds[1] * STEP_SECONDS
        if max(map(abs, self._speeds)) > _SLOWEST:
            self._moving_steps += 1
            self._travel = [far + abs(speed) for far, speed in zip(self._travel, self._speeds, strict=True)]

    @property
    def motion(self) -> "media_pb2.CameraMotion.ValueType":
        if self._moving_steps <= _MOVING_SHARE * self._steps:
            return media_pb2.CAMERA_MOTION_STATIC
        farthest = max(self._travel)
        if farthest < _LEADING_SHARE * sum(self._travel):
            return media_pb2.CAMERA_MOTION_MIXED
        return _WAYS[self._travel.index(farthest)]
