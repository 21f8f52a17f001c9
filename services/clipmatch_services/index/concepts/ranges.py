"""The operators, on half-open ranges of whole numbers.

All videos lie far apart on one line, so that an operator is a few passes over two arrays, however many videos there
are. Ranges that overlap become one. Ranges that only touch stay two occurrences, as two shots or two moves are.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Times = NDArray[np.int64]


@dataclass(frozen=True)
class Ranges:
    """Both arrays ascend. Only in a chain of ADJ may ranges overlap."""

    starts: Times
    ends: Times

    def __len__(self) -> int:
        return len(self.starts)

    def only(self, chosen: NDArray[np.bool_]) -> "Ranges":
        kept = np.flatnonzero(chosen)  # several times quicker than a mask that follows no pattern
        return Ranges(self.starts[kept], self.ends[kept])


def union(parts: Sequence[Ranges]) -> Ranges:
    """Takes ranges in any order."""
    return _fused(_sorted(parts), touching=False)


def merged(parts: Sequence[Ranges]) -> Ranges:
    """Their union, in which ranges that only touch become one too."""
    return _fused(_sorted(parts), touching=True)


def intersection(a: Ranges, b: Ranges) -> Ranges:
    """Each of the fewer is looked up among the more, as a rare concept is mostly joined to a common one."""
    if len(a) > len(b):
        a, b = b, a
    first = np.searchsorted(b.ends, a.starts, "right")
    counts = np.searchsorted(b.starts, a.ends, "left") - first
    ours = np.repeat(np.arange(len(a)), counts)
    theirs = np.arange(len(ours)) + (first + counts - np.cumsum(counts))[ours]
    return Ranges(np.maximum(a.starts[ours], b.starts[theirs]), np.minimum(a.ends[ours], b.ends[theirs]))


def difference(a: Ranges, b: Ranges) -> Ranges:
    gaps = Ranges(np.append(0, b.ends), np.append(b.starts, np.iinfo(np.int64).max))
    return intersection(a, gaps.only(gaps.starts < gaps.ends))


def within(a: Ranges, b: Ranges) -> Ranges:
    """Those of `a` that `b` covers from start to end."""
    cover = _fused(b, touching=True)
    if not len(cover):
        return cover
    before = np.searchsorted(cover.starts, a.starts, "right") - 1
    return a.only((before >= 0) & (a.ends <= cover.ends[before]))


def near(a: Ranges, b: Ranges, distance: int) -> Ranges:
    """From first to last of each two, one of either, that are at most `distance` apart."""
    if len(a) > len(b):
        a, b = b, a
    first = np.searchsorted(b.ends, a.starts - distance, "left")
    last = np.searchsorted(b.starts, a.ends + distance, "right") - 1
    paired = first <= last
    a = a.only(paired)
    return union([Ranges(np.minimum(a.starts, b.starts[first[paired]]), np.maximum(a.ends, b.ends[last[paired]]))])


def followed(chains: Ranges, b: Ranges, distance: int) -> Ranges:
    """For each of `b` that starts at most `distance` after a chain ends, the longest such chain with it added."""
    if not len(chains):
        return chains
    first = np.minimum(np.searchsorted(chains.ends, b.starts - distance, "left"), len(chains) - 1)
    gap = b.starts - chains.ends[first]
    return Ranges(chains.starts[first], b.ends).only((gap >= 0) & (gap <= distance))


def _sorted(parts: Sequence[Ranges]) -> Ranges:
    """Starts and ends each by themselves. A stable sort merges runs that already ascend in linear time."""
    nothing = np.zeros(0, np.int64)
    starts = np.concatenate([nothing, *(part.starts for part in parts)])
    ends = np.concatenate([nothing, *(part.ends for part in parts)])
    for times in (starts, ends):
        if np.any(times[1:] < times[:-1]):
            times.sort(kind="stable")
    return Ranges(starts, ends)


def _fused(ranges: Ranges, touching: bool) -> Ranges:
    apart = (np.greater if touching else np.greater_equal)(ranges.starts[1:], ranges.ends[:-1])
    if apart.all():
        return ranges
    lasts = np.flatnonzero(apart)
    return Ranges(ranges.starts[np.append(0, lasts + 1)], ranges.ends[np.append(lasts, -1)])
