"""The footage of results, as clips."""

import re
from collections.abc import Iterator
from itertools import accumulate
from pathlib import PurePath
from typing import Any

from clipmatch._util.formatting import clock
from clipmatch.library import Library
from clipmatch.records import Video

_MIN_PART = 0.001  # seconds
_MAX_STEM_BYTES = 80
_UNSAFE = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|]|^[-.]')


def recordings_of(library: Library, result: Any) -> list[tuple[Video, float]]:
    """The videos that hold a result, each with the time on the result's clock at which it begins.

    There are several only for an airing that goes on in the next recording.
    """
    videos = [result.video_info, *map(library.get, getattr(result, "files", ())[1:])]
    return list(zip(videos, accumulate((video.duration for video in videos), initial=0.0), strict=False))


def ranges_of(library: Library, result: Any) -> Iterator[tuple[Video, float, float]]:
    """The video, start and end of each part of a result."""
    for video, offset in recordings_of(library, result):
        start, end = max(result.start - offset, 0), min(result.end - offset, video.duration)
        if end - start > _MIN_PART:
            yield video, start, end


def clip_name(video: str, start: float, end: float, query: str = "") -> str:
    """Such as spot_in_monday_0h00m04.000s-0h00m10.000s.mp4."""
    times = "-".join("{}h{}m{}s".format(*clock(time).split(":")) for time in (start, end))
    return f"{'_in_'.join(safe_stem(name) for name in (query, video) if name)}_{times}.mp4"


def safe_stem(name: str) -> str:
    """A name without its folder and suffix, in a form that any file system takes."""
    stem = _UNSAFE.sub("_", PurePath(name).stem)
    return stem.encode(errors="replace")[:_MAX_STEM_BYTES].decode(errors="ignore") or "_"
