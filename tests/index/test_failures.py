import os
import resource
import shutil
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest
from benchmarks.cluster import free_addresses
from benchmarks.seaweed import Seaweed, s3_environment

from clipmatch.errors import ExhaustedError, InvalidInputError, PreconditionError, UnavailableError
from clipmatch_services.index.catalogue.catalogue import Change
from clipmatch_services.index.maintenance.upkeep import maintain
from tests.index.fingerprints import Index, fingerprint, vectors

TEARS = {
    "empty": lambda content: b"",
    "half": lambda content: content[: len(content) // 2],
    "zeros": lambda content: bytes(len(content)),
    "hole": lambda content: bytes(len(content) - 16) + content[-16:],
}


def newest_manifest(library, table):
    return min(Path(library, "default", f"{table}.lance/_versions").glob("*.manifest"))


@contextmanager
def room_for(size):
    """Has the kernel refuse longer files: the nearest thing to a full disk that needs no privileges."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("table", ["videos", "chunks", "views"])
@pytest.mark.parametrize("tear", TEARS)
def test_a_torn_last_commit_is_mended(tmp_path, table, tear):
    for seed in (1, 2):
        Index(tmp_path).store(str(seed), fingerprint(seed))
    manifest = newest_manifest(tmp_path, table)
    manifest.write_bytes(TEARS[tear](manifest.read_bytes()))
    (manifest.parent / "latest_version_hint.json").write_bytes(b"")
    index = Index(tmp_path)
    index.store("3", fingerprint(3))
    for seed in (1, 2, 3):
        index.assert_whole(str(seed), seed)


@pytest.mark.parametrize("table", ["videos", "chunks", "views"])
def test_a_commit_that_was_cut_off_is_dropped(tmp_path, table):
    running = Index(tmp_path)
    running.store("1", fingerprint(1))
    manifest = newest_manifest(tmp_path, table)
    manifest.with_stem(str(int(manifest.stem) - 1)).touch()
    running.store("2", fingerprint(2))
    for seed in (1, 2):
        Index(tmp_path).assert_whole(str(seed), seed)


@pytest.mark.parametrize("lost", ["chunks.lance/data/*", "views.lance/data/*", "videos.lance/data/*"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda file: file.write_bytes(b"")], ids=["deleted", "emptied"])
def test_damage_past_mending_is_named(tmp_path, lost, damage):
    Index(tmp_path).store("a", fingerprint(1))
    for file in (tmp_path / "default").glob(lost):
        damage(file)
    with pytest.raises(PreconditionError, match=r"is damaged\. Restore it from a backup"):
        Index(tmp_path).assert_whole("a", 1)


def test_everything_is_flushed_before_an_add_is_acknowledged(tmp_path, monkeypatch):
    flushed, fsync = set(), os.fsync
    monkeypatch.setattr(os, "fsync", lambda file: (flushed.add(os.fstat(file).st_ino), fsync(file)))
    Index(tmp_path / "new/library").store("a", fingerprint(1))
    files = [*tmp_path.rglob("data/*"), *tmp_path.rglob("*.manifest")]
    needed = {path for file in files for path in (file, *file.parents) if path.is_relative_to(tmp_path)}
    assert len(files) == 12
    assert [path for path in needed if path.stat().st_ino not in flushed] == []


@pytest.mark.parametrize("room", [0, 300, 3000, 100_000])
def test_a_full_disk_loses_nothing(tmp_path, room):
    index = Index(tmp_path)
    index.store("a", fingerprint(1))
    with room_for(room):
        with pytest.raises(ExhaustedError, match="disk is full"):
            index.store("b", fingerprint(2, 60, jpeg_bytes=1))
        index.assert_whole("a", 1)
    assert Index(tmp_path).names() == ["a"]
    index.store("b", fingerprint(2))
    maintain(index.collection)
    for seed, name in enumerate("ab", 1):
        Index(tmp_path).assert_whole(name, seed)


@pytest.mark.parametrize("videos", [0, 1, 2, 3])
def test_a_server_follows_a_folder_that_is_deleted_and_made_again(tmp_path, videos):
    running = Index(tmp_path / "library")
    for seed in (10, 11):
        running.store(str(seed), fingerprint(seed))
    running.assert_whole("10", 10)
    shutil.rmtree(tmp_path / "library")
    for seed in range(videos):
        Index(tmp_path / "library").store(str(seed), fingerprint(seed))
    running.store(str(videos), fingerprint(videos))
    for index in (running, Index(tmp_path / "library")):
        assert index.names() == [str(seed) for seed in range(videos + 1)]
        for seed in range(videos + 1):
            index.assert_whole(str(seed), seed)


def test_a_newer_format_is_refused(index, location):
    index.store("a", fingerprint(1))
    with pytest.raises(PreconditionError):
        index.collection.catalogue.change(lambda snapshot: Change(replace(snapshot.metadata, format=3)))
    other = Index(location)
    for call in (other.names, lambda: other.store("b", fingerprint(2)), lambda: other.hits(vectors(1))):
        with pytest.raises(PreconditionError, match=r"has format 3, .* Upgrade clipmatch"):
            call()


def test_a_library_is_a_folder_or_on_s3(tmp_path):
    (tmp_path / "film.mp4").write_text("film")
    for call in (Index.names, lambda index: index.store("a", fingerprint(1))):
        with pytest.raises(PreconditionError, match="not a folder"):
            call(Index(tmp_path / "film.mp4"))
    with pytest.raises(InvalidInputError, match="a folder or an s3:// URL"):
        Index("memory://library")


def test_a_store_that_does_not_answer_is_not_taken_for_an_empty_one(monkeypatch):
    for name, value in s3_environment(free_addresses(1)[0].rpartition(":")[2], "secret").items():
        monkeypatch.setenv(name, value)
    with pytest.raises(UnavailableError, match="s3://bucket/library cannot be reached"):
        Index("s3://bucket/library").names()


@pytest.mark.deployed
def test_a_missing_bucket_and_a_wrong_key_are_named(bucket, monkeypatch):
    assert Index(bucket).names() == []
    with pytest.raises(PreconditionError, match="bucket that does not exist"):
        Index("s3://elsewhere/library").names()
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(PreconditionError, match="refuses access"):
        Index(bucket).names()


@pytest.mark.deployed
def test_work_goes_on_when_the_store_is_back(tmp_path, monkeypatch):
    with Seaweed(tmp_path) as store:
        for name, value in store.environment.items():
            monkeypatch.setenv(name, value)
        index = Index(store.new_library())
        index.store("a", fingerprint(1))
        store.kill()
        for call in (lambda: index.store("b", fingerprint(2)), lambda: index.hits(vectors(1))):
            with pytest.raises(UnavailableError, match="cannot be reached"):
                call()
        store.start()
        index.store("b", fingerprint(2))
        for seed, name in enumerate("ab", 1):
            index.assert_whole(name, seed)
