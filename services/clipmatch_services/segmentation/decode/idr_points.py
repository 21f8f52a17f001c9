"""Reads from a packet's headers how it depends on others: where a new decoder can start, and what it can leave out."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import av


@dataclass(frozen=True)
class _Syntax:
    """How a codec marks the units of a packet."""

    shift: int
    mask: int
    refreshes: frozenset[int]  # IDR pictures: other keyframes may lean on what came before
    parameters: int  # the sequence parameter set
    length_size_at: int  # in the container's record of the codec


_SYNTAXES = {"h264": _Syntax(0, 31, frozenset({5}), 7, 4), "hevc": _Syntax(1, 63, frozenset({19, 20}), 33, 21)}
_EVERY_KEYFRAME = ("vp8", "vp9")
_H264_REFERENCE_BITS = 0x60  # nal_ref_idc


class IdrPoints:
    """The packets from which a new decoder gives exactly what one that read all before them would give."""

    def __init__(self, codec: av.VideoCodecContext) -> None:
        self._name = codec.name
        # How old x264 coded 4:4:4 is told in the first packet alone.
        self._syntax = None if "444" in (codec.pix_fmt or "") else _SYNTAXES.get(codec.name)
        self._length_size = _length_size(codec)
        self._record_is_current = bool(self._length_size)

    def is_idr_point(self, packet: av.Packet[Any]) -> bool:
        """Ask about every packet, in order."""
        if not packet.is_keyframe or packet.is_corrupt:
            return False
        if self._syntax is None:
            return self._name in _EVERY_KEYFRAME
        headers = _unit_headers(bytes(packet), self._length_size)
        kinds = {header >> self._syntax.shift & self._syntax.mask for header in headers}
        has_parameters = self._syntax.parameters in kinds
        if has_parameters or packet.has_sidedata("new_extradata"):
            self._record_is_current = False
        return bool(kinds & self._syntax.refreshes) and (has_parameters or self._record_is_current)


def is_disposable(packet: av.Packet[Any], codec: av.VideoCodecContext) -> bool:
    """Whether it is sure that no other frame is predicted from this one, and that it holds no parameter set."""
    if codec.name != "h264":
        return False
    headers = list(_unit_headers(bytes(packet), _length_size(codec)))
    return bool(headers) and not any(header & _H264_REFERENCE_BITS for header in headers)


def _length_size(codec: av.VideoCodecContext) -> int:
    """The bytes before each unit that give its length. 0 if units are found by their start codes."""
    syntax, record = _SYNTAXES.get(codec.name), codec.extradata or b""
    has_lengths = syntax and record[:1] == b"\1" and len(record) > syntax.length_size_at
    return record[syntax.length_size_at] % 4 + 1 if syntax and has_lengths else 0


def _unit_headers(data: bytes, length_size: int) -> Iterator[int]:
    if not length_size:
        yield from (unit[0] for unit in data.split(b"\0\0\1")[1:] if unit)
        return
    at = 0
    while (start := at + length_size) < len(data):
        yield data[start]
        at = start + int.from_bytes(data[at:start])
