"""Puts a programme's packets on one timeline, and packs them as NUT in legs that each start with a keyframe."""

from __future__ import annotations

import io
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import av

from clipmatch.errors import InvalidInputError
from clipmatch.monitoring.reader.demux import Programme
from clipmatch.monitoring.reader.messages import Arrival, LegBegins, LegEnds, Message, Notice, Piece

# With sync points or an index, the muxer and the demuxer would both grow for as long as the stream lasts.
_NUT = {
    "syncpoints": "none",
    "write_index": "0",
    "strict": "experimental",
    "flush_packets": "1",
    "max_interleave_delta": "200000",
}
_UNKNOWN_SIDE = 16  # NUT needs a size, which is unknown until a keyframe is decoded; the server learns the true one
_PIECE_SECONDS = 0.19  # of the stream in one message: fewer messages cost less, and add to the delay
_PIECE_BYTES = 1 << 20
_FRAME_SECONDS = 0.04  # the step across a splice
_MAX_STEP_BACK = 0.5
_MAX_DROPOUT = 300.0  # a longer leap of the timestamps is a new clock
_MAX_SOUND_LEAD = 10.0
_MAX_KEYFRAME_WAIT = 30.0
_MAX_REFUSED = {"video": 1, "audio": 25}  # packets in a row before it is said; a splice always costs a little sound


class Remuxer:
    """It outlives each opening of the source, so media time goes on across them."""

    def __init__(self, send: Callable[[Message], None], earlier: tuple[Arrival, ...]) -> None:
        self.wants_new_leg = threading.Event()
        self.last = earlier[-1] if earlier else None
        self._send = send
        self._leg: _Leg | None = None
        self._unsent: list[Arrival] = []
        self._is_reopened = True
        self._keyless_since: float | None = None
        self._idle_since = time.monotonic()

    def add_picture(
        self, programme: Programme, packet: av.Packet[Any], stamp: float, at: float, may_pause: bool
    ) -> None:
        """It arrived `at` this time. With `may_pause`, a long step of the timestamps is a still, not a new clock."""
        if self.wants_new_leg.is_set():
            self.wants_new_leg.clear()
            self._end_leg()
        if self.last or packet.is_keyframe:
            self.last = self._arrival(stamp, at, packet.size, may_pause)
            if not self._leg and packet.is_keyframe:
                self._flush()
                self._leg, self._keyless_since = _Leg(programme, self._send), None
                self._send(LegBegins(self.last.time))
            self._unsent.append(self.last)
        if self._leg and self.last:
            self._leg.mux(packet, self.last.time - stamp)
        else:
            self._wait_for_keyframe(stamp)
        if not self._leg or self._leg.size >= _PIECE_BYTES or self._is_due():
            self._flush()
        self._idle_since = time.monotonic()

    def add_sound(self, packet: av.Packet[Any], stamp: float) -> None:
        """Sound from before the first picture, or from the other side of a splice, is left out."""
        if self._leg and self.last:
            shift = self.last.time - self.last.stamp
            if stamp + shift >= 0 and abs(stamp - self.last.stamp) < _MAX_SOUND_LEAD:
                self._leg.mux(packet, shift)

    def close_source(self) -> None:
        self._end_leg()
        self._is_reopened = True

    def _arrival(self, stamp: float, at: float, size: int, may_pause: bool) -> Arrival:
        waited = time.monotonic() - self._idle_since
        if not self.last:
            self._is_reopened = False
            return Arrival(0.0, at, waited, False, stamp, size)
        step = stamp - self.last.stamp
        follows = step > -_MAX_STEP_BACK and (may_pause or step < _MAX_DROPOUT)
        is_splice, self._is_reopened = self._is_reopened or not follows, False
        media_time = self.last.time + (step if follows else _FRAME_SECONDS)
        return Arrival(media_time, at, waited, is_splice, stamp, size)

    def _wait_for_keyframe(self, stamp: float) -> None:
        if self._keyless_since is None or stamp < self._keyless_since:
            self._keyless_since = stamp
        elif stamp - self._keyless_since > _MAX_KEYFRAME_WAIT:
            self._keyless_since = stamp
            self._send(Notice(f"No keyframe has come for {_MAX_KEYFRAME_WAIT:g} s, so nothing is being watched."))

    def _is_due(self) -> bool:
        first, last = self._unsent[0], self._unsent[-1]
        return last.time - first.time + max(last.waited, _FRAME_SECONDS) >= _PIECE_SECONDS

    def _flush(self) -> None:
        data, arrivals, self._unsent = self._leg.take() if self._leg else b"", tuple(self._unsent), []
        self._send(Piece(data[:_PIECE_BYTES], arrivals))
        for start in range(_PIECE_BYTES, len(data), _PIECE_BYTES):
            self._send(Piece(data[start : start + _PIECE_BYTES], ()))

    def _end_leg(self) -> None:
        if self._leg:
            self._leg.close()
            self._flush()
            self._leg = None
            self._send(LegEnds())


class _Leg:
    """One NUT stream. If NUT cannot hold the sound, it has the picture alone."""

    def __init__(self, programme: Programme, send: Callable[[Message], None]) -> None:
        self._send = send
        self._refused: Counter[str] = Counter()
        leader, sound = programme.leader, programme.sound
        if sound and self._start(leader, sound):
            return
        if not self._start(leader):
            kind = "picture" if leader.type == "video" else "sound"
            raise InvalidInputError(f"Its {kind} is {_codec(leader)}, which cannot be watched.", "UNSUPPORTED_CODEC")
        if sound:
            send(Notice(f"Its sound is {_codec(sound)}, which cannot be passed on. Only the picture is watched."))

    @property
    def size(self) -> int:
        return self._buffer.tell()

    def mux(self, packet: av.Packet[Any], shift: float) -> None:
        if not (copy := self._copies.get(packet.stream_index)):
            return
        ticks = round(shift / packet.time_base)
        packet.pts = (packet.dts or 0 if packet.pts is None else packet.pts) + ticks
        packet.dts = None if packet.dts is None else packet.dts + ticks
        packet.stream = copy
        try:
            self._output.mux(packet)
            self._refused[copy.type] = 0
        except av.FFmpegError:
            self._refused[copy.type] += 1
            if self._refused[copy.type] == _MAX_REFUSED[copy.type]:
                self._send(Notice(f"Some {copy.type} packets are damaged or out of order, and are left out."))

    def take(self) -> bytes:
        data = self._buffer.getvalue()
        self._buffer.seek(0)
        self._buffer.truncate()
        return data

    def close(self) -> None:
        with suppress(av.FFmpegError):  # what the server does not get is reported as a gap
            self._output.close()

    def _start(self, *streams: av.VideoStream | av.AudioStream) -> bool:
        self._buffer = io.BytesIO()
        unseekable: Any = SimpleNamespace(write=self._buffer.write)
        self._output = av.open(unseekable, "w", "nut", container_options=_NUT)
        try:
            self._copies: dict[int, av.stream.Stream] = {
                each.index: self._output.add_stream_from_template(each, opaque=True, **_size(each)) for each in streams
            }
            self._output.start_encoding()
        except (av.FFmpegError, ValueError):
            return False
        return True


def _size(stream: av.stream.Stream) -> dict[str, int]:
    if not isinstance(stream, av.VideoStream):
        return {}
    return {"width": stream.width or _UNKNOWN_SIDE, "height": stream.height or _UNKNOWN_SIDE}


def _codec(stream: av.stream.Stream) -> str:
    return stream.codec_context.codec.long_name
