"""Finds the places in a long run of sound codes that are like a query.

A key is three codes in a row. The likeliest keys of each row of the query are looked up in an inverted index. One hit
is enough, since each is scored by the codes around it: first by the nearest, then by more, and, for the best
hits, by those of several seconds and at each speed.
"""

from collections.abc import Callable
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from clipmatch_services.common.sound import CODE_ROWS, NO_SOUND, Codes, Features, codebook
from clipmatch_services.common.sound_settings import SOUND
from clipmatch_services.common.tracks import SOUND_BANDS, SOUND_RATE
from clipmatch_services.index.sounds.inverted import InvertedIndex, Lookup, Numbers

_STEP = 2  # codes between those of one key; nearer ones say much the same
_STEP_ROWS = _STEP * CODE_ROWS
_NEAR_STEPS, _FAR_STEPS = (round(seconds * SOUND_RATE / _STEP_ROWS) for seconds in SOUND.reach_seconds)
_GLANCE_STEPS = 4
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


class Probes(NamedTuple):
    """The keys to look up for a section of the query, in ascending order, and the row of each."""

    keys: Numbers
    rows: Numbers


Allows = Callable[[Numbers], NDArray[np.bool_]]  # which of some positions may be found


class SoundQuery:
    """How well each codeword fits each row of a query."""

    def __init__(self, rhythm: Features, library_codes: int, second_look: bool = False) -> None:
        self.breadth = SOUND.second_look_keys if second_look else 1
        lengths = np.linalg.norm(rhythm, axis=1, keepdims=True)
        scores = rhythm / np.maximum(lengths, 1e-6) @ codebook().T * np.float32(SOUND_BANDS**0.5)
        self._scores = np.pad(scores, ((_ROW_MARGIN, _ROW_MARGIN), (0, 0)))
        self._informative_before = np.cumsum(np.pad(lengths.ravel() > 0, (_ROW_MARGIN + 1, _ROW_MARGIN)))
        # Noise spoils a short key less often, and in a small library there is time for its many hits.
        self._key_codes = 2 if library_codes < SOUND.small_library_codes else 3
        self.key_width = _WORDS ** (3 - self._key_codes)  # a short key stands for all the long ones that begin with it
        # Short keys have reached whatever more probes could.
        rows = np.flatnonzero(lengths.ravel() * (not second_look or self._key_codes == 3))
        sections = np.array_split(rows, max(round(len(rows) / _SECTION_ROWS), 1))
        self.sections = [self._probes(section) for section in sections if len(section)]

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

    def glance(self, rows: Numbers, codes: Codes) -> NDArray[np.float32]:
        """A quicker and rougher score of each run, by the codes beside its key."""
        totals, firsts, reach = np.zeros(len(rows), np.float32), rows * _WORDS, codes.shape[1] // 2
        for step in range(-reach, reach + 1):
            if abs(step) > 1:
                totals += self._scores[_ROW_MARGIN + step * _STEP_ROWS :].ravel().take(firsts + codes[:, reach + step])
        return totals

    def _probes(self, rows: Numbers) -> Probes:
        ordered = np.sort(self._likeliest_keys(rows) << 32 | rows[:, None], axis=None)
        return Probes(ordered >> 32, ordered & 0xFFFFFFFF)

    def _likeliest_keys(self, rows: Numbers) -> Numbers:
        choices = ceil(SOUND.code_choices[self._key_codes - 2] * self.breadth**0.25)  # enough to make so many keys
        probes = SOUND.probes * self.breadth
        keys, totals = np.zeros((len(rows), 1), np.int64), np.zeros((len(rows), 1), np.float32)
        for step in range(self._key_codes):
            scores = self._scores[rows + _ROW_MARGIN + (1 - step) * _STEP_ROWS]
            words = np.argpartition(scores, -choices, axis=1)[:, -choices:]
            keys = (keys[:, :, None] | words[:, None] << 8 * (2 - step)).reshape(len(rows), -1)
            totals = (totals[:, :, None] + np.take_along_axis(scores, words, 1)[:, None]).reshape(len(rows), -1)
        if keys.shape[1] <= probes:
            return keys
        return np.take_along_axis(keys, np.argpartition(totals, -probes, axis=1)[:, -probes:], 1)


