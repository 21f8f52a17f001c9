"""Opens media for cutting, and chooses the streams that a fingerprint is made from."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import av
from av.container import InputContainer
from av.stream import Disposition

from clipmatch.cutting.files import MediaFile
from clipmatch.errors import InvalidInputError, reading

_STAMPED_IN_DECODING_ORDER = ("avi", "asf")
_NOT_FOOTAGE = Disposition.attached_pic | Disposition.timed_thumbnails


@dataclass(frozen=True)
class Source:
    container: InputContainer
    video: av.VideoStream | None
    audio: av.AudioStream | None

    @property
    def lead(self) -> av.VideoStream | av.AudioStream:
        """The stream that sets the clock."""
        stream = self.video or self.audio
        assert stream
        return stream

    @property
    def is_spliceable(self) -> bool:
        """Whether the format allows its timestamps to leap, as MPEG-TS does."""
        return bool(self.container.format.flags & cast(int, av.format.Flags.ts_discont.value))

    @property
    def stamps_in_decoding_order(self) -> bool:
        return self.container.format.name in _STAMPED_IN_DECODING_ORDER

    def stamp(self, item: "av.Packet[Any] | av.VideoFrame | av.AudioFrame") -> float | None:
        """The timestamp of a packet or a frame of the leading stream, in seconds."""
        ticks = item.dts if self.video and self.stamps_in_decoding_order else item.pts
        return None if ticks is None else float(ticks * (self.lead.time_base or 0))

    def packets(self) -> Iterator["av.Packet[Any]"]:
        for packet in self.container.demux([stream for stream in (self.video, self.audio) if stream]):
            if packet.size:
                yield packet


@contextmanager
def open_media(file: MediaFile) -> Iterator[Source]:
    """Takes a path or a seekable binary file object. The file can name no other file or URL."""
    with ExitStack() as cleanup:
        with reading():
            stream = cleanup.enter_context(Path(file).open("rb")) if isinstance(file, str | os.PathLike) else file
            stream.seek(0)
        try:
            options = {"protocol_whitelist": "none", "fflags": "+sortdts"}
            container = cleanup.enter_context(
                av.open(stream, "r", container_options=options, metadata_errors="replace")
            )
        except (av.FFmpegError, OSError):
            raise InvalidInputError("it is not a video, image or sound in a known format", "NOT_MEDIA") from None
        sounds = [each for each in container.streams.audio if each.codec_context]
        audio = max(sounds, key=lambda each: bool(each.disposition & Disposition.default), default=None)
        pictures = [
            each
            for each in container.streams.video
            if each.codec_context and not each.disposition & _NOT_FOOTAGE and not (audio and each.frames == 1)
        ]
        video = max(
            pictures,
            key=lambda each: (bool(each.disposition & Disposition.default), each.width * each.height),
            default=None,
        )
        if not video and not audio:
            raise InvalidInputError("it holds neither pictures nor sound that can be decoded", "NOT_MEDIA")
        if video:
            video.thread_type = "AUTO"
        yield Source(container, video, audio)
