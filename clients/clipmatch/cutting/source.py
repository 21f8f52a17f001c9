"""Opens media for cutting, with the code that opens it for a fingerprint, so that both read the same streams."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import av

from clipmatch.buckets import S3Object, object_of
from clipmatch.cutting.files import File
from clipmatch.errors import reading
from clipmatch.media.file import MediaFile
from clipmatch.media.source import Source

_STAMPED_IN_DECODING_ORDER = ("avi", "asf")
_MAX_FAILED_READS = 1000  # in a row


@contextmanager
def open_media(file: File, program: int = 0) -> Iterator[MediaFile]:
    """Takes a path, an object in a bucket or a seekable binary file object. The file can name no other file or URL."""
    with ExitStack() as cleanup:
        with reading():
            place = object_of(file) or (Path(file) if isinstance(file, str | os.PathLike) else file)
            stream = cleanup.enter_context(place.open("rb")) if isinstance(place, Path | S3Object) else place
            media = cleanup.enter_context(closing(MediaFile(stream, program)))
        yield media


def lead_of(source: Source) -> av.VideoStream | av.AudioStream:
    """The stream that sets the clock."""
    stream = source.video or source.audio
    assert stream
    return stream


def stamps_in_decoding_order(source: Source) -> bool:
    return bool(source.video) and source.format in _STAMPED_IN_DECODING_ORDER


def stamp_of(source: Source, item: av.Packet[Any] | av.VideoFrame | av.AudioFrame) -> float | None:
    """The timestamp of a packet or a frame of the leading stream, in seconds."""
    ticks = item.dts if stamps_in_decoding_order(source) else item.pts
    return None if ticks is None else ticks * float(lead_of(source).time_base or 0)


def packets_of(source: Source) -> Iterator[av.Packet[Any]]:
    """Those of its picture and its sound, from wherever it stands, stepping over damage."""
    failures = 0
    while failures < _MAX_FAILED_READS:
        try:
            for packet in source.container.demux([stream for stream in (source.video, source.audio) if stream]):
                if packet.size:
                    failures = 0
                    yield packet
            return
        except IndexError:  # PyAV's, as it ends, for a stream that appeared after the file was opened
            return
        except av.FFmpegError:
            failures += 1
