"""From each video's matches to a library's duplicates: verdicts, groups, and the facts for choosing a copy."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import fields, replace

from clipmatch.monitoring.records import Duplicate
from clipmatch.records import Differences, Hit, Match, Video

_NEARLY_ALL = 0.9  # leaves room for a leader or a platform's end card, but not for a programme after an intro
_SAME_RANGE = 0.6  # of the longer of two ranges

Place = tuple[str, float, float]


def by_content(videos: Iterable[Video]) -> list[list[Video]]:
    """The names of each content. Of several links to one file, only one counts."""
    names = defaultdict(list)
    for video in videos:
        names[video.content_hash].append(video)
    return [_without_links(same) if len(same) > 1 else same for same in names.values()]


def identical(names: list[Video]) -> Iterator[Duplicate]:
    first, *others = names
    same = Differences(
        (), (), False, 1.0, False, 0, None, None, 1.0, "same" if first.has_sound else "absent", False, ()
    )
    for other in others:
        hit = Hit(other.name, 0, other.duration, 0, first.duration, 1.0, same, other)
        yield _duplicate(first, hit, "identical", 1.0, 1.0)


def judged(query: Video, match: Match, clips: bool) -> Duplicate | None:
    own = _share(sum(pair.query_end - pair.query_start for pair in match.pairs), query)
    theirs = _share(sum(pair.end - pair.start for pair in match.pairs), match.video_info)
    if clips:
        return _duplicate(query, match, "repeated", own, theirs)
    own = max(own, match.differences.coverage)  # which does not ask for black to be found
    verdicts = {(True, True): "same", (True, False): "contained", (False, True): "contains"}
    verdict = verdicts.get((own >= _NEARLY_ALL, theirs >= _NEARLY_ALL))
    return _duplicate(query, match, verdict, own, theirs) if verdict else None


def grouped(pairs: Iterable[Duplicate], clips: bool) -> list[Duplicate]:
    """Each pair once, group by group. Pairs that share a video, or with `clips` a range, are in one group."""
    node = _ranges() if clips else lambda place: place[0]
    parents: dict[Hashable, Hashable] = {}

    def root(key: Hashable) -> Hashable:
        while (parent := parents.setdefault(key, key)) != key:
            parents[key], key = parents[parent], parent
        return key

    distinct: dict[frozenset[Hashable], tuple[Hashable, Duplicate]] = {}
    for pair in sorted(pairs, key=lambda pair: (pair.query, pair.query_start, pair.video, pair.start)):
        one, other = node((pair.query, pair.query_start, pair.query_end)), node((pair.video, pair.start, pair.end))
        distinct.setdefault(frozenset((one, other)), (one, pair))
        parents[root(one)] = root(other)
    numbers: dict[Hashable, int] = {}
    found = [replace(pair, group=numbers.setdefault(root(one), len(numbers) + 1)) for one, pair in distinct.values()]
    return sorted(found, key=lambda pair: pair.group)


def facts(video: Video) -> str:
    words = [f"{video.width}x{video.height}"] if video.width else []
    words += [video.codec, f"{video.size_bytes / 1e6:.1f} MB"]
    if video.kind != "image" and video.duration:
        words += [f"{video.duration:.1f} s", f"{video.size_bytes * 8 / video.duration / 1000:.0f} kbit/s"]
    if video.frame_rate:
        words += [f"{float(video.frame_rate):.5g} fps", "sound" if video.has_sound else "no sound"]
    return ", ".join(words + ["damaged"] * bool(video.damaged) + ["cut short"] * video.partial)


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


def _duplicate(query: Video, hit: Hit, verdict: str, own: float, theirs: float) -> Duplicate:
    return Duplicate(
        **{field.name: getattr(hit, field.name) for field in fields(Hit)},
        query=query.name,
        verdict=verdict,
        group=0,
        query_coverage=own,
        video_coverage=theirs,
        query_facts=facts(query),
        video_facts=facts(hit.video_info),
    )


def _share(seconds: float, video: Video) -> float:
    return min(1.0, seconds / video.duration) if video.duration else 1.0


def _without_links(names: list[Video]) -> list[Video]:
    files: dict[Hashable, Video] = {}
    for video in sorted(names, key=lambda video: os.path.realpath(video.name) != video.name):
        try:
            file = os.stat(video.name)  # noqa: PTH116
            files.setdefault((file.st_dev, file.st_ino), video)
        except (OSError, ValueError):  # it lies on another machine, or its name is no path
            files[video.name] = video
    return list(files.values())
