"""Shrinks each decoded frame at once, so that nothing later holds or touches a full-size one."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, cast

import av
import cv2
import numpy as np
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, VideoReformatter
from numpy.typing import NDArray

THUMBNAIL = 64
KEYFRAME_SIDE = 256
_BLANK_CONTRAST = 1.5  # grey levels
_JPEG_QUALITIES = (55, 30)
_JPEG_BYTES = 5600  # a busier picture is tried at the next quality

Grey = NDArray[np.uint8]
Plane = NDArray[Any]  # 8 or 16 bits

_PLANAR_DEPTHS = {
    f"{family}{sampling}p{suffix}": depth
    for family in ("yuv", "yuvj", "yuva")
    for sampling in (411, 420, 422, 440, 444)
    for suffix, depth in (("", 8), ("10le", 10), ("12le", 12))
}


@dataclass(frozen=True)
class Display:
    """How stored pixels are shown."""

    width: int
    height: int
    transposed: bool = False
    across: int = 1  # -1 mirrors, after any transposition
    down: int = 1

    @classmethod
    def of(cls, frame: av.VideoFrame, pixel_aspect: float) -> "Display":
        width, height = max(round(frame.width * pixel_aspect), 1), frame.height
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls(width, height)
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()  # x' = ax + cy, y' = bx + dy
        if abs(b) > abs(a):
            return cls(height, width, True, -1 if c < 0 else 1, -1 if b < 0 else 1)
        return cls(width, height, False, -1 if a < 0 else 1, -1 if d < 0 else 1)

    def orient(self, pixels: Plane) -> Plane:
        return (pixels.swapaxes(0, 1) if self.transposed else pixels)[:: self.down, :: self.across]


class Still(NamedTuple):
    """Just enough of a frame to make a keyframe of it, should it be chosen."""

    luma: Plane
    blue: Plane
    red: Plane
    depth: int
    full_range: bool

    def jpeg(self, display: Display) -> bytes:
        scale = min(KEYFRAME_SIDE / max(display.width, display.height), 1)
        size = max(round(display.width * scale), 1), max(round(display.height * scale), 1)
        stored = size[::-1] if display.transposed else size
        planes = [
            _levels(cv2.resize(plane, stored), self.depth, self.full_range, is_luma=plane is self.luma)
            for plane in (self.luma, self.red, self.blue)
        ]
        colour = cv2.cvtColor(cv2.merge([display.orient(plane) for plane in planes]), cv2.COLOR_YCrCb2BGR)
        for quality in _JPEG_QUALITIES:
            jpeg = cv2.imencode(".jpg", colour, [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1])[1]
            if len(jpeg) <= _JPEG_BYTES:
                break
        return jpeg.tobytes()


class Picture(NamedTuple):
    time: float
    thumbnail: Grey  # THUMBNAIL a side, full range, as shown
    still: Still | None = None
    display: Display = Display(THUMBNAIL, THUMBNAIL)


class Shrunk(NamedTuple):
    thumbnail: Grey  # as stored
    still: Still | None

    def show(self, time: float, display: Display) -> Picture:
        return Picture(time, display.orient(self.thumbnail), self.still, display)


def contrast(thumbnail: Grey) -> float:
    return float(cv2.meanStdDev(thumbnail)[1][0, 0])


def is_blank(thumbnail: Grey) -> bool:
    return contrast(thumbnail) < _BLANK_CONTRAST


class Shrinker:
    def __init__(self, keep_stills: bool) -> None:
        self._keep_stills = keep_stills
        self._reformatter = VideoReformatter()

    def shrink(self, frame: av.VideoFrame) -> Shrunk:
        name = frame.format.name
        if name not in _PLANAR_DEPTHS:
            return self.shrink(self._to_planar(frame))
        depth, planes = _PLANAR_DEPTHS[name], frame.planes
        full_range = frame.color_range == ColorRange.JPEG or name.startswith("yuvj")
        luma = _reduce(_view(planes[0], depth))
        thumbnail = _levels(_thumbnail(luma), depth, full_range, is_luma=True)
        if not self._keep_stills:
            return Shrunk(thumbnail, None)
        blue, red = _thin(_view(planes[1], depth)), _thin(_view(planes[2], depth))
        return Shrunk(thumbnail, Still(luma, blue, red, depth, full_range))

    def _to_planar(self, frame: av.VideoFrame) -> av.VideoFrame:
        """RGB, palettes, grey and packed formats take the slow road, through FFmpeg's scaler."""
        scale = min(2 * KEYFRAME_SIDE / max(frame.width, frame.height), 1)
        width, height = max(round(frame.width * scale), 1), max(round(frame.height * scale), 1)
        return self._reformatter.reformat(
            frame, width, height, "yuvj444p", interpolation="AREA", dst_color_range=ColorRange.JPEG, threads=1
        )


