"""Media in a bucket of a real S3 server."""

from types import SimpleNamespace
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest
from benchmarks import bucket_kills
from benchmarks.cluster import free_addresses
from benchmarks.seaweed import Relay, Seaweed

import clipmatch
from clipmatch import errors
from clipmatch.buckets import S3Object, media_objects, reader
from clipmatch.web.server import serving
from tests import footage

pytestmark = pytest.mark.deployed

SUBTITLES = b"1\n00:00:01,000 --> 00:00:02,000\nZeppelin\n"
AWKWARD = "tv/a b+c%20?d#é&$(x)'[1].mp4"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with Seaweed(tmp_path_factory.mktemp("seaweed")) as store:
        store.bucket = store.new_bucket()
        yield store


@pytest.fixture
def bucket(store, monkeypatch):
    """An empty bucket, reached through a relay. The server of these tests has no credentials."""
    name, client = store.bucket, store.client
    for each in client.list_objects_v2(Bucket=name).get("Contents", ()):
        client.delete_object(Bucket=name, Key=each["Key"])

    def put(key, data):
        client.put_object(Bucket=name, Key=key, Body=data if isinstance(data, bytes) else data.read_bytes())
        return f"s3://{name}/{key}"

    def fetched():
        sizes, relay.requests = relay.fetched(name), []
        return sizes

    with Relay(store) as relay:
        for variable, value in relay.environment.items():
            monkeypatch.setenv(variable, value)
        yield SimpleNamespace(
            url=f"s3://{name}",
            relay=relay,
            put=put,
            fetched=fetched,
            delete=lambda key: client.delete_object(Bucket=name, Key=key),
        )


@pytest.fixture
def library(server, collection):
    with clipmatch.connect(server.address, collection=collection) as library:
        yield library


@pytest.fixture
def command(server, cli, collection):
    return lambda *arguments: cli(*arguments, "--server", server.address, "--collection", collection, "--json")


def test_a_prefix_is_added_as_a_folder_is_and_read_once(bucket, library, command, media):
    for key in ("tv/.hidden/a.mp4", "tv/proxies/a.mp4", "tv2/a.mp4", "tv/notes.txt"):
        bucket.put(key, media.spot)
    bucket.put("tv/monday.en.srt", SUBTITLES)
    names = sorted([bucket.put("tv/monday.mp4", media.monday), bucket.put(AWKWARD, media.tuesday)])
    added = command("add", f"{bucket.url}/tv", "--exclude", "proxies")
    assert (added.returncode, added.stderr, sorted(row["video"] for row in added.rows)) == (0, "", names)
    sizes = {"tv/monday.mp4": media.monday.stat().st_size, AWKWARD: media.tuesday.stat().st_size}
    assert bucket.fetched() == sizes | {"tv/monday.en.srt": len(SUBTITLES)}
    assert [finding.video for finding in library.find("zeppelin")] == names[1:]

    assert [library.add(name).name for name in names] == names  # by its headers, each is as it was in the listing
    assert bucket.fetched().keys() == {"tv/monday.en.srt"}
    assert sorted(match.video for match in library.search(f"{bucket.url}/tv2/a.mp4")) == names
    bucket.delete("tv/monday.en.srt")
    library.add(names[1])
    assert library.find("zeppelin") == []
    assert sorted(row["video"] for row in command("remove", f"{bucket.url}/tv/").rows) == names


def test_moves_changes_and_deletions_are_followed(bucket, library, media):
    library.add(bucket.put("in/a.mp4", media.monday), labels={"client": "one"})
    bucket.delete("in/a.mp4")
    moved = bucket.put("kept/a.mp4", media.monday)
    bucket.fetched()
    assert [library.add(each).labels for each in media_objects(bucket.url)] == [{"client": "one"}]
    assert ([video.name for video in library.videos()], bucket.fetched()) == ([moved], {})

    assert library.add(bucket.put("copy.mp4", media.monday)).labels == {}
    assert library.add(bucket.put("copy.mp4", media.tuesday)).duration == 10
    bucket.delete("kept/a.mp4")
    assert {match.video: match.video_info.file_missing for match in library.search(media.spot)} == {
        moved: True,
        f"{bucket.url}/copy.mp4": False,
    }
    assert [video.name for video in library.missing()] == [moved]


def test_an_object_that_is_overwritten_while_it_is_read_is_read_again(bucket, library, media, monkeypatch):
    monkeypatch.setattr(reader, "MAX_RANGE_BYTES", 8192)
    url = bucket.put("a.mp4", media.monday)
    bucket.relay.on_request = lambda: len(bucket.relay.requests) == 3 and bucket.put("a.mp4", media.tuesday)
    video = library.add(url)
    assert (video.duration, video.size_bytes) == (10, media.tuesday.stat().st_size)


