"""Opens a container, without letting it name any other file, and chooses the streams to read."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from fractions import Fraction
from typing import BinaryIO, cast

import av
from av.container import InputContainer
from av.stream import Disposition

from clipmatch.errors import InvalidInputError
from clipmatch.media.window import Window
from clipmatch.records import Omission

_STILL_FORMATS = (
    "bmp_pipe dpx_pipe exr_pipe j2k_pipe jpeg_pipe pam_pipe pgm_pipe png_pipe ppm_pipe psd_pipe tiff_pipe webp_pipe"
)
_VIDEO_FORMATS = (
    "apng asf av1 avi dhav dirac dnxhd dv flv gif gxf h261 h263 h264 hevc ivf live_flv m4v matroska mjpeg mov mpeg "
    "mpegts mpegvideo mpjpeg mxf nsv nut obu ogg rm swf vc1 vvc wtv yuv4mpegpipe"
)
_SOUND_FORMATS = "aac ac3 aiff amr ape au caf dsf dts eac3 flac loas mp3 mpc8 truehd tta w64 wav wv"
_OPTIONS = {
    # Playlists, concat lists and image patterns are left off, and no protocol is allowed to what remains.
    "format_whitelist": ",".join(f"{_STILL_FORMATS} {_VIDEO_FORMATS} {_SOUND_FORMATS}".split()),
    "protocol_whitelist": "none",
    # An AVI file stamps no frame. Reading it by its index keeps the times right after a damaged stretch.
    "fflags": "+sortdts",
}
_NOT_FOOTAGE = Disposition.attached_pic | Disposition.timed_thumbnails
_DEFAULT_RATE = Fraction(25)


@dataclass(frozen=True)
class Source:
    """An open container, and the picture and the sound that are read from it."""

    container: InputContainer
    video: av.VideoStream | None
    audio: av.AudioStream | None
    left_out: tuple[Omission, ...] = ()  # its other streams

    @property
    def format(self) -> str:
        return self.container.format.name.split(",")[0]

    @property
    def is_still(self) -> bool:
        return self.format in _STILL_FORMATS.split()

    @property
    def is_spliceable(self) -> bool:
        """Whether the format allows its clock to leap, as MPEG-TS does."""
        return bool(self.container.format.flags & cast(int, av.format.Flags.ts_discont.value))

    @property
    def frame_rate(self) -> Fraction:
        """The nominal rate. Where frames come unevenly, the guess can be the clock's own rate instead."""
        rates = (self.video.guessed_rate, self.video.average_rate) if self.video else ()
        return next((Fraction(rate) for rate in rates if rate and rate < 1000), _DEFAULT_RATE)

    @property
    def claimed_duration(self) -> float:
        return max(self.container.duration or 0, 0) / av.time_base

    def tag(self, *names: str) -> str:
        holders = [self.container.metadata, *(stream.metadata for stream in self.container.streams)]
        return next((value for tags in holders for name, value in tags.items() if name.lower() in names), "")


def open_container(window: Window, format: str | None = None) -> InputContainer:
    try:
        return av.open(cast(BinaryIO, window), "r", format, container_options=_OPTIONS, metadata_errors="replace")
    except av.FFmpegError as error:
        window.seek(0)
        if window.read(8)[4:] == b"ftyp":
            raise InvalidInputError(
                "its index is missing or damaged, as when a recording or a copy is cut short", "DAMAGED"
            ) from error
        raise InvalidInputError("it is not a video, image or sound in a known format", "NOT_MEDIA") from error


def choose_streams(
    container: InputContainer, has_one_frame: Callable[[av.VideoStream], bool], pids: Collection[int] | None = None
) -> Source:
    """The default picture and the default sound, of those that have one of the `pids` if any are given."""
    sounds = [each for each in container.streams.audio if pids is None or each.id in pids]
    pictures = [each for each in container.streams.video if pids is None or each.id in pids]
    decodable = [each for each in sounds if each.codec_context]
    audio = max(decodable, key=lambda each: bool(each.disposition & Disposition.default), default=None)
    pictures = [each for each in pictures if not each.disposition & _NOT_FOOTAGE]
    moving = [each for each in pictures if not has_one_frame(each)] if audio or len(pictures) > 1 else pictures
    footage = moving if moving or audio else pictures  # a single frame beside sound is cover art
    video = _choose_video(footage) if footage else None
    if not (video or audio):
        raise InvalidInputError("it holds neither pictures nor sound that can be decoded", "NOT_MEDIA")
    left_out = []
    if len(footage) > 1:
        left_out.append(Omission("picture", f"only one of its {len(footage)} video streams was read"))
    if sounds and not audio:
        left_out.append(Omission("sound", "its sound was left out, since there is no decoder for it"))
    elif len(sounds) > 1:
        left_out.append(Omission("sound", f"only one of its {len(sounds)} sound tracks was read"))
    return Source(container, video, audio, tuple(left_out))


def _choose_video(streams: list[av.VideoStream]) -> av.VideoStream:
    decodable = [stream for stream in streams if stream.codec_context]
    if not decodable:
        raise InvalidInputError("there is no decoder for its picture; convert it to H.264", "UNSUPPORTED_CODEC")
    return max(
        decodable,
        key=lambda stream: (
            bool(stream.disposition & Disposition.default),
            stream.codec_context.width * stream.codec_context.height,
        ),
    )
