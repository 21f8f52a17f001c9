"""What is kept of a decoded frame: a thumbnail, and enough to make a keyframe."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from clipmatch_services.segmentation.decode.audio import SAMPLE_RATE
from clipmatch_services.segmentation.decode.colour import HDR_TRANSFERS, ColourSpace

THUMBNAIL = 64
KEYFRAME_SIDE = 256
_BLANK_CONTRAST = 1.5  # grey levels
_JPEG_QUALITIES = (55, 30)
_JPEG_BYTES = 5600  # a busier picture is tried at the next quality

Grey = NDArray[np.uint8]
Plane = NDArray[Any]  # 8 or 16 bits


@dataclass(frozen=True)
class Display:
    """How stored pixels are shown."""

    width: int
    height: int
    transposed: bool = False
    across: int = 1  # -1 mirrors, after any transposition
    down: int = 1
    bit_depth: int = 8
    hdr: str = ""

    @classmethod
    def of(cls, frame: av.VideoFrame, pixel_aspect: float) -> "Display":
        width, height = max(round(frame.width * pixel_aspect), 1), frame.height
        colours = frame.format.components[0].bits, HDR_TRANSFERS.get(frame.color_trc, "")
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls(width, height, False, 1, 1, *colours)
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()  # x' = ax + cy, y' = bx + dy
        if abs(b) > abs(a):
            return cls(height, width, True, -1 if c < 0 else 1, -1 if b < 0 else 1, *colours)
        return cls(width, height, False, -1 if a < 0 else 1, -1 if d < 0 else 1, *colours)

    def orient(self, pixels: Plane) -> Plane:
        return (pixels.swapaxes(0, 1) if self.transposed else pixels)[:: self.down, :: self.across]


class Detail(NamedTuple):
    """How much a decoder keeps. The defaults are what a fingerprint needs."""

    side: int = KEYFRAME_SIDE  # pixels on a still's long side
    sample_rate: int = SAMPLE_RATE


FINGERPRINT_DETAIL = Detail()


class Still(NamedTuple):
    """Just enough of a frame to make a keyframe of it, should it be chosen."""

    luma: Plane
    blue: Plane
    red: Plane
    colours: ColourSpace

    def bgr(self, display: Display, side: int) -> Plane:
        """The picture as shown, with at most `side` pixels on its long side."""
        scale = min(side / max(display.width, display.height), 1)
        size = max(round(display.width * scale), 1), max(round(display.height * scale), 1)
        stored = size[::-1] if display.transposed else size
        luma = halve(self.luma, across=True, down=False) if self.luma.shape[1] >= 2 * stored[0] else self.luma
        planes = (cv2.resize(plane, stored) for plane in (luma, self.blue, self.red))
        return np.ascontiguousarray(display.orient(self.colours.bgr(*planes)))

    def jpeg(self, display: Display) -> bytes:
        colour = self.bgr(display, KEYFRAME_SIDE)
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


class Skipped(NamedTuple):
    """Frames that were counted and not decoded, but for any samples."""

    stamps: list[int]
    tick: float  # seconds in one step of a stamp
    origin: float  # the stamp of time 0, in seconds
    samples: list[Picture]

    def times(self) -> list[float]:
        return [round(stamp * self.tick - self.origin, 9) for stamp in self.stamps]


def contrast(thumbnail: Grey) -> float:
    return float(cv2.meanStdDev(thumbnail)[1][0, 0])


def is_blank(thumbnail: Grey) -> bool:
    return contrast(thumbnail) < _BLANK_CONTRAST


def halve(pixels: Plane, across: bool, down: bool) -> Plane:
    """Halving both ways is the one average that OpenCV vectorises: it pays to double the rows first."""
    height, width = pixels.shape
    return cv2.resize(pixels if down else pixels.repeat(2, axis=0), (width >> across, height >> down))
