"""The sound codes of one collection.

They are made from the stored sound tracks, so a library of any age gains them without its files. A few videos' codes
are quicker to make than to commit, so they stay in memory until there are enough to store.
"""

import math
import threading
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from clipmatch.errors import ClipmatchError
from clipmatch_services.common import sound, tracks
from clipmatch_services.common.sound_settings import SOUND
from clipmatch_services.index.catalogue.catalogue import Catalogue, CatalogueSnapshot
from clipmatch_services.index.sounds.inverted import Numbers
from clipmatch_services.index.sounds.postings import Places, Postings, SoundQuery
from clipmatch_services.index.storage.content_table import ContentTable, Fragment, Kind, RowMap, array_of

_CHUNK_ROWS = round(tracks.CHUNK_SECONDS * tracks.SOUND_RATE)
_CHUNK_CODES = _CHUNK_ROWS // sound.CODE_ROWS
_READ_CHUNKS = 360
_FILE_ROWS = 1 << 17  # 364 hours
_FULL_FILES = 4  # that are searched together
_SIZE_RATIO = 16  # smaller files are searched together with those within this factor of their size
MAX_UNSTORED_VIDEOS, MAX_UNSTORED_SECONDS = 16, 1800
MAX_PASSING_SECONDS = 36_000  # of older videos that are coded in passing, as by an add


def kind() -> Kind:
    """A row for each chunk."""
    columns: dict[str, pa.DataType] = {"ingest": pa.int64(), "codes": pa.list_(pa.uint8(), _CHUNK_CODES)}
    return Kind(f"sounds-{sound.codebook_version()}", pa.schema(columns), None, {}, _FILE_ROWS)


class SoundPlace(NamedTuple):
    ingest: int
    query_time: float
    time: float
    rate: float
    significance: float


class _Shard:
    """The codes of some ingests, end to end."""

    def __init__(self, ingests: Numbers, lengths: Numbers, codes: sound.Codes) -> None:
        self.ingests, self.size = ingests, len(codes)
        self.firsts = np.cumsum(lengths) - lengths
        self.postings = Postings(codes)

    def owners(self, positions: Numbers) -> NDArray[np.intp]:
        return np.searchsorted(self.firsts, positions, "right") - 1

    def find(self, query: SoundQuery, allowed: NDArray[np.bool_]) -> Iterator[Iterator[SoundPlace]]:
        """For each section of the query."""
        found = self.postings.find(query, None if allowed.all() else lambda at: allowed[self.owners(at)])
        return map(self._located, found)

    def _located(self, places: Places) -> Iterator[SoundPlace]:
        owners = self.owners(places.position)
        rows = (places.position - self.firsts[owners]) * sound.CODE_ROWS
        times = ((side + 0.5) / tracks.SOUND_RATE for side in (places.row, rows))
        columns = self.ingests[owners], *times, places.speed, places.significance
        return map(SoundPlace, *(column.tolist() for column in columns))


