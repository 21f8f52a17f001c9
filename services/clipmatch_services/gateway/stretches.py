"""Divides stored footage into the stretches that `describe` looks at, each through one keyframe."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from clipmatch.v1.media_pb2 import Chunk, Keyframe
from clipmatch_services.common.descriptions import STRETCHES_PER_SHOT

MAX_STRETCH_SECONDS = 10.0  # a picture model costs by the picture, and most shots are shorter than this
_MAX_SHOT_SECONDS = (STRETCHES_PER_SHOT - 1) * MAX_STRETCH_SECONDS  # a longer one is divided at the next chunk's end


class Stretch(NamedTuple):
    start: float
    end: float
    number: int  # of its shot, times STRETCHES_PER_SHOT, plus its own within that
    jpeg: bytes


class _Shot(NamedTuple):
    start: float
    end: float
    keyframes: Sequence[Keyframe]


def for_pictures(chunks: Iterable[Chunk]) -> Iterator[Stretch]:
    """Equal parts of each shot, each with the keyframe that is nearest its middle."""
    for number, shot in enumerate(_shots(chunks)):
        parts = min(math.ceil((shot.end - shot.start) / MAX_STRETCH_SECONDS), STRETCHES_PER_SHOT) or 1
        edges = [*(shot.start + (shot.end - shot.start) * part / parts for part in range(parts)), shot.end]
        for part, (start, end) in enumerate(pairwise(edges)):
            nearest = min(shot.keyframes, key=_distance_from((start + end) / 2))
            yield Stretch(start, end, number * STRETCHES_PER_SHOT + part, nearest.jpeg)


def for_text(chunks: Iterable[Chunk]) -> Iterator[Stretch]:
    """Every keyframe, for the part of its shot that is nearer to it than to another."""
    for shot in _shots(chunks):
        edges = [shot.start, *((a.time + b.time) / 2 for a, b in pairwise(shot.keyframes)), shot.end]
        for keyframe, (start, end) in zip(shot.keyframes, pairwise(edges), strict=True):
            yield Stretch(start, end, 0, keyframe.jpeg)


def _shots(chunks: Iterable[Chunk]) -> Iterator[_Shot]:
    keyframes: list[Keyframe] = []
    start: float | None = None
    for chunk in chunks:
        start = chunk.start if start is None else start
        keyframes += chunk.keyframes
        ends = [shot.end for shot in chunk.shots]
        if chunk.end - max([start, *ends]) > _MAX_SHOT_SECONDS:
            ends.append(chunk.end)
        for end in ends:
            own = [each for each in keyframes if each.time < end]
            if own:
                yield _Shot(start, end, own)
            start, keyframes = end, [each for each in keyframes if each.time >= end]


def _distance_from(time: float) -> Callable[[Keyframe], float]:
    return lambda keyframe: abs(keyframe.time - time)
