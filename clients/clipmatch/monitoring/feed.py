"""Opens a stream, and repacks it for the server without decoding it."""

from __future__ import annotations

import atexit
import io
import math
import os
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any, cast

import av

from clipmatch.errors import InvalidInputError

QUIET_SECONDS = 5.0  # a network that is silent for this long has dropped the stream
_OPEN_SECONDS = 15.0
_HLS_QUIET_SECONDS = 30.0  # its segments come many seconds apart
_GROWTH_SECONDS = 10.0  # a file that has not grown for this long is finished
_SHORTEST_GAP = 0.5
_LONGEST_DROPOUT = 300.0  # a longer leap of the timestamps is a new clock
_DRIFT = 1e-4  # the most by which a sender's clock runs slow
_REMEMBERED_PACKETS = 10_000
_INPUT = {"analyzeduration": "2000000", "overrun_nonfatal": "1", "buffer_size": str(4 << 20)}
# With sync points or an index, the muxer and the demuxer would both grow for as long as the stream lasts.
_OUTPUT = {
    "syncpoints": "none",
    "write_index": "0",
    "strict": "experimental",
    "flush_packets": "1",
    "max_interleave_delta": "200000",
}
_PIECE_SECONDS = 0.19  # of the stream in one message: fewer messages cost less, and add to the delay
_PIECE_BYTES = 1 << 20


class GrowingFile(io.FileIO):
    @property
    def is_growing(self) -> bool:
        return abs(time.time() - os.fstat(self.fileno()).st_mtime) < _GROWTH_SECONDS

    def read(self, size: int | None = -1, /) -> bytes:
        while not (data := super().read(size)) and self.is_growing:
            time.sleep(0.1)
        return data


