"""Subtitle files: reading one, laying it on a video's clock, and finding those that lie beside a video."""

import logging
import os
import time
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from clipmatch._util import timecodes
from clipmatch._util.formatting import clock
from clipmatch._util.text_files import refusal
from clipmatch.concepts.records import Annotation
from clipmatch.folders import MEDIA_SUFFIXES
from clipmatch.records import Video

SUFFIXES = (".srt", ".vtt", ".ass", ".ssa")

_SETTLED_SECONDS = 3  # a folder's modification time is coarse, so a younger listing may be out of date unseen

_logger = logging.getLogger("clipmatch")


def read_subtitles(text: str) -> list[Annotation]:
    """The format is told by the content. A cue that ends before it starts keeps its words, at its start."""
    from clipmatch.concepts.subtitle_formats import read_cues  # loads pysubs2, which few commands need

    return [Annotation(start, max(start, end), said=said) for start, end, said in read_cues(text)]


def on_clock_of(video: Video, cues: list[Annotation]) -> list[Annotation]:
    """Broadcasters time subtitles by the video's timecode, as from 10:00:00. The clock that fits more cues is used."""
    timecode = timecodes.clock_of(video)
    hours, minutes, seconds, frames, _ = timecodes.fields(timecode.label(0))
    origins = 0, 3600 * hours + 60 * minutes + seconds + frames / timecode.base
    placed = max((_within(video, cues, origin) for origin in origins), key=len)
    if cues and not placed:
        its_clock = f"starts at timecode {video.start_timecode}" if timecode.origin else "has no start timecode"
        raise refusal(
            f"its subtitles begin at {clock(min(cue.start for cue in cues))}, but {video.name} lasts "
            f"{clock(video.duration)} and {its_clock}; shift them to count from its first frame"
        )
    if outside := len(cues) - len(placed):
        _logger.warning(
            "%r: warning: %d of %d subtitles lie outside it, and are left out.", video.name, outside, len(cues)
        )
    return placed


def _within(video: Video, cues: list[Annotation], origin: float) -> list[Annotation]:
    return [
        replace(cue, start=max(cue.start - origin, 0), end=end)
        for cue in cues
        if cue.start - origin < video.duration and (end := (cue.end or cue.start) - origin) >= 0
    ]


def beside(video: Path) -> list[Path]:
    """For film.mp4: film.srt, film.en.vtt, film.mp4.srt and the like."""
    try:
        changed = video.parent.stat().st_mtime
        listing = _in_folder if time.time() - changed > _SETTLED_SECONDS else _in_folder.__wrapped__
        return [video.parent / name for name in listing(video.parent, changed).get(video.stem, [])]
    except OSError:  # a folder may let its files be read and not be listed
        return []


@lru_cache(16)
def _in_folder(folder: Path, _changed: float) -> dict[str, list[str]]:
    return by_video(os.listdir(folder))  # noqa: PTH208 (a Path for each of 100,000 files is slow)


def by_video(names: Collection[str]) -> dict[str, list[str]]:
    """The subtitles among the files of a folder, by the stem of their video.

    Each goes to the longest name that it extends, so that part.2.srt is not part.mp4's if there is a part.2.mp4.
    """
    subtitles = sorted(name for name in names if name.lower().endswith(SUFFIXES))
    split = (name.rpartition(".") for name in (names if subtitles else ()))
    stems = {stem for stem, _, suffix in split if f".{suffix.lower()}" in MEDIA_SUFFIXES}
    found: dict[str, list[str]] = {}
    for name in subtitles:
        stem = name
        while stem and stem not in stems:
            stem = stem.rpartition(".")[0]
        found.setdefault(stem, []).append(name)
    return found
