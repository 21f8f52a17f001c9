"""Decodes a range of a file into frames of picture and sound, on the clock that results use."""

from __future__ import annotations

import math
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import av

from clipmatch._util.timecodes import DEFAULT_RATE
from clipmatch._util.timestamps import Clock
from clipmatch.cutting import seeking
from clipmatch.cutting.files import Piece
from clipmatch.cutting.source import Source, open_media

_MAX_SOUND_LAG = 2.0  # seconds by which sound may be stored after its picture
_BEFORE_KEYFRAME = 0.001  # seconds


class Timed(NamedTuple):
    time: float
    end: float
    frame: av.VideoFrame | av.AudioFrame


def read(source: Source, piece: Piece) -> Generator[Timed]:
    """Frames from at or before the piece's start, to the first at or after its end. `source` is its open file."""
    reader = _Reader(source, math.inf if piece.end is None else piece.end)
    packets: Iterable[av.Packet[Any] | seeking.Resume] | None = None
    origin = reader.find_origin()
    if origin is not None and seeking.can_seek(source, origin, piece.duration):
        packets = seeking.seek(source, origin, piece.start)
    if packets is not None:
        yield from reader.frames(seeking.skip_to(piece.start, source, reader.clock, packets))
        return
    with open_media(piece.file) as rewound:  # not every format can seek back to its very first packet
        reader = _Reader(rewound, reader.end)
        reader.clock.origin = origin or 0.0  # for sound that is stored ahead of the first frame
        yield from reader.frames(seeking.skip_to(piece.start, rewound, reader.clock, rewound.packets()))


class _Reader:
    def __init__(self, source: Source, end: float) -> None:
        self.clock = Clock(source.is_spliceable)
        self.end = end
        self._source = source
        self._period = float(1 / ((source.video and source.video.guessed_rate) or DEFAULT_RATE))
        self._sound_end = -math.inf
        self._resumed_at: float | None = None

    def find_origin(self) -> float | None:
        """The timestamp of the first shown frame."""
        lead = self._source.lead
        packets = (packet for packet in self._source.packets() if packet.stream_index == lead.index)
        first = next((frame for packet in packets for frame in _decoded(lead, packet)), None)
        origin = self._source.stamp(first) if first else None
        self.clock.origin = origin or 0.0
        return origin

    def frames(self, packets: Iterable[av.Packet[Any] | seeking.Resume]) -> Iterator[Timed]:
        lead, audio = self._source.lead, self._source.audio
        for packet in packets:
            if isinstance(packet, seeking.Resume):
                self._resume(packet.stamp)
            elif audio and packet.stream_index != lead.index:
                yield from self._sound(audio, packet)
            elif self.clock.latest < self.end:
                yield from self._lead(packet)
            elif lead is audio or not audio or self._sound_end >= self.end or self._is_past_sound(packet):
                return
        yield from self._lead(None)
        if audio and audio is not lead:
            yield from self._sound(audio, None)

    def _resume(self, stamp: float) -> None:
        for stream in filter(None, (self._source.video, self._source.audio)):
            stream.codec_context.flush_buffers()
        self.clock.resume(self.clock.origin, stamp - _BEFORE_KEYFRAME)
        self._resumed_at, self._sound_end = stamp, -math.inf

    def _is_past_sound(self, packet: av.Packet[Any]) -> bool:
        stamp = self._source.stamp(packet)
        return stamp is None or abs(stamp - self.clock.origin - self.end) > _MAX_SOUND_LAG

    def _lead(self, packet: av.Packet[Any] | None) -> Iterator[Timed]:
        lead = self._source.lead
        for frame in _decoded(lead, packet):
            stamp = self._source.stamp(frame)
            if self._resumed_at is not None and stamp is not None and stamp < self._resumed_at:
                continue  # it is predicted from frames that were left out
            self._resumed_at = None
            if isinstance(frame, av.AudioFrame):
                duration = frame.samples / frame.sample_rate
            else:
                duration = float(frame.duration * (lead.time_base or 0)) or self._period
            time = self.clock.place(stamp, duration)
            yield Timed(time, time + duration, frame)

    def _sound(self, stream: av.AudioStream, packet: av.Packet[Any] | None) -> Iterator[Timed]:
        for frame in _decoded(stream, packet):
            assert isinstance(frame, av.AudioFrame)
            stamp = None if frame.pts is None else float(frame.pts * (stream.time_base or 0))
            time = self.clock.follow(stamp, self._sound_end)
            if time > -math.inf:
                self._sound_end = time + frame.samples / frame.sample_rate
                yield Timed(time, self._sound_end, frame)


def _decoded(
    stream: av.VideoStream | av.AudioStream, packet: av.Packet[Any] | None
) -> Iterable[av.VideoFrame | av.AudioFrame]:
    with suppress(av.FFmpegError):  # damage costs its own frames, and no others
        return stream.decode(packet)
    return ()
