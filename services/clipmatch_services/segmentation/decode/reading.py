"""Chooses the decoder for a file, by its content."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING, BinaryIO, TypeAlias

from clipmatch.errors import InvalidInputError
from clipmatch.media.file import MediaFile
from clipmatch_services.segmentation.decode.decoder import Decoder
from clipmatch_services.segmentation.decode.pictures import FINGERPRINT_DETAIL, Detail
from clipmatch_services.segmentation.limits import Limits

if TYPE_CHECKING:
    from clipmatch_services.segmentation.decode.images import ImageDecoder

AnyDecoder: TypeAlias = "Decoder | ImageDecoder"

# TIFF and BigTIFF, WebP, and the brands of HEIF and AVIF stills. FFmpeg opens these, but misreads some.
_FOR_PILLOW = re.compile(rb"II[*+]\0|MM\0[*+]|RIFF....WEBP|....ftyp(hei[cxms]|mif[12]|avif)", re.DOTALL)


@contextmanager
def open_decoder(
    file: BinaryIO,
    limits: Limits,
    *,
    program: int = 0,
    shots_only: bool = False,
    cores: int = 1,
    detail: Detail = FINGERPRINT_DETAIL,
) -> Iterator[AnyDecoder]:
    file.seek(0)
    decoder: AnyDecoder | None = _image_decoder(file, limits, detail) if _FOR_PILLOW.match(file.read(12)) else None
    with ExitStack() as cleanup:
        if not decoder:
            try:
                media = cleanup.enter_context(closing(MediaFile(file, program)))
            except InvalidInputError as error:
                # A TGA file has no signature, so only what is nothing else is tried as one.
                if error.reason != "NOT_MEDIA" or not (decoder := _image_decoder(file, limits, detail)):
                    raise
            else:
                decoder = Decoder(media.first, limits, shots_only, cores, media, detail)
        yield decoder


def _image_decoder(file: BinaryIO, limits: Limits, detail: Detail) -> ImageDecoder | None:
    from clipmatch_services.segmentation.decode.images import ImageDecoder  # loads Pillow, which video never needs

    return ImageDecoder.open(file, limits, detail.side)
