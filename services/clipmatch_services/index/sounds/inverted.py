"""Finds the positions of keys in a long run of bytes. The key at a position is the three bytes that start there."""

import threading
from collections.abc import Iterable
from typing import Protocol

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from clipmatch_services.common.sound import NO_SOUND, Codes

Numbers = NDArray[np.int64]
Positions = NDArray[np.uint32]

MIN_LARGE_CODES = 1 << 21  # 47 hours
MAX_SCANS = 3  # queries that scan a large run. Together they take as long as sorting it, which a single one is spared.
_KEYS = 1 << 24
_BLOCK = 1 << 16  # fits the processor's cache


class Lookup(Protocol):
    positions: Positions  # in the order of their keys

    def first(self, keys: Numbers) -> Numbers:
        """Where each key's positions begin."""


class InvertedIndex:
    """A large run takes 4 bytes for each code and 64 MB besides, and a small one 8 bytes for each."""

    def __init__(self, codes: Codes) -> None:
        """The last three codes start no key."""
        self._words = as_strided(codes[:4].view("<u4"), (len(codes) - 3,), (1,))
        self._scans = 0
        self._whole: Lookup | None = None
        self._lock = threading.Lock()

    def covering(self, keys: Iterable[Numbers], width: int) -> Lookup:
        """A lookup that holds at least the run of `width` keys from each of these."""
        is_large = len(self._words) >= MIN_LARGE_CODES
        with self._lock:
            self._scans += 1
            if not self._whole and (self._scans > MAX_SCANS or not is_large):
                self._whole = (_Tabled if is_large else _Sorted)(self._postings())
        return self._whole or _Sorted(self._scan(keys, width))

    def _postings(self) -> Numbers:
        """The key is in the high half of each and the position in the low, so one plain sort orders both."""
        postings = np.empty(len(self._words), "<i8")
        for first in range(0, len(postings), _BLOCK):
            keys = self._words[first : first + _BLOCK] & (_KEYS - 1)
            halves = postings[first : first + _BLOCK].view("<u4")
            halves[::2], halves[1::2] = np.arange(first, first + len(keys), dtype="<u4"), keys
        return postings

    def _scan(self, keys: Iterable[Numbers], width: int) -> Numbers:
        """The postings of these keys alone."""
        is_wanted = np.zeros(_KEYS, bool)
        for some in keys:
            is_wanted.reshape(-1, width)[some // width] = True
        blocks = range(0, len(self._words), _BLOCK)
        hits = (at + np.flatnonzero(is_wanted.take(self._words[at : at + _BLOCK] & (_KEYS - 1))) for at in blocks)
        positions = np.concatenate(list(hits))
        return np.asarray((self._words[positions] & (_KEYS - 1)).astype(np.int64) << 32 | positions)


class _Sorted:
    """Finds a key by bisection."""

    def __init__(self, postings: Numbers) -> None:
        postings.sort()
        self.postings = postings[np.searchsorted(postings, (NO_SOUND + 1) << 48) :]
        self.positions: Positions = self.postings.view("<u4")[::2]

    def first(self, keys: Numbers) -> Numbers:
        return np.searchsorted(self.postings, keys << 32)


class _Tabled:
    """Has a table of every key, since in a large array each step of a bisection waits for the memory."""

    def __init__(self, postings: Numbers) -> None:
        ordered = _Sorted(postings)
        self.positions, self._firsts = ordered.positions.copy(), np.zeros(_KEYS + 1, np.uint32)
        low_keys, edges = ordered.postings.view("<u2")[2::4], ordered.first(np.arange(0, _KEYS + 1, _BLOCK))
        for firsts, start, stop in zip(self._firsts[1:].reshape(-1, _BLOCK), edges, edges[1:], strict=False):
            firsts[:] = start + np.bincount(low_keys[start:stop], minlength=_BLOCK).cumsum()

    def first(self, keys: Numbers) -> Numbers:
        return self._firsts[keys].astype(np.int64)