def test_slips_are_errors_and_make_nothing_missing(bucket, library, command, media, monkeypatch, caplog):
    url = library.add(bucket.put("tv/a.mp4", media.spot)).name
    slips = {
        f"{bucket.url}x/tv": "There is no bucket",
        f"{bucket.url}/t": "no such object, and none that begins with t/",
        "s3://my bucket/tv": "cannot be the name of a bucket",
        "s3://": "s3://BUCKET/KEY",
    }
    done = command("add", *slips)
    assert (done.returncode, done.rows) == (1, [])
    for (slip, cause), line in zip(slips.items(), done.stderr.splitlines(), strict=True):
        assert line.startswith(f"clipmatch: {slip}: ")
        assert cause in line
    assert library.missing() == []
    assert not S3Object.parse(f"{bucket.url}x/tv/a.mp4").is_missing()

    bucket.delete("tv/a.mp4")
    with monkeypatch.context() as patch:
        patch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
        assert (library.missing(), "cannot be checked" in caplog.text) == ([], True)
        with pytest.raises(errors.InvalidInputError, match="refuses access"):
            media_objects(bucket.url)
    with monkeypatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", f"http://{free_addresses(1)[0]}")
        assert library.missing() == []
        assert not S3Object.parse(url).is_missing()
    assert [video.name for video in library.missing()] == [url]


def test_a_long_list_takes_few_requests(bucket, library, media):
    keys = [f"{folder}{number:02}.png" for folder in ("a", "a/") for number in range(25)]
    for key in keys:
        library.add(bucket.put(key, media.still))
    for key in keys[3::20]:
        bucket.delete(key)
    bucket.fetched()
    assert [video.name for video in library.missing()] == sorted(f"{bucket.url}/{key}" for key in keys[3::20])
    assert len(bucket.relay.requests) < 35


def test_cut_and_the_player_fetch_little_and_never_another_version(bucket, library, command, media, tmp_path):
    padded = media.monday.read_bytes() + (8_000_008).to_bytes(4) + b"free" + bytes(8_000_000)
    url = library.add(bucket.put(AWKWARD, padded)).name
    bucket.fetched()
    [written] = command("cut", url, "--start", 4, "--end", 10, "--output", tmp_path / "spot.mp4").rows
    assert bucket.fetched().total() < len(padded) / 3
    clipmatch.cut(media.monday, tmp_path / "local.mp4", start=4, end=10)
    assert (written["frames"], (tmp_path / "spot.mp4").read_bytes()) == (150, (tmp_path / "local.mp4").read_bytes())

    with serving(library) as site:
        preview = f"{site.url}preview?{urlencode({'video': url, 'start': 4, 'end': 5})}"
        played = build_opener(ProxyHandler({})).open(preview)
        assert (played.headers["Frame-Times"].count(",") + 1, len(played.read()) > 1000) == (25, True)
        assert bucket.fetched().total() < len(padded) / 3
        bucket.put(AWKWARD, padded[:-1] + b"x")
        with pytest.raises(OSError, match="HTTP Error 4") as refused:
            build_opener(ProxyHandler({})).open(preview)
        assert b"The object has changed" in refused.value.read()


def test_a_clip_is_not_cut_short_by_a_read_that_fails(bucket, media, tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "MAX_RANGE_BYTES", 1 << 15)
    noisy = footage.write(tmp_path / "a.ts", footage.clip([1, 2, 3]), codec_options={"crf": "2"})
    url = bucket.put("a.ts", noisy)
    assert clipmatch.cut(url, tmp_path / "whole.mp4").frames == 150
    requests = len(bucket.relay.requests)
    bucket.relay.on_request = lambda: len(bucket.relay.requests) == 2 * requests - 3 and bucket.delete("a.ts")
    with pytest.raises(errors.InvalidInputError, match=r"a\.ts: "):
        clipmatch.cut(url, tmp_path / "short.mp4")
    assert not (tmp_path / "short.mp4").exists()


def test_four_shards_that_are_killed_store_each_object_once_and_then_read_none(store, tmp_path):
    frames = footage.shot(1, 0.4)
    clips = (footage.write(tmp_path / "a.mp4", frames + number).read_bytes() for number in range(12))
    figures = bucket_kills.measure(store, {f"{number}.mp4": clip for number, clip in enumerate(clips)}, kills=1, seed=0)
    assert (figures["faults"], figures["second_run_reads_of_media"]) == ([], 0)
    assert any(figures["killed_after"])
