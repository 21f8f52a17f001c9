"""Chooses the better of two copies of the same footage.

The copies are ranked by their own facts, so that within a group there is always one that loses to no other.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from clipmatch._util.likeness import area
from clipmatch.records import Differences, Video

_MAX_RESOLUTION_ERROR = 1.05  # of a picture that was measured between its borders
# Rates are compared in doublings of this. Of 24, 25 and 30, any may be a conversion that only repeats frames.
_USUAL_RATE = 27
# Roughly how many bytes of H.264 it takes to match one of another codec's.
_EFFICIENCIES = {"mpeg1video": 0.4, "mpeg2video": 0.4, "mpeg4": 0.5, "vp8": 0.8, "vp9": 1.4, "hevc": 1.5, "av1": 1.8}

_SOUNDNESS: dict[str, Callable[[Video], float]] = {
    "the other file is missing": lambda video: not video.file_missing,
    "the other is damaged": lambda video: not is_damaged(video),
}
_QUALITIES: dict[str, Callable[[Video], float]] = {
    "higher resolution": lambda video: video.width * video.height,
    "HDR": lambda video: bool(video.hdr),
    "greater bit depth": lambda video: video.bit_depth or 8,
    "more channels of sound": lambda video: video.sound_channels or video.has_sound,
    "higher frame rate": lambda video: round(math.log2((video.frame_rate or _USUAL_RATE) / _USUAL_RATE)),
    "less compressed": lambda video: video.size_bytes * _EFFICIENCIES.get(video.codec, 1),
}


class Choice(NamedTuple):
    name: str | None = None
    reason: str = ""


def is_damaged(video: Video) -> bool:
    return bool(video.damaged) or video.partial or any(omission.kind == "data" for omission in video.left_out)


def better_copy(query: Video, video: Video, differences: Differences) -> Choice:
    if query.file_missing and video.file_missing:
        return Choice()
    by_name = Choice(min(query.name, video.name), "they are equally good, and its name comes first")
    by_borders = _by_borders(query, video, differences) if differences.letterboxed else None
    return _by(_SOUNDNESS, query, video) or by_borders or _by(_QUALITIES, query, video) or by_name


def _by(criteria: dict[str, Callable[[Video], float]], query: Video, video: Video) -> Choice | None:
    reasons = (reason for reason, measure in criteria.items() if measure(query) != measure(video))
    return next((Choice(max(query, video, key=criteria[reason]).name, reason) for reason in reasons), None)


def _by_borders(query: Video, video: Video, differences: Differences) -> Choice:
    """Borders add pixels, but no picture."""
    shares = {query.name: area(differences.query_region), video.name: area(differences.region)}
    pixels = {each.name: each.width * each.height * shares[each.name] for each in (query, video)}
    if max(pixels.values()) > _MAX_RESOLUTION_ERROR * min(pixels.values()):
        return Choice(max(pixels, key=pixels.__getitem__), "higher resolution")
    return Choice(max(shares, key=shares.__getitem__), "smaller borders")