class Feed:
    """One connection to a source. Its times count from its first keyframe."""

    def __init__(self, source: str, seen: dict[tuple[int | None, int], None]) -> None:
        """`seen` has the packets of earlier connections, which a playlist offers again."""
        self.is_file, self.is_network = Path(source).is_file(), "://" in source
        self.gaps: deque[tuple[float, float]] = deque()
        self.epoch = math.inf  # the wall-clock time of time 0, by the packet that was delayed least
        self.has_begun = False
        self.trouble = "it ended"
        self._seen, self._stopped, self._cleanup = seen, threading.Event(), ExitStack()
        self._reading = threading.Lock()
        self._shift = self._latest = self._arrival = 0.0
        try:
            self._input = self._cleanup.enter_context(self._open(source))
        except (av.FFmpegError, OSError) as error:
            self._cleanup.close()
            cause = "nothing arrives" if isinstance(error, av.ExitError) else error.strerror
            raise InvalidInputError(f"Cannot open the stream: {cause}.", "UNREADABLE") from None
        if not self._input.streams.video:
            self._cleanup.close()
            raise InvalidInputError("The stream has no picture.", "NOT_MEDIA")
        self.is_finished = not self._is_growing if self.is_file else self.is_network and bool(self._input.duration)

    def _open(self, source: str) -> av.container.InputContainer:
        if self.is_file:
            file = self._cleanup.enter_context(GrowingFile(source))
            self._is_growing = file.is_growing
            options = {"skip_estimate_duration_from_pts": "1"}  # which would wait at the end for more
            return av.open(file, "r", container_options=options, metadata_errors="replace")
        timeout = (_OPEN_SECONDS, _HLS_QUIET_SECONDS if ".m3u8" in source else QUIET_SECONDS)
        return av.open(
            "pipe:0" if source == "-" else source,
            "r",
            container_options=_INPUT,
            timeout=timeout if self.is_network else None,
            metadata_errors="replace",
        )

    def close(self, patience: float = 0) -> None:
        """Frees the source, such as its UDP port. A thread that is still reading does so at its next packet."""
        self._stopped.set()
        if self._reading.acquire(timeout=patience):
            self._cleanup.close()
            self._reading.release()

    def pieces(self) -> Iterator[bytes]:
        """The picture and one sound track in the NUT container, until the source ends or drops."""
        # A thread that FFmpeg wakes while Python shuts down crashes the process, so the exit waits for its time-out.
        wait = partial(self.close, patience=QUIET_SECONDS + 1 if self.is_network else 0)
        atexit.register(wait)
        try:
            with self._reading:
                if not self._stopped.is_set():
                    yield from self._repacked()
        finally:
            atexit.unregister(wait)

    def _repacked(self) -> Iterator[bytes]:
        buffer, sent = io.BytesIO(), 0.0
        with self._cleanup, av.open(_Sink(buffer), "w", "nut", container_options=_OUTPUT) as output:
            video = max(self._input.streams.video, key=lambda stream: (stream.codec_context and stream.width) or 0)
            sounds = [each for each in self._input.streams.audio if each.codec_context and each.sample_rate][:1]
            try:
                copies = {each.index: output.add_stream_from_template(each, opaque=True) for each in (video, *sounds)}
                output.start_encoding()
            except (av.FFmpegError, ValueError) as error:
                raise InvalidInputError(f"The stream cannot be passed on: {error}.", "UNSUPPORTED_CODEC") from None
            for packet in self._packets(video, sounds):
                packet.stream = copies[packet.stream_index]
                with suppress(av.FFmpegError):  # a damaged packet, or one out of order
                    output.mux(packet)
                if self._latest - sent >= _PIECE_SECONDS or buffer.tell() >= _PIECE_BYTES:
                    sent = self._latest
                    yield from _drained(buffer)
        yield from _drained(buffer)

    def _packets(self, video: av.VideoStream, sounds: list[av.AudioStream]) -> Iterator[av.Packet[Any]]:
        is_playlist = self._input.format.name in ("hls", "dash")
        try:
            for packet in self._input.demux(video, *sounds):
                if self._stopped.is_set():
                    return
                if not packet.size or (stamp := packet.pts if packet.dts is None else packet.dts) is None:
                    continue
                seconds = float(stamp * packet.time_base)
                if packet.stream_index == video.index:
                    if (is_playlist and self._is_replayed(packet)) or not (self.has_begun or packet.is_keyframe):
                        continue
                    self._advance(seconds)
                elif not (
                    self.has_begun and seconds + self._shift >= 0 and abs(seconds + self._shift - self._latest) < 10
                ):
                    continue  # from before the first picture, or from the other side of a leap
                ticks = round(self._shift / packet.time_base)
                packet.pts = (stamp if packet.pts is None else packet.pts) + ticks
                packet.dts = None if packet.dts is None else packet.dts + ticks
                yield packet
        except av.FFmpegError as error:
            self.trouble = "nothing arrives" if isinstance(error, av.ExitError) else str(error.strerror)
            if self.is_finished and self.is_network:
                raise InvalidInputError(f"The stream broke off: {self.trouble}.", "UNREADABLE") from None
        except IndexError:  # PyAV's, for a stream that appeared after the source was opened
            self.trouble = "its streams changed"

    def _is_replayed(self, packet: av.Packet[Any]) -> bool:
        key = packet.dts, packet.size
        if key in self._seen and not self.has_begun:
            return True
        self._seen[key] = None
        if len(self._seen) > _REMEMBERED_PACKETS:
            del self._seen[next(iter(self._seen))]
        return False

    def _advance(self, stamp: float) -> None:
        """Keeps time going forward, and notes where pictures are missing."""
        now, step = time.time(), stamp + self._shift - self._latest
        may_leap = self._input.format.flags & cast(int, av.format.Flags.ts_discont.value)
        if not self.has_begun:
            self._shift, step = -stamp, 0.0
        elif may_leap and not -_SHORTEST_GAP < step < _LONGEST_DROPOUT:
            step = max(now - self._arrival, 0.04)
            self._shift = self._latest + step - stamp
        if may_leap and step > _SHORTEST_GAP:
            self.gaps.append((self._latest, self._latest + step))
        self._latest, self._arrival = self._latest + step, now
        self.epoch = min(self.epoch + _DRIFT * max(step, 0), now - self._latest)
        self.has_begun = True


class _Sink:
    """A file that cannot seek."""

    def __init__(self, buffer: io.BytesIO) -> None:
        self.write = buffer.write


def _drained(buffer: io.BytesIO) -> Iterator[bytes]:
    data = buffer.getvalue()
    buffer.seek(0)
    buffer.truncate()
    return (data[first : first + _PIECE_BYTES] for first in range(0, len(data), _PIECE_BYTES))
