"""Opens a source, chooses its picture and sound, and notices when they change."""

from __future__ import annotations

import re
import ssl
from collections.abc import Iterator
from typing import Any, cast

import av

from clipmatch.errors import InvalidInputError
from clipmatch.monitoring.reader.inputs import Input

_PROBE = {"analyzeduration": "2000000"}
_FILE = {"skip_estimate_duration_from_pts": "1"}  # which would wait at the end of a growing file
_UDP = {"overrun_nonfatal": "1", "buffer_size": str(4 << 20)}
# Segments may have any name. The check guards local files, which FFmpeg never opens for a playlist on the network.
_HTTP = {"allowed_extensions": "ALL", "allowed_segment_extensions": "ALL", "extension_picky": "0"}
_ONE_REQUEST_AT_A_TIME = {"http_persistent": "0", "http_multiple": "0"}
# Only with a timeout does FFmpeg give up on UDP and try TCP. To RTMP, the same option means "listen".
_RTSP = {"timeout": "4000000"}
_OPTIONS_BY_SCHEME = {"http": _HTTP, "https": _HTTP, "rtsp": _RTSP, "rtsps": _RTSP}
_STREAM_LINE = re.compile(r"Stream #0:(\d+)\S*: (Video|Audio): (\w+)")


class NothingToWatchError(InvalidInputError):
    """The stream that is to be watched is not there, or not yet."""


def open_source(source: str | Input) -> av.container.InputContainer:
    try:
        return _open_url(source) if isinstance(source, str) else _open(source, _FILE)
    except (av.FFmpegError, OSError) as error:
        raise InvalidInputError(f"Cannot open the stream: {cause_of(error)}.", "UNREADABLE") from None


def cause_of(error: av.FFmpegError | OSError) -> str:
    """FFmpeg calls a bad certificate an input/output error, and names the cause only in its log."""
    log = getattr(error, "log", None)
    return str(log[2].strip().rstrip(".") if log and log[1] == "tls" else error.strerror or error)


def _open_url(url: str) -> av.container.InputContainer:
    scheme, tls = url.partition("://")[0].lower(), {"tls_verify": "1"}
    if authorities := ssl.get_default_verify_paths().cafile:  # PyAV's FFmpeg looks only where Red Hat keeps them
        tls["ca_file"] = authorities
    options = _UDP | _OPTIONS_BY_SCHEME.get(scheme, {}) | tls
    if scheme != "https" or not url.partition("?")[0].endswith(".m3u8"):
        container = _open(url, options)
        if scheme != "https" or container.format.name != "hls":
            return container
        container.close()
    from clipmatch.monitoring.reader.https_playlist import VerifiedFetcher

    return _open(url, options | _ONE_REQUEST_AT_A_TIME, format="hls", io_open=VerifiedFetcher(tls))


def _open(source: str | Input, options: dict[str, str], **how: Any) -> av.container.InputContainer:
    container = av.open(cast(str, source), "r", container_options=_PROBE | options, metadata_errors="replace", **how)
    return cast(av.container.InputContainer, container)


class Programme:
    """The largest picture of an open source, and the sound that goes with it. One of them leads the clock."""

    def __init__(self, container: av.container.InputContainer, may_await_picture: bool, by_sound: bool) -> None:
        """`may_await_picture` allows a picture that is listed, but of which nothing has come yet."""
        self._container = container
        self.is_playlist = container.format.name in ("hls", "dash")
        self.is_transport_stream = container.format.name == "mpegts"
        self.is_broadcast = bool(container.format.flags & cast(int, av.format.Flags.ts_discont.value))
        listed = [each for each in container.streams.video if each.codec_context and not _is_cover(each)]
        pictures = [each for each in listed if self._is_sent(each)] or (listed if may_await_picture else [])
        self._picture = max(pictures, key=lambda each: each.width * each.height, default=None)
        sounds = [each for each in container.streams.audio if self._is_sent(each) and each.sample_rate]
        sound = min(sounds, key=self._distance, default=None)
        if not (leader := sound if by_sound else self._picture):
            lack = "no sound" if by_sound else "no picture" + "; watch it by sound" * bool(sound)
            raise NothingToWatchError(f"The stream has {lack}.", "NOT_MEDIA")
        self.leader: av.VideoStream | av.AudioStream = leader
        self.rivals = len(sounds if by_sound else pictures) - 1  # other streams of the leader's kind
        self.sound = None if by_sound else sound  # beside the picture
        self._chosen = [each for each in (self.leader, self.sound) if each]
        for stream in container.streams:
            if self.is_playlist and stream not in self._chosen:  # or every rendition would be downloaded
                stream.discard = av.stream.Discard.all
        self._codecs = self._current_codecs()

    def packets(self) -> Iterator[av.Packet[Any]]:
        try:
            yield from (packet for packet in self._container.demux(self._chosen) if packet.size)
        except IndexError:  # PyAV's, as it ends, for a stream that appeared after the source was opened
            return

    def has_changed(self, lacking: str = "") -> bool:
        """Whether a chosen stream has another codec now, or a stream of the `lacking` kind has appeared."""
        now = self._current_codecs()
        if any(now.get(each.index) != self._codecs.get(each.index) for each in self._chosen):
            return True
        return any(kind == lacking and self._codecs.get(index) != (kind, codec) for index, (kind, codec) in now.items())

    def _current_codecs(self) -> dict[int, tuple[str, str]]:
        """PyAV's streams stay as they were at the start. Only FFmpeg's description, which it logs, is up to date."""
        av.logging.set_level(av.logging.INFO)
        description = self._container.dumps_format()  # type: ignore[attr-defined]
        av.logging.set_level(av.logging.ERROR)
        return {int(index): (kind, codec) for index, kind, codec in _STREAM_LINE.findall(description)}

    def _is_sent(self, stream: av.stream.Stream) -> bool:
        """MPEG-TS may list a stream that has no packets."""
        return bool(stream.codec_context) and not (self.is_transport_stream and stream.start_time is None)

    def _distance(self, sound: av.AudioStream) -> tuple[bool, bool, int]:
        """PyAV does not tell programmes apart, but each one's sound is listed after its picture."""
        picture = self._picture or sound
        rendition = sound.metadata.get("variant_bitrate") != picture.metadata.get("variant_bitrate")
        return rendition, sound.index < picture.index, sound.index


def _is_cover(stream: av.VideoStream) -> bool:
    return bool(stream.disposition & av.stream.Disposition.attached_pic)
