"""Gathers the names of each content, and the pairs of each group."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace

from clipmatch.duplicates.records import Duplicate
from clipmatch.records import Video

_SAME_RANGE = 0.6  # of the longer of two ranges

Place = tuple[str, float, float]


def by_content(videos: Iterable[Video]) -> list[list[Video]]:
    """The names of each content, the one to keep first. Of several links to one file, only one counts."""
    names = defaultdict(list)
    for video in videos:
        names[video.content_hash].append(video)
    files = (_without_links(same) if len(same) > 1 else same for same in names.values())
    return [sorted(same, key=lambda video: (video.file_missing, video.name)) for same in files]


def grouped(pairs: Iterable[Duplicate], clips: bool) -> list[Duplicate]:
    """Each pair once, group by group. Pairs that share a video, or with `clips` a range, are in one group."""
    node = _ranges() if clips else lambda place: place[0]
    parents: dict[Hashable, Hashable] = {}

    def root(key: Hashable) -> Hashable:
        while (parent := parents.setdefault(key, key)) != key:
            parents[key], key = parents[parent], parent
        return key

    distinct: dict[frozenset[Hashable], tuple[Hashable, Duplicate]] = {}
    for pair in sorted(pairs, key=_preference):
        one, other = node((pair.query, pair.query_start, pair.query_end)), node((pair.video, pair.start, pair.end))
        distinct.setdefault(frozenset((one, other)), (one, pair))
        parents[root(one)] = root(other)
    numbers: dict[Hashable, int] = {}
    ordered = sorted(distinct.values(), key=lambda each: _order(each[1]))
    found = [replace(pair, group=numbers.setdefault(root(one), len(numbers) + 1)) for one, pair in ordered]
    return sorted(found, key=lambda pair: pair.group)


def _order(pair: Duplicate) -> tuple[str, float, str, float]:
    return pair.query, pair.query_start, pair.video, pair.start


def _preference(pair: Duplicate) -> tuple[object, ...]:
    """A pair is verified from both sides. One that sees a difference comes first, and then one that sees more."""
    return pair.verdict == "same", -round(pair.query_end - pair.query_start + pair.end - pair.start), _order(pair)


def _ranges() -> Callable[[Place], Hashable]:
    """A function that gives one key to ranges of a video that are much the same."""
    known: defaultdict[str, list[Place]] = defaultdict(list)

    def key(place: Place) -> Hashable:
        name, start, end = place
        for other in known[name]:
            if min(end, other[2]) - max(start, other[1]) >= _SAME_RANGE * max(end - start, other[2] - other[1]):
                return other
        known[name].append(place)
        return place

    return key


def _without_links(names: list[Video]) -> list[Video]:
    files: dict[Hashable, Video] = {}
    for video in sorted(names, key=lambda video: os.path.realpath(video.name) != video.name):
        try:
            file = os.stat(video.name)  # noqa: PTH116
            files.setdefault((file.st_dev, file.st_ino), video)
        except (OSError, ValueError):  # it lies on another machine, or its name is no path
            files[video.name] = video
    return list(files.values())
