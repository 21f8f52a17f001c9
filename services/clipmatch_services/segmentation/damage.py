"""Keeps account of what could not be decoded, and tells whether a file stops early."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import av

from clipmatch_services.segmentation.source import Source

_MOST_STRETCHES = 1000  # beyond that the last one grows, so that the list stays small
_LENGTH_IN_HEADER = ("matroska", "flv", "asf", "mxf", "flac", "rm")  # elsewhere it is measured or guessed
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


def is_cut_short(source: Source, last_packets: Iterable[av.Packet[Any]]) -> bool:
    """Whether the file claims more than it held, given the last packet of each of its streams."""
    stream = source.video or source.audio
    assert stream
    if source.format == "mov":  # its index says where each frame lies, which is surer than its length
        entries = stream.index_entries
        return len(entries) > 0 and entries[-1].pos + entries[-1].size > (source.container.size or 0)
    if source.format == "avi":
        claimed = float(stream.frames * (stream.time_base or 0)) if source.video else 0.0
    else:
        claimed = source.claimed_duration if source.format in _LENGTH_IN_HEADER else 0.0
    ends = (((packet.pts or packet.dts or 0) + (packet.duration or 0)) * packet.time_base for packet in last_packets)
    return claimed - float(max(ends, default=0)) > _SLACK_SECONDS + 2 / source.frame_rate
