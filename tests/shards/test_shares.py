"""`add --shard`, and what a client makes of objects without asking a store."""

from dataclasses import replace

import pytest

import clipmatch
from clipmatch import errors
from clipmatch._client import origins
from clipmatch.buckets import S3Object
from clipmatch.cutting.files import required_file_of
from clipmatch.shards import Shard
from tests import footage


def test_shares_are_even_and_never_change():
    names = [f"s3://media/tv/{number}.ts" for number in range(2000)]
    owners = [[index for index in range(4) if name in Shard(index, 4)] for name in names]
    assert all(450 < owners.count([index]) < 550 for index in range(4))
    assert all(len(each) == 1 for each in owners)
    assert [index for [index] in owners[:12]] == [
        1,
        0,
        1,
        0,
        3,
        1,
        2,
        2,
        2,
        3,
        2,
        0,
    ]  # pods of two releases may share one bucket


def test_the_shares_of_a_folder_are_all_of_it_however_it_is_spelt(cli, server, collection, tmp_path):
    images = [str(footage.write_image(tmp_path / f"{seed}.png", footage.scene(seed, 96, 54))) for seed in range(6)]
    where = "--server", server.address, "--collection", collection, "--json"
    runs = cli("add", ".", "--shard", "0/2", *where, cwd=tmp_path), cli("add", tmp_path, "--shard", "1/2", *where)
    assert [run.returncode for run in runs] == [0, 0]
    assert sorted(row["video"] for run in runs for row in run.rows) == images


def test_shards_are_counted_from_zero(cli, tmp_path):
    done = cli("add", tmp_path, "--shard", "4/4")
    assert (done.returncode, "counted from 0" in done.stderr) == (2, True)


def test_a_key_is_text():
    url = "s3://media//a/../b?c=%20#d\n.mp4"
    assert (S3Object.parse(url).key, str(S3Object.parse(url))) == ("/a/../b?c=%20#d\n.mp4", url)


def test_an_object_of_another_store_is_not_looked_for(server, monkeypatch):
    origin = "https://private.invalid s3://media/a b.mp4"
    for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
        monkeypatch.delenv(name, raising=False)
    assert origins.file_at(origin) is None
    with clipmatch.connect(server.address) as library, pytest.raises(errors.NotFoundError, match="another store"):
        required_file_of(replace(next(library.videos()), origin=origin))
    monkeypatch.setenv("AWS_ENDPOINT_URL", "https://private.invalid/")
    assert origins.file_at(origin) == S3Object("media", "a b.mp4")
    assert origins.file_at("s3://media/a b.mp4") is None
