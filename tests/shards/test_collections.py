"""Queries over several collections, their own index replicas, and a shard that is down."""

import asyncio
import csv
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import grpc
import pytest
from benchmarks.cluster import Server

import clipmatch
from clipmatch import InLibrary, errors
from clipmatch.concepts.records import Annotation
from clipmatch.looks import Mark
from clipmatch.v1 import skim_pb2
from clipmatch.v1.gateway_pb2_grpc import GatewayServiceStub
from tests import footage

ADMIN, READER = "a" * 20, "r" * 20
TOKENS = f"""
admin = {{ token = "{ADMIN}", access = "write", collections = ["*"] }}
reader = {{ token = "{READER}", access = "read", collections = ["tv-o*", "whole"] }}
"""
EVENING = datetime(2026, 3, 2, 20, tzinfo=UTC)


@pytest.fixture(scope="module")
def archive(tmp_path_factory, media):
    """`whole` holds what `tv-old` and `tv-new` hold together. `tv-old` has an index of its own."""
    folder = tmp_path_factory.mktemp("shards")
    (folder / "tokens").write_text(TOKENS)
    index = Server(folder / "index.log", "index", "--library", folder / "library", "--collections", "tv-o*")
    options = "--library", folder / "library", "--tokens", folder / "tokens", f"--index-group=tv-o*={index.address}"
    song = footage.tune(5, 12)
    radio = footage.write(folder / "radio.wav", sound=song, sound_codec="pcm_s16le")
    jingle = footage.write(folder / "jingle.wav", sound=song[..., : song.shape[-1] // 2], sound_codec="pcm_s16le")
    held = {
        "tv-old": {"monday": media.monday, "radio": radio},
        "tv-new": {"copy": media.monday, "tuesday": media.tuesday, "radio again": radio},
    }
    with (
        Server(folder / "log", *options) as server,
        index,
        clipmatch.connect(server.address, token=ADMIN, retries=0) as library,
    ):
        for collection, files in held.items():
            for name, file in files.items():
                for each in map(library.in_collection, (collection, "whole")):
                    each.add(file, name=name)
                    each.attach(name, "notes", [Annotation(1, 2, tags=["goal"] + ["foul"] * (name == "tuesday"))])
        yield SimpleNamespace(
            server=server,
            index=index,
            jingle=jingle,
            library=library,
            one=library.in_collection("whole"),
            several=library.in_collection("tv-*"),
        )


def without_collections(value):
    if isinstance(value, dict):
        return {key: without_collections(each) for key, each in value.items() if key != "collection"}
    if isinstance(value, list):
        return [without_collections(each) for each in value]
    return round(value, 4) if isinstance(value, float) else value


QUERIES = {
    "search": lambda library, media, _: library.search(media.spot),
    "search for a video": lambda library, *_: library.search(InLibrary("tuesday")),
    "search by sound": lambda library, _, archive: library.search(archive.jingle),
    "trace": lambda library, media, _: library.trace(media.montage),
    "similar clips": lambda library, media, _: library.similar(media.spot, top=3),
    "similar with marks": lambda library, media, _: library.similar(
        media.still, by=["neural", "colour"], top=6, like=[Mark("tuesday", 0, 2)], unlike=[Mark("monday", 0, 2)]
    ),
    "find": lambda library, *_: library.find("goal OR cut", limit=12),
    "list": lambda library, *_: library.videos(),
}


@pytest.mark.parametrize("query", QUERIES)
def test_shards_give_the_results_of_one_collection_and_say_where_each_is(archive, media, query):
    one, several = (
        [result.to_dict() for result in QUERIES[query](library, media, archive)]
        for library in (archive.one, archive.several)
    )
    assert len(one) > 1
    assert without_collections(several) == without_collections(one)
    assert {row["collection"] for row in one} == {"whole"}
    assert all(row["collection"] == ("tv-old" if row["video"] in ("monday", "radio") else "tv-new") for row in several)


def test_the_vocabulary_is_that_of_all(archive):
    assert [each.text for each in archive.several.find("foul OR zeppelinn").unknown] == ["zeppelinn"]
    assert [(each.name, each.videos) for each in archive.several.concepts(source="tag")] == [("goal", 5), ("foul", 1)]


def test_the_query_is_decoded_described_and_matched_once(archive, media):
    seen = len(archive.server.lines())
    assert len(archive.several.search(media.spot)) == 3
    archive.several.status()  # by now the search is in the log
    methods = [line.get("method") for line in archive.server.lines()[seen:]]
    assert [methods.count(method) for method in ("Segment", "Describe", "FindMatches")] == [1, 1, 1]


def test_a_pattern_stands_only_for_what_the_token_may_read(archive, media):
    with clipmatch.connect(archive.server.address, token=READER, collection="tv-*") as reader:
        assert reader.collections() == ["tv-old", "whole"]
        assert [match.collection for match in reader.search(media.spot)] == ["tv-old"]
        assert {finding.collection for finding in reader.find("goal")} == {"tv-old"}
        with pytest.raises(errors.NotFoundError, match="No collection fits tv-n"):
            list(reader.in_collection("tv-n*").search(media.spot))
        with pytest.raises(errors.PermissionDeniedError):
            list(reader.in_collection(["tv-old", "tv-new"]).search(media.spot))
        with pytest.raises(errors.PermissionDeniedError, match="read-only"):
            reader.drop_collection("tv-old")


def test_a_skim_compares_only_with_what_the_token_may_read(archive):
    def likely_videos(samples):
        options = skim_pb2.LikelyRangesOptions(collection="whole", query_video="monday", sample_collection=samples)
        requests = iter([skim_pb2.FindLikelyRangesRequest(options=options)])
        with grpc.insecure_channel(archive.server.address) as channel:
            answer = GatewayServiceStub(channel).FindLikelyRanges(
                requests, metadata=[("authorization", f"Bearer {READER}")]
            )
        return {each.video for each in answer.ranges}

    assert "monday" in likely_videos("tv-old")
    for samples, code in {"tv-new": "PERMISSION_DENIED", "tv-n*": "INVALID_ARGUMENT"}.items():
        with pytest.raises(grpc.RpcError) as raised:
            likely_videos(samples)
        assert raised.value.code().name == code


def test_slips_are_errors_and_not_empty_answers(archive, media):
    with pytest.raises(errors.NotFoundError, match="No collection is named tv-odl"):
        archive.library.in_collection(["tv-new", "tv-odl"]).find("goal")
    with pytest.raises(errors.InvalidInputError, match="lower-case"):
        archive.library.in_collection("TV-*").find("goal")
    several = archive.several
    for change in (lambda: several.add(media.spot), lambda: several.remove("monday"), several.duplicates):
        with pytest.raises(errors.InvalidInputError, match="takes one collection"):
            change()
    with pytest.raises(errors.InvalidInputError, match="takes one collection"):
        several.drop_collection("tv-*")
    assert several.status().videos == 5


def test_namesakes_are_told_apart_and_an_airing_may_span_two_collections(archive, cli, media, tmp_path, monkeypatch):
    monkeypatch.setenv("CLIPMATCH_TOKEN", ADMIN)
    spot = footage.clip([1, 2, 3])
    for year, (frames, seconds) in {"2025": (spot[:75], 0), "2026": (spot[75:], 3)}.items():
        moment = EVENING + timedelta(seconds=seconds)
        file = footage.write(tmp_path / f"{year}.mp4", frames)
        archive.library.in_collection(f"year-{year}").add(file, name="rec", recorded_at=moment)
    years = archive.library.in_collection("year-*")
    [airing] = years.airings(media.spot)
    assert (airing.collection, airing.complete, airing.ended_at) == ("year-2025", True, EVENING + timedelta(seconds=6))
    with pytest.raises(errors.InvalidInputError, match="year-2025 and year-2026 have different videos named rec"):
        years.get("rec")

    where = "--server", archive.server.address, "--collection", "year-2025", "--collection", "year-2026"
    done = cli("search", media.spot, *where, "--output", tmp_path / "found.csv")
    assert all(word in done.stdout for word in ("COLLECTION", "year-2025", "year-2026")), done.stderr
    with (tmp_path / "found.csv").open(encoding="utf-8-sig") as table:
        assert sorted(row["collection"] for row in csv.DictReader(table)) == ["year-2025", "year-2026"]


def test_pages_of_several_collections_lose_no_video(archive, media):
    names = {"page-a": [f"{n:02}" for n in range(0, 24, 2)], "page-b": [f"{n:02}" for n in range(0, 24, 3)]}
    image = media.still.read_bytes()
    for collection, own in names.items():
        for name in own:
            archive.library.in_collection(collection).add(image, name=name)
    listed = [(video.name, video.collection) for video in archive.library.in_collection("page-?").videos()]
    assert listed == sorted((name, collection) for collection, own in names.items() for name in own)


def test_asyncio_lists_searches_and_drops(archive, media):
    async def work():
        async with clipmatch.aio.connect(archive.server.address, token=ADMIN, collection=["tv-new", "gone"]) as library:
            await library.in_collection("gone").add(media.still)
            before = await library.collections("g*"), {video.collection for video in await library.videos()}
            return before, await library.drop_collection("gone"), await library.collections("g*")

    assert asyncio.run(work()) == ((["gone"], {"gone", "tv-new"}), 1, [])


def test_a_shard_that_is_down_makes_each_answer_incomplete(archive, cli, media, monkeypatch):
    monkeypatch.setenv("CLIPMATCH_TOKEN", ADMIN)
    several = archive.several
    assert several.search(media.spot).report.incomplete == ()
    archive.index.kill()
    for query in (several.search, several.trace, several.similar):
        results = query(media.spot)
        assert {result.collection for result in results} == {"tv-new"}
        [cause] = results.report.incomplete
        assert cause.startswith("The collection tv-old could not be searched. Cannot reach the index")
    done = cli("find", "goal", "--server", archive.server.address, "--collection", "tv-*", "--json")
    assert (done.returncode, {row["collection"] for row in done.rows}) == (3, {"tv-new"})
    assert "tv-old could not be searched" in done.stderr
    status = several.status()
    assert [name for name, state in status.services.items() if state != "serving"] == ["index tv-o*"]
    # These could only be wrong: a short list, "no such video", and "nothing found".
    alone = archive.library.in_collection("tv-old")
    for ask in (lambda: list(several.videos()), lambda: several.get("monday"), lambda: alone.find("goal")):
        with pytest.raises(errors.UnavailableError):
            ask()
