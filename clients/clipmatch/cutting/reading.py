"""Decodes a range of a file into frames of picture and sound, on the clock that results use."""

from __future__ import annotations

import math
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

import av

from clipmatch._util.timestamps import Clock, WildStampFilter
from clipmatch.cutting import seeking
from clipmatch.cutting.files import Piece, SeekPoint
from clipmatch.cutting.source import lead_of, open_media, packets_of, stamp_of
from clipmatch.media.source import Source

_MAX_SOUND_LAG = 2.0  # seconds by which sound may be stored after its picture
_BEFORE_KEYFRAME = 0.001  # seconds

Frame = av.VideoFrame | av.AudioFrame


class Timed(NamedTuple):
    time: float
    end: float
    frame: Frame
    pixel_aspect: float = 1


def read(first: Source, piece: Piece) -> Generator[Timed]:
    """Frames from at or before the piece's start, to the first at or after its end. `first` is of its open file."""
    clock = Clock(first.is_spliceable)
    origin = _first_stamp(first)
    clock.origin = origin or 0.0  # for sound that is stored ahead of the first frame
    can_seek = origin is not None and seeking.can_seek(first, origin, piece.duration)
    if packets := seeking.seek(first, clock.origin, piece.start) if can_seek else None:
        yield from _Reader(first, clock, piece).frames(packets)
        return
    yield from _read_through(piece, clock)


def _read_through(piece: Piece, clock: Clock) -> Generator[Timed]:
    """From the file's beginning, or from a seek point. It opens the file again, as not every format can rewind."""
    point = seeking.point_before(piece.seek_index, piece.start)
    with open_media(piece.file, piece.program) as media, closing(media.later_sources()) as later:
        for part, source in islice(enumerate(chain([media.first], later)), point.part if point else 0, None):
            packets: Iterable[av.Packet[Any] | seeking.Resume] | None = packets_of(source)
            if point and part == point.part and (packets := seeking.seek_to_point(source, point)):
                clock.origin = point.stamp - point.time
            if packets is None:
                yield from _read_through(replace(piece, seek_index={}), clock)
                return
            reader = _Reader(source, clock, piece, part)
            yield from reader.frames(packets)
            if reader.is_done:
                return


def _first_stamp(source: Source) -> float | None:
    """The timestamp of the first shown frame."""
    lead = lead_of(source)
    if source.video:
        source.video.thread_type = "AUTO"
    packets = (packet for packet in packets_of(source) if packet.stream_index == lead.index)
    first = next((frame for packet in chain(packets, [None]) for frame in _decoded(lead, packet)), None)
    return stamp_of(source, first) if first else None


class _Reader:
    def __init__(self, source: Source, clock: Clock, piece: Piece, part: int = 0) -> None:
        self._source, self._clock, self._part, self._seek_index = source, clock, part, piece.seek_index
        self._start, self._end = piece.start, math.inf if piece.end is None else piece.end
        self._pixel_aspect = float((source.video and source.video.sample_aspect_ratio) or 1)
        self._sound_end = -math.inf
        self._resumed_at: float | None = None
        self._stamps: WildStampFilter[Frame] = WildStampFilter()
        if source.video and not source.video.codec_context.is_open:
            source.video.thread_type = "AUTO"

    @property
    def is_done(self) -> bool:
        return self._clock.latest >= self._end

    def frames(self, packets: Iterable[av.Packet[Any] | seeking.Resume]) -> Iterator[Timed]:
        lead, audio = lead_of(self._source), self._source.video and self._source.audio
        for packet in seeking.skip_to(self._start, self._source, self._clock, packets, self._index_keyframe):
            if isinstance(packet, seeking.Resume):
                self._resume(packet.stamp)
            elif packet.stream_index != lead.index:
                yield from self._sound(packet)
            elif not self.is_done:
                yield from self._lead(packet)
            elif not audio or self._sound_end >= self._end or self._is_past_sound(packet):
                return
        yield from self._lead(None)
        yield from self._placed(self._stamps.flush())
        if audio:
            yield from self._sound(None)

    def _index_keyframe(self, stamp: float, position: int) -> None:
        if self._source.is_spliceable and self._source.video:  # such formats can be entered at any byte
            time = stamp - self._clock.origin
            self._seek_index[int(time)] = SeekPoint(time, stamp, self._part, position)

    def _resume(self, stamp: float) -> None:
        for stream in filter(None, (self._source.video, self._source.audio)):
            stream.codec_context.flush_buffers()
        self._clock.resume(self._clock.origin, stamp - _BEFORE_KEYFRAME)
        self._resumed_at, self._sound_end, self._stamps = stamp, -math.inf, WildStampFilter()

    def _is_past_sound(self, packet: av.Packet[Any]) -> bool:
        stamp = stamp_of(self._source, packet)
        return stamp is None or abs(stamp - self._clock.origin - self._end) > _MAX_SOUND_LAG

    def _lead(self, packet: av.Packet[Any] | None) -> Iterator[Timed]:
        for frame in _decoded(lead_of(self._source), packet):
            stamp = stamp_of(self._source, frame)
            if self._resumed_at is not None and stamp is not None and stamp < self._resumed_at:
                continue  # it is predicted from frames that were left out
            self._resumed_at = None
            yield from self._placed(self._stamps.push(frame, stamp))

    def _placed(self, frames: Iterable[tuple[Frame, bool]]) -> Iterator[Timed]:
        source = self._source
        for frame, is_wild in frames:
            if isinstance(frame, av.AudioFrame):
                duration = frame.samples / frame.sample_rate
            else:
                duration = float(frame.duration * (lead_of(source).time_base or 0) or 1 / source.frame_rate)
            time = self._clock.place(None if is_wild else stamp_of(source, frame), duration)
            yield Timed(time, time + duration, frame, self._pixel_aspect)

    def _sound(self, packet: av.Packet[Any] | None) -> Iterator[Timed]:
        stream = self._source.audio
        assert stream
        for frame in _decoded(stream, packet):
            assert isinstance(frame, av.AudioFrame)
            stamp = None if frame.pts is None else float(frame.pts * (stream.time_base or 0))
            time = self._clock.follow(stamp, self._sound_end)
            if time > -math.inf:
                self._sound_end = time + frame.samples / frame.sample_rate
                yield Timed(time, self._sound_end, frame)


def _decoded(stream: av.VideoStream | av.AudioStream, packet: av.Packet[Any] | None) -> Iterable[Frame]:
    with suppress(av.FFmpegError):  # damage costs its own frames, and no others
        return stream.decode(packet)
    return ()
