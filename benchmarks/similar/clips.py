"""The paper's table of similar clips. Needs ffmpeg.

Each film has one subject. It is cut into clips of five shots; every third clip is a query, and the others are shuffled
into one programme. So a query shares no footage with the library, and the right answers are other shots of its subject.
"""

import math
import random
import subprocess
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np

import clipmatch
from benchmarks.similar.common import heading, library_of, row

SUBJECTS = ("bunny", "campus", "car", "concert", "festival", "rainforest", "steel-battle", "surf", "volcano")
_SHOTS, _FRAME_RATE = 5, 25
_ALL = 1000
_THRESHOLD, _GAP = 0.5, 2  # the paper's T and D


class Clip(NamedTuple):
    subject: str
    file: Path
    duration: float


Span = tuple[float, float]


def similar_clips(footage: Path, work: Path) -> None:
    folder = work / "programme"
    folder.mkdir(exist_ok=True)
    with clipmatch.open(work / "clips") as library:
        clips = [clip for subject in SUBJECTS for clip in _cut(library, footage / "films" / f"{subject}.mp4", folder)]
    queries, aired = clips[1::3], clips[::3] + clips[2::3]
    random.Random(0).shuffle(aired)
    programme = _joined(aired, folder / "programme.mp4")
    with library_of([programme], work / "clips") as library:
        starts = [shot.start for shot in library.shots(clipmatch.InLibrary(str(programme)))]
        title = f"Similar clips: {len(queries)} queries, in a programme of {len(aired)} clips and {len(starts)} shots"
        heading(title, "precision", "recall", "first", "first 3")
        _score("baseline: counting shots", queries, aired, lambda query: _counting(library, query, starts))
        _score(
            "shots", queries, aired, lambda query: [(hit.start, hit.end) for hit in library.similar(query, top=_ALL)]
        )


def _score(name: str, queries: Sequence[Clip], aired: Sequence[Clip], find: Callable[[Path], list[Span]]) -> None:
    """A result is right if most of it shows the subject. A clip is found if a right result shows a third of it."""
    edges = np.array([0, *accumulate(clip.duration for clip in aired)])
    scores = []
    for query in queries:
        wanted = np.array([clip.subject == query.subject for clip in aired])
        spans = np.reshape(find(query.file), (-1, 2))
        shared = np.maximum(np.minimum(spans[:, 1:], edges[1:]) - np.maximum(spans[:, :1], edges[:-1]), 0)
        right = shared[:, wanted].sum(axis=1) > shared.sum(axis=1) / 2
        found = shared[right].sum(axis=0) >= np.diff(edges) / 3
        precision = right.mean() if len(right) else math.nan
        scores.append([precision, found[wanted].mean(), right[:1].sum(), right[:3].sum() / min(3, wanted.sum())])
    row(name, *np.nanmean(scores, axis=0))


def _counting(library: clipmatch.Library, query: Path, starts: list[float]) -> list[Span]:
    """The same edges and gap rule; a candidate scores the number of query shots that have any partner in it."""
    shots = list(library.shots(query))
    edges = sorted(
        (int(np.searchsorted(starts, hit.start + 0.01)), hit.start, hit.end, number)
        for number, shot in enumerate(shots)
        for hit in library.similar(query, by="neural", start=shot.start, end=shot.end, top=_ALL)
        if hit.score > _THRESHOLD
    )
    groups: list[list[tuple[int, float, float, int]]] = []
    for edge in edges:
        if not groups or edge[0] - groups[-1][-1][0] > _GAP:
            groups.append([])
        groups[-1].append(edge)
    counted = [(len({edge[3] for edge in group}), len(group), group[0][1], group[-1][2]) for group in groups]
    return [(start, end) for count, _, start, end in sorted(counted, reverse=True) if count >= len(shots) / 2]


def _cut(library: clipmatch.Library, film: Path, folder: Path) -> Iterator[Clip]:
    shots = list(library.shots(film))
    for first in range(0, len(shots) - _SHOTS + 1, _SHOTS):
        head, tail = shots[first], shots[first + _SHOTS - 1]
        frames, file = (
            tail.last_frame + 1 - head.first_frame,
            folder / f"{film.stem}-{head.first_frame}-{tail.last_frame}.mp4",
        )
        if not file.exists():
            coding = ["-an", "-frames:v", frames, "-preset", "ultrafast", "-crf", 22]
            _ffmpeg("-ss", max(head.start - 0.001, 0), "-i", film, *coding, file)
        yield Clip(film.stem, file, frames / _FRAME_RATE)


def _joined(clips: Sequence[Clip], file: Path) -> Path:
    listing = file.with_suffix(".txt")
    listing.write_text("".join(f"file '{clip.file.name}'\n" for clip in clips))
    _ffmpeg("-f", "concat", "-i", listing, "-c", "copy", file)
    return file


def _ffmpeg(*arguments: object) -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, arguments)], check=True)