class SoundTable:
    def __init__(self, catalogue: Catalogue, chunks: ContentTable, codes: ContentTable) -> None:
        self._catalogue, self._chunks, self._codes = catalogue, chunks, codes
        self._unstored: dict[int, sound.Codes] = {}  # by ingest
        self._shards: dict[tuple[Fragment, ...] | tuple[int, ...], _Shard] = {}  # by the files or ingests in each
        self._lock = threading.Lock()

    def store_if_due(self) -> None:
        if _is_due(missing := self._missing(MAX_PASSING_SECONDS)) and self._lock.acquire(blocking=False):
            try:
                self._cover(missing)
            finally:
                self._lock.release()

    def find(
        self, track: tracks.SoundTrack, ingests: Collection[int], thorough: bool, second_look: bool = False
    ) -> tuple[list[SoundPlace], int]:
        """Places that are like a track, best first, and the number of clear ones that are too many to give.

        Unless it is `thorough`, it does not wait for a large library to be coded.
        """
        with self._lock:
            self._cover(self._missing(math.inf if thorough else MAX_PASSING_SECONDS))
            shards = self._current_shards()
        wanted = np.fromiter(ingests, np.int64, len(ingests))
        masks = [(shard, mask) for shard in shards if (mask := np.isin(shard.ingests, wanted)).any()]
        query = SoundQuery(sound.rhythm(track), sum(shard.size for shard, _ in masks), second_look)
        found, left_out = [], 0
        for by_shard in zip(*(shard.find(query, mask) for shard, mask in masks), strict=True):
            places = sorted(chain.from_iterable(by_shard), key=lambda place: -place.significance)
            clear = sum(place.significance >= SOUND.clear_significance for place in places)
            found += places[: min(clear + SOUND.candidates, SOUND.max_candidates)]
            left_out += max(clear - SOUND.max_candidates, 0)
        return sorted(found, key=lambda place: -place.significance), left_out

    def _missing(self, max_seconds: float) -> dict[int, float]:
        """The length of each ingest that has sound and no stored codes, newest first, up to about a total."""
        missing = {}
        for ingest, seconds in _uncovered(self._catalogue.latest(), self._codes.row_map()).items():
            missing[ingest] = seconds
            if (max_seconds := max_seconds - seconds) < 0:
                break
        return missing

    def _cover(self, missing: Mapping[int, float]) -> None:
        needed = _uncovered(self._catalogue.latest(), self._codes.row_map())
        self._unstored = {ingest: codes for ingest, codes in self._unstored.items() if ingest in needed}
        chunks = self._chunks.row_map()
        for ingest in missing:
            if ingest not in self._unstored and chunks and (place := chunks.place(ingest)):
                self._unstored[ingest] = np.concatenate(list(self._encode(*place)))
        if _is_due(missing):
            # A library that is read-only or full is searched all the same, from memory.
            with suppress(ClipmatchError), self._codes.table.store.explained():
                self._store()

    def _encode(self, fragment: Fragment, first: int, end: int) -> Iterator[sound.Codes]:
        for start in range(first, end, _READ_CHUNKS):
            rows = range(start, min(start + _READ_CHUNKS, end))
            packed = self._chunks.table.read(fragment.file, ["sound_track"], list(rows))[0].to_pylist()
            track = np.zeros((len(rows), _CHUNK_ROWS, tracks.SOUND_BANDS), np.int16)
            for chunk, stored in zip(track, packed, strict=True):
                levels = tracks.unpack_sound(stored or b"")[:_CHUNK_ROWS]
                chunk[: len(levels)] = levels
            yield sound.encode(track.reshape(-1, tracks.SOUND_BANDS))

    def _store(self) -> None:
        def batch(ingest: int) -> pa.RecordBatch:
            codes = pa.FixedSizeListArray.from_arrays(pa.array(self._unstored[ingest]), _CHUNK_CODES)
            return pa.record_batch([np.full(len(codes), ingest), codes], schema=self._codes.kind.schema)

        with self._codes.table.writing():  # another process may have stored some meanwhile
            self._codes.table.append(map(batch, sorted(self._unstored.keys() & self._missing(math.inf).keys())))
        self._unstored = {}

    def _current_shards(self) -> list[_Shard]:
        tiers: defaultdict[int, list[Fragment]] = defaultdict(list)
        full: list[Fragment] = []
        for fragment in row_map.fragments.values() if (row_map := self._codes.row_map()) else ():
            is_full = len(fragment) >= _FILE_ROWS // 2
            (full if is_full else tiers[int(math.log(len(fragment), _SIZE_RATIO))]).append(fragment)
        batches = (full[first : first + _FULL_FILES] for first in range(0, len(full), _FULL_FILES))
        known, groups = self._shards, map(tuple, chain(batches, tiers.values()))
        self._shards = {group: known.get(group) or self._read_shard(group) for group in groups}
        if ingests := tuple(self._unstored):
            codes = self._unstored.values()
            lengths = np.array(list(map(len, codes)))
            self._shards[ingests] = known.get(ingests) or _Shard(
                np.array(ingests), lengths, np.concatenate(list(codes))
            )
        return list(self._shards.values())

    def _read_shard(self, fragments: Sequence[Fragment]) -> _Shard:
        codes = [array_of(self._codes.table.read(each.file, ["codes"]).column(0), "u1") for each in fragments]
        return _Shard(
            np.concatenate([each.ingests for each in fragments]),
            np.concatenate([np.diff(each.bounds) for each in fragments]) * _CHUNK_CODES,
            np.concatenate(codes, axis=None),
        )


def _is_due(missing: Mapping[int, float]) -> bool:
    return len(missing) > MAX_UNSTORED_VIDEOS or sum(missing.values()) > MAX_UNSTORED_SECONDS


@lru_cache(8)
def _uncovered(snapshot: CatalogueSnapshot, row_map: RowMap | None) -> dict[int, float]:
    """Kept until either table changes, so that a query pays nothing for the size of the library."""
    ingests = sorted(snapshot.by_ingest.keys() - (row_map.ingests.tolist() if row_map else []), reverse=True)
    videos = ((ingest, snapshot.by_ingest[ingest][0].video) for ingest in ingests)
    return {ingest: video.summary.duration for ingest, video in videos if video.header.has_sound}
