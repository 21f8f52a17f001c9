"""Keeps account of what could not be decoded, and of the bytes that gave no packets."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator
from typing import Any

import av

from clipmatch._util.formatting import clock
from clipmatch._util.timestamps import MAX_DROPOUT_SECONDS
from clipmatch.media.source import Source
from clipmatch.records import Omission

_MAX_STRETCHES = 1000  # beyond that the last one grows, so that the list stays small
_LENGTH_IN_HEADER = ("matroska", "flv", "asf", "mxf", "flac", "rm")  # elsewhere it is measured or guessed
_SKIPS_DAMAGE_SILENTLY = ("matroska", "flv")
_MAX_WRAPPING = 512  # bytes between two packets
_SLACK_SECONDS = 0.5
_MAX_TRAILER_BYTES, _MAX_INDEX_BYTES_A_PACKET = 32 * 1024, 64  # the tags and the index that may follow the last packet
_MAX_PADDING_BYTES = 2**20
_MAX_UNEVEN_END_SECONDS = 1.0  # streams seldom end together
_MAX_KEYFRAME_WAIT_SECONDS = 10.0  # a recording may begin between two keyframes
_MAX_SPLICE_PACKETS = 500  # between the two frames of a splice; more is a broadcast that went on without a picture


class Damage:
    def __init__(self) -> None:
        self.stretches: list[tuple[float, float]] = []
        self._since: float | None = None

    def open(self, time: float) -> None:
        if self._since is None:
            self._since = time

    def close(self, time: float) -> None:
        if self._since is None or time <= self._since:
            return
        start, self._since = self._since, None
        if self.stretches and (start <= self.stretches[-1][1] or len(self.stretches) == _MAX_STRETCHES):
            start = self.stretches.pop()[0]
        self.stretches.append((start, time))


class PacketTrail:
    """What the packets that were read say about those that were not."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._skips_silently = source.format in _SKIPS_DAMAGE_SILENTLY
        self._last_packets: dict[int, av.Packet[Any]] = {}
        self._next_byte = math.inf
        self._resumptions: deque[float] = deque(maxlen=64)  # packets are read ahead of the frames
        self._packets = self._bytes_read = 0
        self._video_index = source.video.index if source.video else -1
        self._video_tick = float(source.video.time_base or 0) if source.video else 0.0
        self._at_last_frame = 0  # the count of packets
        self._blind_seconds = 0.0
        # In the stream's own seconds: from the first to the last of the picture's packets, and of its decoded frames.
        self._packet_span: tuple[float, float] | None = None
        self._frame_span: tuple[float, float] | None = None

    def note_frame(self, start: float, end: float) -> None:
        self._frame_span = self._frame_span[0] if self._frame_span else start, end

    def add(self, packet: av.Packet[Any]) -> None:
        self._packets += 1
        unread = (packet.pos or 0) - self._bytes_read  # a skim leaves the sound unread
        self._bytes_read += packet.size + unread if unread > 0 else packet.size
        if packet.stream_index == self._video_index:
            if self._packets - self._at_last_frame > _MAX_SPLICE_PACKETS or unread > _MAX_PADDING_BYTES:
                self._note_absence(packet)
            self._at_last_frame = self._packets
            if packet.pts is not None and not packet.is_discard:
                end = (packet.pts + (packet.duration or 0)) * self._video_tick
                self._packet_span = self._packet_span[0] if self._packet_span else end, end
        self._last_packets[packet.stream_index] = packet
        if self._skips_silently and packet.pos:
            if packet.pos > self._next_byte + _MAX_WRAPPING:
                self._resumptions.append(_end(packet))
            # Packets that share a block share its position, and a block may hold a transparent picture's mask too.
            start = max(packet.pos, self._next_byte) if math.isfinite(self._next_byte) else packet.pos
            self._next_byte = math.inf if packet.has_sidedata("matroska_block_additional") else start + packet.size

    def skipped_bytes_near(self, stamp: float | None) -> bool:
        """Tells frames that were lost from a pause in a video with a variable frame rate."""
        return stamp is not None and any(abs(stamp - time) < 1 for time in self._resumptions)

    def left_out(self, end: float) -> Iterator[Omission]:
        """Compares what was read with what the file holds. Ask after the last packet, which ended at `end`."""
        source = self._source
        if unread := self._unread_bytes():
            yield Omission("data", f"{unread:,} bytes after {clock(end)} could not be read")
        if self._blind_seconds:
            seconds = f"{self._blind_seconds:.0f} s"
            yield Omission("data", f"{seconds} without a picture were left out, so the times after them are early")
        if self._packet_span:
            yield from self._undecoded_picture(*self._packet_span, end)
            sound = self._last_packets.get(source.audio.index) if source.audio else None
            if sound and (more := _end(sound) - self._packet_span[1]) > _MAX_UNEVEN_END_SECONDS:
                yield Omission("sound", f"its picture ends at {clock(end)}, and {more:.0f} s of sound follow unread")

    def _undecoded_picture(self, first: float, last: float, end: float) -> Iterator[Omission]:
        """Damage is measured between frames, so it cannot show what lies before the first frame or after the last."""
        if self._frame_span and (seconds := self._frame_span[0] - first) > _MAX_KEYFRAME_WAIT_SECONDS:
            yield Omission("picture", f"{seconds:.1f} s of picture before the first frame could not be decoded")
        if (seconds := last - (self._frame_span[1] if self._frame_span else first)) > _MAX_UNEVEN_END_SECONDS:
            yield Omission("picture", f"{seconds:.1f} s of picture after {clock(end)} could not be decoded")

    def _note_absence(self, packet: av.Packet[Any]) -> None:
        """The clock takes a long leap for a splice, and closes it up. It is none if other streams went on meanwhile."""
        last = self._last_packets.get(self._video_index)
        if last and self._source.is_spliceable and (leap := _end(packet) - _end(last)) > MAX_DROPOUT_SECONDS:
            self._blind_seconds += leap

    def _unread_bytes(self) -> int:
        source = self._source
        stream = source.video or source.audio
        assert stream
        is_trimmed = source.format == "mov" and len(stream.index_entries) < stream.frames  # an edit list hides the rest
        if is_trimmed or source.format == "wtv":  # there, positions count within a file system of its own
            return 0
        unread = (source.container.size or 0) - self._bytes_read
        attached = sum(len(each.data) for each in source.container.streams.attachments)
        trailer = _MAX_TRAILER_BYTES + _MAX_INDEX_BYTES_A_PACKET * self._packets + attached
        # A demuxer also reads padding and the streams that it cannot name, which is little beside the rest.
        return unread if unread > trailer + min(self._bytes_read // 100, _MAX_PADDING_BYTES) else 0

    def is_cut_short(self) -> bool:
        """Whether the file claims more than it held. Ask after the last packet."""
        source = self._source
        stream = source.video or source.audio
        assert stream
        if source.format == "mov":  # its index says where each frame lies, which is surer than its length
            entries = stream.index_entries
            return len(entries) > 0 and entries[-1].pos + entries[-1].size > (source.container.size or 0)
        if source.format == "avi":
            claimed = float(stream.frames * (stream.time_base or 0)) if source.video else 0.0
        else:
            claimed = source.claimed_duration if source.format in _LENGTH_IN_HEADER else 0.0
        held = max(map(_end, self._last_packets.values()), default=0)
        return claimed - held > _SLACK_SECONDS + 2 / source.frame_rate


def _end(packet: av.Packet[Any]) -> float:
    return float(((packet.pts or packet.dts or 0) + (packet.duration or 0)) * packet.time_base)
