"""The text subtitles inside a file."""

import heapq
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, cast

import av
from av.container import InputContainer
from av.subtitles.stream import SubtitleStream

from clipmatch.v1.media_pb2 import Cue

_TEXT_CODECS = ("ass", "ssa", "mov_text", "subrip", "srt", "text", "webvtt")
_MAX_TEXT = 2000  # characters; more is a drawing, or damage
_FIELDS_BEFORE_TEXT = 8  # FFmpeg gives every kind of subtitle as an ASS event


class Subtitles:
    def __init__(self, container: InputContainer) -> None:
        self.tracks = {
            stream.index
            for stream in container.streams.subtitles
            if stream.codec_context and stream.codec_context.name in _TEXT_CODECS
        }
        self._waiting: list[tuple[float, int, float, str]] = []

    def add(self, packet: "av.Packet[Any]") -> None:
        if packet.pts is None or not packet.time_base:
            return
        start, duration = (float(ticks * packet.time_base) for ticks in (packet.pts, packet.duration or 0))
        with suppress(av.FFmpegError):  # a lost subtitle is no damage to the footage
            for event in cast(SubtitleStream, packet.stream).decode(packet):
                line = getattr(event, "ass", b"").decode(errors="replace")
                text = line.split(",", _FIELDS_BEFORE_TEXT)[-1]
                if text and len(text) <= _MAX_TEXT and "\\p1" not in text:
                    heapq.heappush(self._waiting, (start, packet.stream_index, start + duration, text))

    def take(self, origin: float, before: float) -> Iterator[Cue]:
        """The cues that start before a time, counted from the timestamp `origin`. Reading may be well ahead of it."""
        while self._waiting and self._waiting[0][0] - origin < before:
            start, track, end, text = heapq.heappop(self._waiting)
            yield Cue(start=start - origin, end=end - origin, text=text, track=track)
