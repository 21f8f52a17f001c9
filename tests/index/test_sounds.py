"""The index of sound: it is made from the stored tracks, and follows the library."""

from dataclasses import replace

import numpy as np
import pytest

from clipmatch.errors import PreconditionError
from clipmatch.v1 import gateway_pb2
from clipmatch.v1 import index_pb2 as pb
from clipmatch_services.common import sound, tracks
from clipmatch_services.common.sound_settings import SOUND
from clipmatch_services.index.sounds import inverted, postings, table
from clipmatch_services.index.storage.table import Table
from tests.index.fingerprints import Index, fingerprint
from tests.sounds import hiss, part, track, tune, under


def store(index, *seeds):
    for seed in seeds:
        parts, levels = fingerprint(seed), track(tune(seed, 30))
        parts[0].header.has_sound = True
        for number, each in enumerate(parts[1:-1]):
            each.chunk.sound_track = tracks.pack(levels[250 * number :][:250])
        index.store(f"{seed}.wav", parts)


def clear_places(index, seed, **wanted):
    """Where a noisy copy of seconds 12 to 18 is clearly found to begin."""
    query = tracks.pack(track(under(part(tune(seed, 30), 12.01, 18), hiss(6), 6)))
    found = index.servicer.FindSounds(pb.FindSoundsRequest(sound_track=query, filter=wanted), None)
    clear = (place for place in found.places if place.significance >= SOUND.clear_significance)
    return {(found.contents[p.content].videos[0].entry.name, round(p.time - p.query_time * p.rate)) for p in clear}


def stored_rows(index):
    version = index.collection.derived_table(table.kind()).table.latest()
    return version.dataset.count_rows() if version else 0


@pytest.fixture
def stores_early(monkeypatch):
    monkeypatch.setattr(table, "MAX_UNSTORED_VIDEOS", 1)


@pytest.mark.parametrize("small_library_codes", [SOUND.small_library_codes, 0], ids=["short keys", "long keys"])
def test_stored_and_unstored_codes_are_searched_together(index, stores_early, monkeypatch, small_library_codes):
    monkeypatch.setattr(postings, "SOUND", replace(SOUND, small_library_codes=small_library_codes))
    store(index, 1, 2, 3)
    assert stored_rows(index) == 6
    assert [clear_places(index, seed) for seed in (2, 3, 4)] == [{("2.wav", 12)}, {("3.wav", 12)}, set()]
    assert clear_places(index, 2, names=["1.wav", "3.wav"]) == set()


def test_a_second_look_adds_keys_only_where_they_are_long():
    features = sound.rhythm(track(tune(1, 6)))
    [first], [second] = (postings.SoundQuery(features, 1 << 30, again).sections for again in (False, True))
    assert len(second.keys) == SOUND.second_look_keys * len(first.keys)
    assert np.isin(first.keys, second.keys).all()
    assert not postings.SoundQuery(features, 1000, second_look=True).sections


@pytest.mark.parametrize("width", [1, 256])
def test_scans_and_the_table_of_a_large_index_give_every_position_of_a_key(monkeypatch, width):
    monkeypatch.setattr(inverted, "MIN_LARGE_CODES", 0)
    codes = np.random.default_rng(0).choice(np.array([1, 2, 128, 254, 255], np.uint8), 70_000)
    held = codes[:-3] | codes[1:-2].astype(int) << 8 | codes[2:-1].astype(int) << 16
    keys = np.array([0x010101, 0x030303, 0x80FE02, 0xFFFFFF]) // width * width
    index = inverted.InvertedIndex(codes)
    for _ in range(inverted.MAX_SCANS + 1):
        lookup = index.covering([keys[:2], keys[2:]], width)
        for key, first, stop in zip(keys, lookup.first(keys), lookup.first(keys + width), strict=True):
            assert np.array_equal(np.sort(lookup.positions[first:stop]), np.flatnonzero(held // width == key // width))
    assert len(lookup.positions) == len(held)


def test_a_library_without_codes_gains_them_at_its_first_search(index, location, monkeypatch):
    store(index, 1, 2)
    assert stored_rows(index) == 0
    monkeypatch.setattr(table, "MAX_UNSTORED_VIDEOS", 1)
    assert clear_places(Index(location), 2) == {("2.wav", 12)}
    assert stored_rows(index) == 6


def test_a_library_that_cannot_be_written_is_searched_from_memory(index, monkeypatch):
    def refuse(*_):
        raise PreconditionError("Permission denied")

    store(index, 1, 2)
    monkeypatch.setattr(table, "MAX_UNSTORED_VIDEOS", 1)
    monkeypatch.setattr(Table, "append", refuse)
    assert clear_places(index, 1) == {("1.wav", 12)}
    assert stored_rows(index) == 0


def test_a_removed_sound_is_not_found_and_a_purge_erases_its_codes(tmp_path, stores_early):
    index = Index(tmp_path)
    store(index, 1, 2)
    assert clear_places(index, 1)
    index.servicer.RemoveVideo(gateway_pb2.RemoveVideoRequest(name="1.wav", purge=True), None)
    assert (clear_places(index, 1), clear_places(index, 2)) == (set(), {("2.wav", 12)})
    assert stored_rows(index) == 3
