import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from datetime import timedelta
from functools import cache
from pathlib import Path

import pytest

from clipmatch.v1 import index_pb2 as pb
from clipmatch_services.index.maintenance import lease, upkeep
from clipmatch_services.index.maintenance.lease import sole_maintainer
from clipmatch_services.index.maintenance.maintainer import Maintainer
from clipmatch_services.index.maintenance.upkeep import maintain
from clipmatch_services.index.storage import table
from tests.index.fingerprints import Index, as_read, fingerprint, vectors


@pytest.fixture
def size(request, location):
    if location.startswith("s3://"):
        return lambda: request.getfixturevalue("seaweed").size(location)
    return lambda: sum(file.stat().st_size for file in Path(location).rglob("*") if file.is_file())


def stored_rows(index):
    return [index.collection.contents[name].row_map().version.dataset.count_rows() for name in ("chunks", "views")]


def before_publishing(index, action):
    """Runs an action once, when the index has written a video's rows and has not yet named them."""
    views = index.collection.contents["views"]

    def append(*arguments):
        del views.append
        views.append(*arguments)
        action()

    views.append = append


def test_small_files_are_merged(index, location):
    for seed in range(20):
        index.store(str(seed), fingerprint(seed))
        maintain(index.collection)
    other = Index(location)
    assert all(len(content.row_map().fragments) < 8 for content in other.collection.contents.values())
    assert stored_rows(other) == [60, 300]
    for seed in range(20):
        other.assert_whole(str(seed), seed)


def test_removed_videos_give_their_space_back(index, location, size, monkeypatch):
    for seed in range(8):
        index.store(str(seed), fingerprint(seed, jpeg_bytes=50_000))
    maintain(index.collection)
    for seed in range(6):
        index.drop(str(seed))
    maintain(index.collection)
    assert stored_rows(index) == [6, 30]
    if location.startswith("s3://"):
        monkeypatch.setattr(table, "S3_HISTORY", timedelta(seconds=3))
        time.sleep(4)
        maintain(index.collection)
    assert 2 * 750_000 < size() < 2.3 * 750_000
    Index(location).assert_whole("7", 7, jpeg_bytes=50_000)


def test_the_rows_of_a_dead_writer_are_never_seen_and_are_cleaned_up(index, location, monkeypatch):
    index.store("a", fingerprint(1))
    before_publishing(index, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        index.store("b", fingerprint(2))
    other = Index(location)
    maintain(other.collection)
    assert (other.names(), other.hits(vectors(2)), stored_rows(other)) == (["a"], [], [6, 30])
    monkeypatch.setattr(upkeep, "ABANDONED_SECONDS", -1)
    maintain(other.collection)
    assert stored_rows(other) == [3, 15]


def test_a_slow_writer_whose_rows_were_cleaned_up_writes_them_again(index, location, monkeypatch):
    monkeypatch.setattr(upkeep, "ABANDONED_SECONDS", -1)
    other, seen = Index(location), []
    other.store("a", fingerprint(1))
    before_publishing(index, lambda: (maintain(other.collection), seen.append(stored_rows(other))))
    index.store("b", fingerprint(2))
    assert seen == [[3, 15]]
    other.assert_whole("b", 2)


def test_the_same_content_from_two_writers_is_kept_once(index, location):
    before_publishing(index, lambda: Index(location).store("first", fingerprint(1)))
    index.store("second", fingerprint(1))
    assert [len(content.videos) for content in index.neighbours(vectors(1), count=5).contents] == [2]
    maintain(index.collection)
    assert stored_rows(index) == [3, 15]


def test_a_read_goes_on_after_its_file_is_compacted_away(index, location):
    index.store("long", fingerprint(1, 200, jpeg_bytes=10))
    stream = index.servicer.ReadChunks(pb.ReadChunksRequest(ranges=[{"name": "long"}], pictures=True), None)
    chunks = list(next(stream).chunks)
    other = Index(location)
    for seed in range(2, 9):
        other.store(str(seed), fingerprint(seed, 64, jpeg_bytes=10))
    maintain(other.collection)
    assert len(index.collection.contents["chunks"].row_map().fragments) == 1
    assert chunks + [chunk for part in stream for chunk in part.chunks] == as_read(fingerprint(1, 200, jpeg_bytes=10))


def test_there_is_one_maintainer_at_a_time(index, location, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 3.0)
    index.store("a", fingerprint(1))
    index.drop("a")
    with sole_maintainer(Index(location).collection) as is_held:
        assert is_held
        time.sleep(4 * location.startswith("s3://"))
        assert not maintain(index.collection)
    assert maintain(index.collection)
    assert stored_rows(index) == [0, 0]


@pytest.mark.deployed
def test_the_lease_of_a_dead_maintainer_ends(bucket):
    index = Index(bucket)
    index.store("a", fingerprint(1))
    index.drop("a")
    lease._Lease(Index(bucket).collection.catalogue)._extend(2)
    assert not maintain(index.collection)
    time.sleep(2)
    assert maintain(index.collection)


def test_a_command_finishes_its_maintenance_before_it_ends(index):
    with closing(Maintainer(index.library, embedded=True)) as maintainer:
        index.store("a", fingerprint(1))
        index.drop("a")
        maintainer.wake()
    assert stored_rows(index) == [0, 0]


@pytest.mark.usefixtures("eager_index")
@pytest.mark.parametrize("replicas", ["one", "many"])
@pytest.mark.slow
def test_writers_readers_and_maintainers_run_side_by_side(location, monkeypatch, replicas):
    replica = cache(Index) if replicas == "one" else Index
    if location.startswith("s3://"):  # as when a lease has run out under a maintainer that is only slow
        monkeypatch.setattr(upkeep, "sole_maintainer", lambda _: nullcontext(True))
    writers, videos, done = 3, 4, threading.Event()
    acknowledged = []
    replica(location)

    def write(writer):
        index = replica(location)
        for seed in range(writer * videos, (writer + 1) * videos):
            index.store(str(seed), fingerprint(seed, 40, jpeg_bytes=1))
            index.store(f"copy of {seed}", fingerprint(seed, 40, jpeg_bytes=1))
            index.drop(f"copy of {seed}")
            if seed % 4 == 3:
                index.drop(str(seed))
            else:
                acknowledged.append(seed)
            maintain(index.collection)

    def read():
        index, reads = replica(location), 0
        while not done.wait(0.02):
            for seed in acknowledged[:1] + acknowledged[-1:]:
                index.assert_whole(str(seed), seed, 40, jpeg_bytes=1)
                reads += 1
        return reads

    with ThreadPoolExecutor(writers + 3) as pool:
        readers = [pool.submit(read) for _ in range(3)]
        try:
            list(pool.map(write, range(writers)))
        finally:
            done.set()
    assert all(reader.result() for reader in readers)
    index = Index(location)
    maintain(index.collection)
    assert index.names() == sorted(str(seed) for seed in range(writers * videos) if seed % 4 != 3)
    for seed in acknowledged:
        index.assert_whole(str(seed), seed, 40, jpeg_bytes=1)
