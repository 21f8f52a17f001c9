"""The paper's table of similar clips. Needs ffmpeg.

Each film has one subject. It is cut into clips of five shots; every third clip is a query, and the others are shuffled
into one programme. So a query shares no footage with the library, and the right answers are other shots of its subject.
"""

import json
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
from clipmatch.looks import LookAlike, Profile
from clipmatch.v1 import looks_pb2

SUBJECTS = ("bunny", "campus", "car", "concert", "festival", "rainforest", "steel-battle", "surf", "volcano")
_SHOTS, _FRAME_RATE = 5, 25
_ALL, _NEAREST = 1000, 200
_THRESHOLDS, _GAP = (0.5, 0.53), 2  # the paper's T, the one that suits counting best, and the paper's D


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
        answers = {query.file: library.similar(query.file, by="shots", top=_ALL) for query in queries}
        _score("shots", queries, aired, lambda query: [(hit.start, hit.end) for hit in answers[query]])
        hits = {query: _each_shot(library, answer.profile) for query, answer in answers.items()}
    for threshold in _THRESHOLDS:
        counted = {query: _counting(each, starts, threshold) for query, each in hits.items()}
        _score(f"baseline: counting shots, T = {threshold}", queries, aired, counted.__getitem__)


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


def _each_shot(library: clipmatch.Library, query: Profile) -> list[list[LookAlike]]:
    """The nearest shots of the library to each shot of a query."""
    facet = looks_pb2.Profile.FromString(query.data).facets[0]
    shots = (looks_pb2.Profile(facets=[{"by": "neural", "kind": facet.kind, "looks": [look]}]) for look in facet.looks)
    return [list(library.similar(Profile(shot.SerializeToString()), top=_NEAREST)) for shot in shots]


def _counting(shots: list[list[LookAlike]], starts: list[float], threshold: float) -> list[Span]:
    """The same edges and gap rule; a candidate scores the number of query shots that have any partner in it."""
    edges = sorted(
        (int(np.searchsorted(starts, hit.start + 0.01)), hit.start, hit.end, number)
        for number, hits in enumerate(shots)
        for hit in hits
        if hit.score > threshold
    )
    groups: list[list[tuple[int, float, float, int]]] = []
    for edge in edges:
        if not groups or edge[0] - groups[-1][-1][0] > _GAP:
            groups.append([])
        groups[-1].append(edge)
    counted = [(len({edge[3] for edge in group}), len(group), group[0][1], group[-1][2]) for group in groups]
    return [(start, end) for count, _, start, end in sorted(counted, reverse=True) if count >= len(shots) / 2]


def _cut(library: clipmatch.Library, film: Path, folder: Path) -> Iterator[Clip]:
    if not (cuts := folder / f"{film.stem}.json").exists():
        shots = list(library.shots(film))
        ends = zip(shots[::_SHOTS], shots[_SHOTS - 1 :: _SHOTS], strict=False)
        cuts.write_text(json.dumps([(head.first_frame, tail.last_frame) for head, tail in ends]))
    for first, last in json.loads(cuts.read_text()):
        if not (file := folder / f"{film.stem}-{first}-{last}.mp4").exists():
            coding = ["-an", "-frames:v", last + 1 - first, "-preset", "ultrafast", "-crf", 22]
            _ffmpeg("-ss", max(first / _FRAME_RATE - 0.001, 0), "-i", film, *coding, file)
        yield Clip(film.stem, file, (last + 1 - first) / _FRAME_RATE)


def _joined(clips: Sequence[Clip], file: Path) -> Path:
    if file.exists():
        return file
    listing = file.with_suffix(".txt")
    listing.write_text("".join(f"file '{clip.file.name}'\n" for clip in clips))
    _ffmpeg("-f", "concat", "-i", listing, "-c", "copy", file)
    return file


def _ffmpeg(*arguments: object) -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, arguments)], check=True)
