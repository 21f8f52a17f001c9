"""Finds the places in a long run of sound codes that are like a query.

A key is three codes in a row. The likeliest keys of each row of the query are looked up in an inverted index. One hit
is enough, since each is scored by the codes around it: first by the nearest, and then, for the best hits, by those of
several seconds and at each speed.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from clipmatch_services.common.sound import CODE_ROWS, NO_SOUND, Codes, Features, codebook
from clipmatch_services.common.sound_settings import SOUND
from clipmatch_services.common.tracks import SOUND_BANDS, SOUND_RATE

Numbers = NDArray[np.int64]

_STEP = 2  # codes between those of one key; nearer ones say much the same
_STEP_ROWS = _STEP * CODE_ROWS
_NEAR_STEPS, _FAR_STEPS = (round(seconds * SOUND_RATE / _STEP_ROWS) for seconds in SOUND.reach_seconds)
_CODE_MARGIN = _FAR_STEPS * _STEP
_ROW_MARGIN = 2 * _FAR_STEPS * _STEP_ROWS
_SECTION_ROWS = round(SOUND.section_seconds * SOUND_RATE)
_PLACE_ROWS = 6  # hits whose offsets differ by less are one place
_SPEEDS = 1 + SOUND.speed_step * np.arange(-(_N := round(SOUND.max_retime / SOUND.speed_step)), _N + 1)
_WORDS = 256


class Places(NamedTuple):
    """The query's `row` lies on the code at `position`."""

    row: Numbers
    position: Numbers
    speed: NDArray[np.float64]
    significance: NDArray[np.float64]

    def at(self, chosen: NDArray[np.bool_] | Numbers) -> "Places":
        return Places(self.row[chosen], self.position[chosen], self.speed[chosen], self.significance[chosen])


