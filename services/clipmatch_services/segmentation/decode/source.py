"""Opens a file as media, without letting it name any other file, and reads what its container says."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from io import FileIO

import av
from av.container import InputContainer
from av.stream import Disposition

from clipmatch.errors import InvalidInputError
from clipmatch_services.segmentation.limits import Limits

_STILL_FORMATS = (
    "bmp_pipe dpx_pipe exr_pipe j2k_pipe jpeg_pipe pam_pipe pgm_pipe png_pipe ppm_pipe psd_pipe tiff_pipe webp_pipe"
)
_VIDEO_FORMATS = (
    "apng asf av1 avi dhav dirac dnxhd dv flv gif gxf h261 h263 h264 hevc ivf live_flv m4v matroska mjpeg mov mpeg "
    "mpegts mpegvideo mpjpeg mxf nsv nut obu ogg rm swf vc1 vvc wtv yuv4mpegpipe"
)
_SOUND_FORMATS = "aac ac3 aiff amr ape au caf dsf dts eac3 flac loas mp3 mpc8 truehd tta w64 wav wv"
# Playlists, concat lists and image patterns are left off, and no protocol is allowed to what remains.
_SELF_CONTAINED = {
    "format_whitelist": ",".join(f"{_STILL_FORMATS} {_VIDEO_FORMATS} {_SOUND_FORMATS}".split()),
    "protocol_whitelist": "none",
}
_NOT_FOOTAGE = Disposition.attached_pic | Disposition.timed_thumbnails
_DEFAULT_RATE = Fraction(25)


@dataclass(frozen=True)
class Source:
    container: InputContainer
    video: av.VideoStream | None
    audio: av.AudioStream | None

    @property
    def format(self) -> str:
        return self.container.format.name.split(",")[0]

    @property
    def is_still(self) -> bool:
        return self.format in _STILL_FORMATS.split()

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


@contextmanager
def open_source(file: FileIO, limits: Limits) -> Iterator[Source]:
    with _open_container(file) as container:
        sounds = [stream for stream in container.streams.audio if stream.codec_context]
        audio = max(sounds, key=lambda stream: bool(stream.disposition & Disposition.default), default=None)
        pictures = [stream for stream in container.streams.video if not _is_cover(stream, has_sound=bool(audio))]
        video = _choose_video(pictures) if pictures else None
        if video:
            limits.check_picture(video.codec_context.width, video.codec_context.height)
        elif not audio:
            raise InvalidInputError("it holds neither pictures nor sound that can be decoded", "NOT_MEDIA")
        source = Source(container, video, audio)
        if source.claimed_duration > limits.seconds:
            limits.check_duration(_last_keyframe_time(file))
        yield source


def _is_cover(stream: av.VideoStream, has_sound: bool) -> bool:
    return bool(stream.disposition & _NOT_FOOTAGE) or (has_sound and stream.frames == 1)


def _last_keyframe_time(file: FileIO) -> float:
    """Puts a claim of length to the test: some whole files claim days that they do not hold."""
    position = file.tell()
    try:
        with _open_container(file) as container:
            start = container.start_time or 0
            container.seek(start + (container.duration or 0))
            packet = next(container.demux())
            return float((packet.pts or 0) * (packet.time_base or 0)) - start / av.time_base
    except av.FFmpegError:
        return 0.0
    finally:
        file.seek(position)


def _open_container(file: FileIO) -> InputContainer:
    file.seek(0)
    try:
        # An AVI file stamps no frame. Reading it by its index keeps the times right after a damaged stretch.
        options = _SELF_CONTAINED | {"fflags": "+sortdts"}
        return av.open(file, "r", container_options=options, metadata_errors="replace")
    except (av.FFmpegError, OSError) as error:
        file.seek(0)
        if file.read(8)[4:] == b"ftyp":
            raise InvalidInputError(
                "its index is missing or damaged, as when a recording or a copy is cut short", "DAMAGED"
            ) from error
        raise InvalidInputError("it is not a video, image or sound in a known format", "NOT_MEDIA") from error


def _choose_video(streams: list[av.VideoStream]) -> av.VideoStream:
    if any(stream.disposition & Disposition.dependent for stream in streams):
        raise InvalidInputError("it is a photo stored in tiles (HEIC); convert it to JPEG", "UNSUPPORTED_CODEC")
    decodable = [stream for stream in streams if stream.codec_context]
    if not decodable:
        raise InvalidInputError("there is no decoder for its picture; convert it to H.264", "UNSUPPORTED_CODEC")
    return max(
        decodable,
        key=lambda stream: (
            stream.frames != 1,
            bool(stream.disposition & Disposition.default),
            stream.codec_context.width * stream.codec_context.height,
        ),
    )
