"""Keeps account of what could not be decoded, and tells whether a file stops early."""

from __future__ import annotations

import math
from collections import deque
from typing import Any

import av

from clipmatch_services.segmentation.decode.source import Source

_MOST_STRETCHES = 1000  # beyond that the last one grows, so that the list stays small
_LENGTH_IN_HEADER = ("matroska", "flv", "asf", "mxf", "flac", "rm")  # elsewhere it is measured or guessed
_SKIPS_DAMAGE_SILENTLY = ("matroska", "flv")
_LONGEST_WRAPPING = 512  # bytes between two packets
_SLACK_SECONDS = 0.5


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
        if self.stretches and (start <= self.stretches[-1][1] or len(self.stretches) == _MOST_STRETCHES):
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

    def add(self, packet: av.Packet[Any]) -> None:
        self._last_packets[packet.stream_index] = packet
        if self._skips_silently and packet.pos:
            if packet.pos > self._next_byte + _LONGEST_WRAPPING:
                self._resumptions.append(_end(packet))
            # Packets that share a block share its position, and a block may hold a transparent picture's mask too.
            start = max(packet.pos, self._next_byte) if math.isfinite(self._next_byte) else packet.pos
            self._next_byte = math.inf if packet.has_sidedata("matroska_block_additional") else start + packet.size

    def skipped_bytes_near(self, stamp: float | None) -> bool:
        """Tells frames that were lost from a pause in a video with a variable frame rate."""
        return stamp is not None and any(abs(stamp - time) < 1 for time in self._resumptions)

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