class SoundQuery:
    """How well each codeword fits each row of a query."""

    def __init__(self, rhythm: Features, library_codes: int) -> None:
        lengths = np.linalg.norm(rhythm, axis=1, keepdims=True)
        scores = rhythm / np.maximum(lengths, 1e-6) @ codebook().T * np.float32(SOUND_BANDS**0.5)
        self._scores = np.pad(scores, ((_ROW_MARGIN, _ROW_MARGIN), (0, 0)))
        self._informative_before = np.cumsum(np.pad(lengths.ravel() > 0, (_ROW_MARGIN + 1, _ROW_MARGIN)))
        self._rows = np.flatnonzero(lengths.ravel())
        # Noise spoils a short key less often, and in a small library there is time for its many hits.
        self.key_codes = 2 if library_codes < SOUND.small_library_codes else 3

    def sections(self) -> Iterator[tuple[Numbers, Numbers]]:
        """For each section of the query, the keys to look up in ascending order, and the row of each."""
        for rows in np.array_split(self._rows, max(round(len(self._rows) / _SECTION_ROWS), 1)):
            if len(rows):
                keys = self._likeliest_keys(rows)
                order = np.argsort(keys, axis=None)
                yield keys.ravel()[order], rows[order // keys.shape[1]]

    def significance(self, rows: Numbers, codes: Codes, speed: float = 1) -> NDArray[np.float32]:
        """Of each run of codes, laid on the query with its middle at the row."""
        reach = codes.shape[1] // 2
        offsets = np.rint(np.arange(-reach, reach + 1) * _STEP_ROWS / speed).astype(np.int32)
        middles = rows.astype(np.int32) + _ROW_MARGIN
        cells = (middles * _WORDS)[:, None] + offsets * _WORDS
        cells += codes
        totals = self._scores.ravel().take(cells) @ np.ones(len(offsets), np.float32)
        counted = self._informative_before[middles + offsets[-1] + 1] - self._informative_before[middles + offsets[0]]
        return np.asarray(totals / np.sqrt(np.maximum(counted / _STEP_ROWS, _NEAR_STEPS)), np.float32)

    def _likeliest_keys(self, rows: Numbers) -> Numbers:
        choices = int((2 * SOUND.probes) ** (1 / 3)) + 1
        keys, totals = np.zeros((len(rows), 1), np.int64), np.zeros((len(rows), 1), np.float32)
        for step in range(self.key_codes):
            scores = self._scores[rows + _ROW_MARGIN + (step - 1) * _STEP_ROWS]
            words = np.argpartition(scores, -choices, axis=1)[:, -choices:]
            keys = (keys[:, :, None] | words[:, None] << 8 * (2 - step)).reshape(len(rows), -1)
            totals = (totals[:, :, None] + np.take_along_axis(scores, words, 1)[:, None]).reshape(len(rows), -1)
        if keys.shape[1] <= SOUND.probes:
            return keys
        return np.take_along_axis(keys, np.argpartition(totals, -SOUND.probes, axis=1)[:, -SOUND.probes :], 1)


class Postings:
    """Codes, and their positions sorted by key. It takes 9 bytes for each code."""

    def __init__(self, codes: Codes) -> None:
        self._codes = np.pad(codes, _CODE_MARGIN)
        # The key is in the high half of each posting and the position in the low, so one plain sort orders both.
        postings = np.arange(len(codes), dtype="<i8")
        for step in range(3):
            postings.view(np.uint8)[6 - step :: 8] = self._codes[_CODE_MARGIN + (step - 1) * _STEP :][: len(codes)]
        postings.sort()
        self._postings = postings[np.searchsorted(postings, (NO_SOUND + 1) << 48) :]

    def find(
        self, query: SoundQuery, keys: Numbers, rows: Numbers, allows: Callable[[Numbers], NDArray[np.bool_]] | None
    ) -> Places:
        """The best places that one section's keys lead to, among the positions that are allowed."""
        rows, positions = self._hits(keys, rows, 1 << 8 * (3 - query.key_codes))
        if allows:
            allowed = allows(positions)
            rows, positions = rows[allowed], positions[allowed]
        near = query.significance(rows, self._around(positions, _NEAR_STEPS))
        hits = Places(rows, positions, np.ones(len(rows)), near.astype(np.float64))
        hits = best(distinct(best(hits, 8 * SOUND.shortlist)), SOUND.shortlist)
        codes = self._around(hits.position, _FAR_STEPS)
        far = np.array([query.significance(hits.row, codes, speed) for speed in _SPEEDS], np.float64)
        is_long = far.max(axis=0) > hits.significance
        speeds = np.where(is_long, _SPEEDS[far.argmax(axis=0)], 1)
        hits = hits._replace(speed=speeds, significance=np.maximum(far.max(axis=0), hits.significance))
        return distinct(hits.at(hits.significance >= SOUND.min_significance))

    def _hits(self, keys: Numbers, rows: Numbers, width: int) -> tuple[Numbers, Numbers]:
        firsts = np.searchsorted(self._postings, keys << 32)
        counts = np.searchsorted(self._postings, keys + width << 32) - firsts
        if counts.sum() > SOUND.max_postings:  # the commonest keys say the least
            order = np.argsort(counts)
            counts[order[np.cumsum(counts[order]) > SOUND.max_postings]] = 0
        numbers = np.arange(counts.sum()) + np.repeat(firsts - (np.cumsum(counts) - counts), counts)
        return np.repeat(rows, counts), self._postings[numbers] & 0xFFFFFFFF

    def _around(self, positions: Numbers, steps: int) -> Codes:
        runs = sliding_window_view(self._codes, 2 * steps * _STEP + 1)[:, ::_STEP]
        return runs[positions + (_CODE_MARGIN - steps * _STEP)]


def best(places: Places, count: int) -> Places:
    """The places that are clearly above chance, and so many more, best first."""
    count += int(np.count_nonzero(places.significance >= SOUND.clear_significance))
    if len(places.row) > count:
        places = places.at(np.argpartition(places.significance, -count)[-count:])
    return places.at(np.argsort(-places.significance))


def distinct(places: Places) -> Places:
    """The best of the hits that lie on each line."""
    places = places.at(np.argsort(-places.significance))
    for shift in (0, _PLACE_ROWS // 2) if len(places.row) else ():
        offsets = places.position * CODE_ROWS - (places.row - places.row[0]) * places.speed
        places = places.at(np.sort(np.unique((offsets + shift) // _PLACE_ROWS, return_index=True)[1]))
    return places