class Postings:
    """Codes, and an index of their keys. The even codes lie before the odd ones, so that a key's are neighbours."""

    def __init__(self, codes: Codes) -> None:
        self._lane = -(-len(codes) // _STEP) + 2 * _FAR_STEPS
        lanes = np.zeros((_STEP, self._lane), np.uint8)
        for number, lane in enumerate(lanes):
            lane[_FAR_STEPS:][: len(codes[number::_STEP])] = codes[number::_STEP]
        self._codes = lanes.ravel()
        self._index = InvertedIndex(self._codes)

    def find(self, query: SoundQuery, allows: Allows | None = None) -> list[Places]:
        """The best places for each section of the query."""
        if not query.sections:
            return []
        lookup = self._index.covering((section.keys for section in query.sections), query.key_width)
        return [self._scored(query, *self._hits(lookup, each, query), allows) for each in query.sections]

    def _scored(self, query: SoundQuery, rows: Numbers, middles: Numbers, allows: Allows | None) -> Places:
        if allows:
            allowed = allows(self._positions(middles))
            rows, middles = rows[allowed], middles[allowed]
        if len(rows) > (kept := round(SOUND.max_scored_hits * query.breadth**0.5)):
            likeliest = np.argpartition(query.glance(rows, self._around(middles, _GLANCE_STEPS)), -kept)[-kept:]
            rows, middles = rows[likeliest], middles[likeliest]
        near = query.significance(rows, self._around(middles, _NEAR_STEPS))
        hits = Places(rows, middles, np.ones(len(rows)), near.astype(np.float64))
        hits = best(hits, 8 * SOUND.shortlist)
        hits = best(distinct(hits._replace(position=self._positions(hits.position))), SOUND.shortlist)
        codes = self._around(hits.position % _STEP * self._lane + hits.position // _STEP + _FAR_STEPS, _FAR_STEPS)
        far = np.array([query.significance(hits.row, codes, speed) for speed in _SPEEDS], np.float64)
        is_long = far.max(axis=0) > hits.significance
        speeds = np.where(is_long, _SPEEDS[far.argmax(axis=0)], 1)
        hits = hits._replace(speed=speeds, significance=np.maximum(far.max(axis=0), hits.significance))
        return best(distinct(hits.at(hits.significance >= SOUND.min_significance)), SOUND.candidates)

    def _hits(self, lookup: Lookup, probes: Probes, query: SoundQuery) -> tuple[Numbers, Numbers]:
        """The row of each, and where the middle code of its key lies in the lanes."""
        firsts = lookup.first(probes.keys)
        counts = lookup.first(probes.keys + query.key_width) - firsts
        if counts.sum() > (most := SOUND.max_postings * query.breadth):  # the commonest keys say the least
            up_to = np.cumsum(np.bincount(counts, counts))
            counts[counts > np.searchsorted(up_to, most)] = 0
        numbers = np.arange(counts.sum()) + np.repeat(firsts - (np.cumsum(counts) - counts), counts)
        rows, middles = np.repeat(probes.rows, counts), lookup.positions[numbers].astype(np.int64) + 1
        is_sound = self._codes[middles] != NO_SOUND  # which the margins are not
        return rows[is_sound], middles[is_sound]

    def _positions(self, middles: Numbers) -> Numbers:
        lanes, steps = np.divmod(middles, self._lane)
        return np.asarray((steps - _FAR_STEPS) * _STEP + lanes)

    def _around(self, middles: Numbers, steps: int) -> Codes:
        size = 2 * steps + 1
        runs = sliding_window_view(self._codes, size).view(f"V{size}")[:, 0]  # one item is copied faster than a row
        return runs[middles - steps].view(np.uint8).reshape(-1, size)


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
