"""Keyframe pictures and the rectangles in them."""

from typing import NamedTuple, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from clipmatch.errors import InvalidInputError
from clipmatch.v1 import media_pb2

Picture = NDArray[np.uint8]  # (height, width, 3) in OpenCV's blue, green, red; or (height, width) grey
Pixel = TypeVar("Pixel", bound=np.generic)


class Box(NamedTuple):
    """A rectangle, in fractions of a picture's width and height."""

    left: float = 0.0
    top: float = 0.0
    right: float = 1.0
    bottom: float = 1.0

    @classmethod
    def of(cls, message: media_pb2.Box) -> "Box":
        return cls(message.left, message.top, message.right, message.bottom)

    def turned(self, quarter_turns: int) -> "Box":
        """Where it lies once its picture is turned anticlockwise."""
        left, top, right, bottom = self
        for _ in range(quarter_turns % 4):
            left, top, right, bottom = top, 1 - right, bottom, 1 - left
        return Box(left, top, right, bottom)

    def mirrored(self) -> "Box":
        return Box(1 - self.right, self.top, 1 - self.left, self.bottom)

    @property
    def area(self) -> float:
        return (self.right - self.left) * (self.bottom - self.top)

    def part(self, inner: "Box") -> "Box":
        """Where a box that is given in fractions of this one lies."""
        width, height = self.right - self.left, self.bottom - self.top
        left, right = (self.left + width * edge for edge in (inner.left, inner.right))
        top, bottom = (self.top + height * edge for edge in (inner.top, inner.bottom))
        return Box(left, top, right, bottom)

    def touches(self, other: "Box") -> bool:
        across = max(self.left, other.left) <= min(self.right, other.right)
        return across and max(self.top, other.top) <= min(self.bottom, other.bottom)

    def cut(self, picture: NDArray[Pixel]) -> NDArray[Pixel]:
        height, width = picture.shape[:2]
        rows = slice(round(self.top * height), round(self.bottom * height))
        return picture[rows, round(self.left * width) : round(self.right * width)]

    def message(self) -> media_pb2.Box:
        return media_pb2.Box(**self._asdict())


def decode_jpeg(jpeg: bytes, flags: int = cv2.IMREAD_COLOR) -> Picture:
    picture = cv2.imdecode(np.frombuffer(jpeg, np.uint8), flags) if jpeg else None
    if picture is None:
        raise InvalidInputError("a keyframe is not a JPEG: make the fingerprint again", "BAD_FINGERPRINT")
    return np.asarray(picture, np.uint8)
