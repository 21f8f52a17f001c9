"""format1.zip holds a library that `build` once wrote. It is never written again: users' libraries are not either."""

import shutil
from pathlib import Path

import lance
import numpy as np
import pytest

from clipmatch_services.common import tracks
from clipmatch_services.index.maintenance import upkeep
from clipmatch_services.index.maintenance.upkeep import maintain
from clipmatch_services.index.vectors import knn
from tests.index.fingerprints import Index, as_read, fingerprint

MOTION = (np.arange(50 * 256).reshape(50, 16, 16) % 1021).astype(np.int16)
SOUND = (np.arange(250 * 16).reshape(250, 16) % 199).astype(np.int16)


def pinned(row):
    """Made without random numbers, whose streams NumPy may change."""
    parts = fingerprint(row, descriptors=np.eye(256, dtype="<f2")[row : row + 15], jpeg_bytes=0)
    for part in parts[1:-1]:
        part.chunk.motion_track, part.chunk.sound_track = tracks.pack(MOTION), tracks.pack(SOUND)
        part.chunk.keyframes[0].jpeg = b"picture"
    return parts


def build(folder):
    index = Index(folder)
    index.store("indexed", pinned(0), labels={"channel": "één"}, recorded_at={"seconds": 10**9}, origin="host")
    index.store("removed", pinned(20))
    index.drop("removed")
    upkeep.FIRST_INDEX_ROWS = 1
    maintain(index.collection)
    index.store("recent", pinned(40))
    index.store("twin", pinned(40))
    for table in index.collection.tables:
        table.forget_history()


@pytest.fixture
def location(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format1.zip"), tmp_path)
    return tmp_path


def test_format_1_is_read(index, monkeypatch):
    monkeypatch.setattr(knn, "FEW_ROWS", 0)
    assert index.collection.contents["views"].row_map().version.indexed
    assert index.names() == ["indexed", "recent", "twin"]
    entry = index.scan().videos[0].entry
    assert (entry.labels, entry.recorded_at.seconds, entry.origin) == ({"channel": "één"}, 10**9, "host")
    assert not any(video.header.deblocked for video in index.scan().videos)
    queries = np.eye(256, dtype="<f2")[[3, 23, 44]]
    assert index.hits(queries) == [(0, "indexed", 6.0), (2, "recent", 8.0), (2, "twin", 8.0)]
    for chunk, expected in zip(index.chunks("indexed"), as_read(pinned(0)), strict=True):
        assert np.array_equal(tracks.unpack_motion(chunk.motion_track), MOTION)
        assert np.array_equal(tracks.unpack_sound(chunk.sound_track), SOUND)
        expected.motion_track, expected.sound_track = chunk.motion_track, chunk.sound_track
        assert chunk == expected


def test_format_1_becomes_the_present_format_at_the_first_write(index, location):
    before = list(index.scan().videos)
    assert index.collection.catalogue.latest().metadata.format == 1
    index.store("zero", fingerprint(1), revision="7")
    for table in index.collection.tables:
        if table.name not in ("projections", "concepts", *index.collection.derived):
            stored = lance.dataset(table.uri)
            assert (stored.schema, stored.data_storage_version) == (table.schema, "2.2")
    other = Index(location)
    *after, new = other.scan().videos
    assert (after, new.entry.revision, other.collection.catalogue.latest().metadata.format) == (before, "7", 2)
    assert lance.dataset(other.collection.catalogue.table.uri).to_table().num_rows == 4
    other.assert_whole("zero", 1)
