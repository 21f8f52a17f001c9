"""Passes over the beginning of a file without decoding it, where packets alone tell the frames' times and number."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import av

from clipmatch.media.source import Source
from clipmatch_services.segmentation.decode.idr_points import IdrPoints
from clipmatch_services.segmentation.decode.parallel import Read

# In these, each packet of a stream that is not interlaced is one stamped frame.
_FORMATS, _CODECS = ("mov", "matroska"), ("h264", "hevc")
_PROGRESSIVE = 1  # FFmpeg's field order; 0 is unknown, and the rest are interlaced
_MAX_HELD_BYTES, _MAX_HELD_PACKETS = 256 * 2**20, 20_000  # while looking for the next fresh start


class Passed(NamedTuple):
    """The frames that were passed over, and the stamps of the first and last, in seconds."""

    frames: int = 0
    first: float = 0.0
    last: float = 0.0


def seek(source: Source, reads: Iterator[Read], seconds: float) -> tuple[Passed, Iterator[Read]]:
    """Leaves the reads from the last fresh start in the first `seconds`, or from the last before anything odd."""
    video, passed = source.video, Passed()
    if not (video and seconds > 0 and source.format in _FORMATS and video.codec_context.name in _CODECS):
        return passed, reads
    if video.codec_context.field_order > _PROGRESSIVE:
        return passed, reads
    starts, tick = IdrPoints(video.codec_context), float(video.time_base or 0)
    held: list[Read] = []
    stamps: list[float] = []  # of the frames that are held
    size, began_fresh = 0, False
    for read in reads:
        held.append(read)
        if (
            not isinstance(read, av.Packet)
            or read.is_corrupt
            or size > _MAX_HELD_BYTES
            or len(held) > _MAX_HELD_PACKETS
        ):
            break
        size += read.size
        if read.stream_index != video.index:
            continue
        is_idr_point = starts.is_idr_point(read)
        began_fresh |= is_idr_point
        if read.pts is None or not began_fresh:
            break
        stamp = read.pts * tick
        if is_idr_point and stamps:
            further = Passed(passed.frames + len(stamps), passed.first if passed.frames else min(stamps), max(stamps))
            is_in_order = further.last < stamp and (not passed.frames or passed.last < min(stamps))
            if not is_in_order or stamp - further.first > seconds:
                break
            passed, held, stamps, size = further, [read], [], 0
        if not read.is_discard:  # an edit list hides it
            stamps.append(stamp)
    return passed, chain(held, reads)
