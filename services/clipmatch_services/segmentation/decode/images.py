"""Reads with Pillow the images that FFmpeg refuses or misreads: HEIC, AVIF, WebP, TIFF and TGA."""

import struct
import warnings
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import BinaryIO

import av
import numpy as np
import pi_heif
from PIL import Image, ImageOps, UnidentifiedImageError

from clipmatch.errors import InvalidInputError
from clipmatch.records import Omission
from clipmatch.v1.media_pb2 import Cue, Header, Summary
from clipmatch_services.segmentation.decode.downscale import Shrinker, shrink
from clipmatch_services.segmentation.decode.pictures import Display, Picture
from clipmatch_services.segmentation.decode.transparency import WHITE
from clipmatch_services.segmentation.limits import Limits

# FFmpeg's names, as for every other file. Pillow is let near no other format: some of its readers start programs.
_CODECS = {"AVIF": "av1", "HEIF": "hevc", "WEBP": "webp", "TIFF": "tiff", "TGA": "targa"}
_STILL_SECONDS = 0.04  # as FFmpeg gives any other image
_MIN_FRAME_MILLISECONDS, _DEFAULT_FRAME_MILLISECONDS = 11, 100  # browsers show a briefer frame for this long
_BAD_IMAGE = (OSError, EOFError, SyntaxError, ValueError, RuntimeError, TypeError, KeyError, struct.error)

pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
Image.MAX_IMAGE_PIXELS = None  # the service's own limit is checked instead
warnings.filterwarnings("ignore", module="PIL")  # they are about odd tags, and name no file


class ImageDecoder:
    """Gives an image, or the frames of an animated WebP, as a `Decoder` gives a video."""

    def __init__(self, image: Image.Image, limits: Limits, side: int) -> None:
        limits.check_picture(*image.size)
        self._image = image
        self._limits = limits
        self._shrinker = Shrinker(keep_stills=True, background=WHITE, side=side)
        with _blaming_the_image():
            self._count: int = getattr(image, "n_frames", 1)
        self._is_animation = image.format == "WEBP" and self._count > 1
        self._frames = 0
        self._is_partial = False
        self.display: Display | None = None
        self.end = 0.0

    @classmethod
    def open(cls, file: BinaryIO, limits: Limits, side: int) -> "ImageDecoder | None":
        """None if it is in none of those formats."""
        file.seek(0)
        with _blaming_the_image():
            try:
                image = Image.open(file, formats=list(_CODECS))
            except UnidentifiedImageError:
                return None
        return cls(image, limits, side)

    def pass_over(self, seconds: float) -> int:
        return 0

    def cues(self, before: float) -> Iterator[Cue]:
        return iter(())

    def header(self) -> Header:
        header = Header(codec=_CODECS[self._image.format or ""], bit_depth=self._image.info.get("bit_depth", 8))
        header.pixel_aspect, header.deblocked = 1, True
        if self._is_animation:  # it names no rate, so that of the frames so far stands for it
            header.frame_rate_numerator, header.frame_rate_denominator = 1000 * self._frames, round(1000 * self.end)
        return header

    def summary(self) -> Summary:
        return Summary(partial=self._is_partial)

    def left_out(self) -> list[Omission]:
        if self._count > 1 and not self._is_animation:
            return [Omission("picture", f"only one of its {self._count} pictures was read")]
        return []

    def __iter__(self) -> Generator[Picture]:
        for number in range(self._count if self._is_animation else 1):
            try:
                frame = self._frame(number)
            except InvalidInputError:
                if not number:
                    raise
                self._is_partial = True
                return
            self.display = self.display or Display(frame.width, frame.height)
            time, self._frames = self.end, number + 1
            self.end = round(time + self._frame_seconds(), 9)
            self._limits.check_duration(self.end)
            yield shrink(self._shrinker.sample(frame)).show(time, self.display)

    def _frame(self, number: int) -> av.VideoFrame:
        image = self._image
        with _blaming_the_image():
            if number:
                image.seek(number)
            if self._is_animation:
                image.load()  # which sets its duration
            else:
                ImageOps.exif_transpose(image, in_place=True)
            if image.mode.startswith("I;16"):  # Pillow would clip these to eight bits, not scale them
                return av.VideoFrame.from_ndarray(np.asarray(image, np.uint16), "gray16le")
            mode, pixels = ("RGBA", "rgba") if image.has_transparency_data else ("RGB", "rgb24")
            return av.VideoFrame.from_ndarray(np.asarray(image if image.mode == mode else image.convert(mode)), pixels)

    def _frame_seconds(self) -> float:
        if not self._is_animation:
            return _STILL_SECONDS
        milliseconds: int = self._image.info["duration"]
        return (milliseconds if milliseconds >= _MIN_FRAME_MILLISECONDS else _DEFAULT_FRAME_MILLISECONDS) / 1000


@contextmanager
def _blaming_the_image() -> Iterator[None]:
    """Put it only around calls into Pillow, whose readers refuse a bad file with all of these errors."""
    try:
        yield
    except _BAD_IMAGE as error:
        raise InvalidInputError(f"its picture cannot be decoded: {str(error).strip()}", "DAMAGED") from error