def _view(plane: VideoPlane, depth: int) -> Plane:
    kind, size = (np.uint8, 1) if depth == 8 else (np.uint16, 2)
    return np.ndarray((plane.height, plane.width), kind, cast(memoryview, plane), 0, (plane.line_size, size))


def _reduce(luma: Plane) -> Plane:
    """A copy about as large as a keyframe."""
    rows, halvings = _reduction(*luma.shape)
    reduced = luma[rows]
    for across, down in halvings:
        reduced = _halve(reduced, across, down)
    return reduced if halvings else reduced.copy()


@lru_cache(maxsize=8)
def _reduction(height: int, width: int) -> tuple[slice, list[tuple[bool, bool]]]:
    least_height, least_width = (max(KEYFRAME_SIDE * side // max(width, height), THUMBNAIL) for side in (height, width))
    # Reading a large frame is bound by memory, and twice the rows that are wanted are enough to average.
    step = max(2 * height // (5 * least_height), 1)
    rows = slice((step - 1) // 2, None, step)
    height = len(range(height)[rows])
    halvings = []
    while any(halving := (width >= 2 * least_width, height >= 2 * least_height)):
        halvings.append(halving)
        width, height = width >> halving[0], height >> halving[1]
    return rows, halvings


def _thumbnail(reduced: Plane) -> Plane:
    """Interpolating between sizes less than a factor of two apart skips no pixel, and halving then averages them."""
    height, width = reduced.shape
    if max(height, width) > 4 * THUMBNAIL:
        reduced = _halve(reduced, width > 9 * THUMBNAIL // 4, height > 9 * THUMBNAIL // 4)
    return cv2.resize(cv2.resize(reduced, (2 * THUMBNAIL, 2 * THUMBNAIL)), (THUMBNAIL, THUMBNAIL))


def _halve(pixels: Plane, across: bool, down: bool) -> Plane:
    """Halving both ways is the one average that OpenCV vectorises: it pays to double the rows first."""
    height, width = pixels.shape
    return cv2.resize(pixels if down else pixels.repeat(2, axis=0), (width >> across, height >> down))


def _thin(chroma: Plane) -> Plane:
    """Colour is smooth, and a keyframe keeps it at half size: sampling will do."""
    step = max(2 * max(chroma.shape) // KEYFRAME_SIDE, 1)
    first = min(step - 1, min(chroma.shape)) // 2
    return chroma[first::step, first::step].copy()


def _levels(plane: Plane, depth: int, full_range: bool, is_luma: bool) -> Grey:
    """Eight bits over the full range."""
    if full_range and depth == 8:
        return plane
    gain, offset = (1.0, 0.0) if full_range else (255 / 219, -16 * 255 / 219) if is_luma else (255 / 224, -17.7)
    return np.asarray(cv2.addWeighted(plane, gain / (1 << (depth - 8)), plane, 0, offset, dtype=cv2.CV_8U), np.uint8)
