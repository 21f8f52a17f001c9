"""SRT and WebVTT files: reading one, and finding those that lie beside a video."""

import os
import re
import time
from functools import lru_cache
from pathlib import Path

from clipmatch._util.text_files import at, refusal
from clipmatch.concepts.records import Annotation
from clipmatch.concepts.times import seconds
from clipmatch.folders import MEDIA_SUFFIXES

SUFFIXES = (".srt", ".vtt")

_TIMING = re.compile(r"(\d[\d:.,]*)\s*(?:-+\s*>|[\u2013\u2014]+>|\u2192)\s*(\S*)")
_NOT_A_CUE = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)(\s|$)")
_SETTLED_SECONDS = 3  # a folder's modification time is coarse, so a younger listing may be out of date unseen


def read_subtitles(text: str) -> list[Annotation]:
    """A cue is a line of times and the text below it. Numbers, identifiers, comments and styles are left out."""
    lines = [line.strip() for line in text.split("\n")]
    is_webvtt = text.lstrip().startswith("WEBVTT")
    starts = [number for number, line in enumerate(lines) if _is_timing(line)]
    if not starts and text.strip() and not is_webvtt:
        raise refusal("it has no line of times, such as 00:00:01,000 --> 00:00:04,000")
    cues = []
    for first, stop in zip(starts, [*starts[1:], len(lines)], strict=False):
        with at(f"line {first + 1}"):
            start, end = _times(lines[first])
        cues.append(Annotation(start, end, said=_spoken(lines[first + 1 : stop], is_webvtt, stop == len(lines))))
    return cues


def _is_timing(line: str) -> bool:
    return bool(re.match(r"-?\d+:", line) and re.search("[-\u2013\u2014] ?>|\u2192", line))


def _times(line: str) -> tuple[float, float]:
    if not (found := _TIMING.match(line)):
        raise refusal("write its times as 00:00:01,000 --> 00:00:04,000")
    start, end = (seconds(re.sub(r"(:\d+:\d+):(\d{3})$", r"\1.\2", each)) for each in found.groups())
    if end < start:
        raise refusal("it ends before it starts")
    return start, end


def _spoken(lines: list[str], is_webvtt: bool, is_last: bool) -> str:
    blocks = [block.split("\n") for block in re.split("\n\n+", "\n".join(lines).strip())]
    if not is_last:
        # What names the next cue: a number, or in WebVTT any line that stands alone above its times.
        is_identifier = is_webvtt and len(blocks[-1]) == 1 and len(lines) > 1 and lines[-1] and not lines[-2]
        if is_identifier or (blocks[-1][-1].isdigit() and (lines[-1] or not is_webvtt)):
            blocks[-1].pop()
    return "\n".join(
        line for block in blocks if block and not (is_webvtt and _NOT_A_CUE.match(block[0])) for line in block
    )


def beside(video: Path) -> list[Path]:
    """For film.mp4: film.srt, film.en.vtt, film.mp4.srt and the like."""
    try:
        changed = video.parent.stat().st_mtime
        listing = _by_video if time.time() - changed > _SETTLED_SECONDS else _by_video.__wrapped__
        return listing(video.parent, changed).get(video.stem, [])
    except OSError:  # a folder may let its files be read and not be listed
        return []


@lru_cache(16)
def _by_video(folder: Path, _changed: float) -> dict[str, list[Path]]:
    """Each goes to the longest name that it extends, so that part.2.srt is not part.mp4's if there is a part.2.mp4."""
    names = sorted(os.listdir(folder))  # noqa: PTH208 (a Path for each of 100,000 files is slow)
    subtitles = [name for name in names if name.lower().endswith(SUFFIXES)]
    split = (name.rpartition(".") for name in (names if subtitles else ()))
    stems = {stem for stem, _, suffix in split if f".{suffix.lower()}" in MEDIA_SUFFIXES}
    found: dict[str, list[Path]] = {}
    for name in subtitles:
        stem = name
        while stem and stem not in stems:
            stem = stem.rpartition(".")[0]
        found.setdefault(stem, []).append(folder / name)
    return found
