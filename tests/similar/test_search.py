"""Through the SDK and the command, on a real server."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import lance
import numpy as np
import pytest

import clipmatch
from clipmatch import Filter, InLibrary
from clipmatch.errors import InvalidInputError, NotFoundError, PreconditionError
from clipmatch.looks import DESCRIPTORS, FEEDBACK, Mark, Profile
from clipmatch.v1 import looks_pb2
from tests import footage

COLLECTION = "look-alikes"


def hiss(seed, seconds):
    return np.random.default_rng(seed).normal(0, 0.1, seconds * footage.SAMPLE_RATE)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """`query` shows other moments of the scenes 11, 12 and 13, which `show` has at [2, 8)."""
    folder = tmp_path_factory.mktemp("look-alikes")
    later = np.concatenate([footage.shot(seed, 4)[60:] for seed in (11, 12, 13)])
    return SimpleNamespace(
        show=footage.write(folder / "show.mp4", footage.clip([14, 11, 12, 13, 15]), sound=footage.tune(1, 10)),
        mute=footage.write(folder / "mute.mp4", footage.clip([16, 17])),
        photo=footage.write_image(folder / "photo @1.png", footage.scene(18)),
        rain=footage.write(folder / "rain.m4a", sound=hiss(1, 3)),
        query=footage.write(folder / "query.mp4", later, sound=footage.tune(2, 4.8)),
        still=footage.write_image(folder / "still.png", footage.shot(12, 3)[-1]),
        shower=footage.write(folder / "shower.m4a", sound=hiss(2, 2)),
    )


@pytest.fixture(scope="module")
def library(server, files):
    with clipmatch.connect(server.address, collection=COLLECTION) as library:
        for file in (files.show, files.mute, files.photo, files.rain):
            library.add(file)
        yield library


def places(results):
    return [(Path(each.video).stem, round(each.start), round(each.end)) for each in results]


def test_a_clip_finds_other_takes_of_its_shots(library, files):
    best = library.similar(files.query)[0]
    assert places([best]) == [("show", 2, 8)]
    assert [round(pair.start) for pair in best.pairs] == [2, 4, 6]
    assert (best.order, best.interference) == (1, 1)
    assert best.score == pytest.approx(0.4 * best.vision + 0.6)


@pytest.mark.parametrize("by", [(), "colour", "classic", ["neural", "texture"], "shots"])
def test_an_image_finds_its_shot(library, files, by):
    results = library.similar(files.still, by=by, top=3)
    assert places(results)[0] == ("show", 4, 6)
    assert 1 >= results[0].score >= results[1].score >= results[2].score >= 0


def test_one_shot_is_ranked_without_pairing(library, files):
    assert list(library.similar(files.query, end=1)) == list(library.similar(files.query, end=1, by="neural"))


def test_one_shot_of_over_a_minute_is_still_one_shot(library, tmp_path):
    long = footage.write(tmp_path / "long.mp4", footage.shot(12, 75, rate=5), rate=5)
    assert len(library.shots(long)) == 1
    found = library.similar(long)
    assert places(found)[0] == ("show", 4, 6)
    assert list(found) == list(library.similar(long, by="neural"))


def test_a_sound_finds_a_sound_and_nothing_silent(library, files):
    found = places(library.similar(files.shower))
    assert found[0] == ("rain", 0, 3)
    assert {name for name, _, _ in found} == {"rain", "show"}


def test_fusion_keeps_silent_items_and_says_when_the_query_is_silent(library, files):
    fused = places(library.similar(files.query, by=["neural", "sound"], whole=True))
    assert fused[0] == ("show", 0, 10)
    assert {name for name, _, _ in fused} == {"show", "mute", "photo @1", "rain"}
    silent = library.similar(files.still, by=["neural", "sound"])
    assert list(silent) == list(library.similar(files.still))
    assert "no sound" in silent.report.notice


@pytest.mark.parametrize("by", DESCRIPTORS)
def test_a_range_of_the_library_does_not_find_itself(library, by):
    found = places(library.similar(InLibrary("show.mp4"), by=by, start=4, end=6))
    assert ("show", 4, 6) not in found
    assert by == "shots" or ("show", 2, 4) in found


def test_a_query_with_nothing_in_it_says_so(library, media):
    results = library.similar(media.black)
    assert not results
    assert "nothing is like it" in results.report.notice


@pytest.mark.parametrize("method", FEEDBACK)
def test_the_liked_rise_and_the_unliked_go(library, files, method):
    first = library.similar(files.still)
    second = library.similar(first.profile, like=[first[-1]], unlike=[str(first[1].mark)], feedback=method)
    assert places(first)[-1] in places(second)[:2]
    assert set(places(second)) == set(places(first)) - set(places([first[1]]))


def test_feedback_on_clips_gives_clips(library, files):
    first = library.similar(files.query)
    liked = library.similar(files.query, like=first[0])
    assert places(liked)[0] == ("show", 2, 8)
    assert liked[0].score > first[0].score
    assert ("show", 2, 8) not in places(library.similar(files.query, unlike=first[0]))


def test_a_profile_carries_what_was_learned_to_another_library(library, files, server, collection):
    learned = library.similar(files.still, like=[Mark(str(files.photo))])
    with clipmatch.connect(server.address, collection=collection) as other:
        other.add(files.mute)
        other.add(files.photo)
        [found] = other.similar(learned.profile, top=1)
    assert found.video == str(files.photo)
    assert found.score == pytest.approx(next(each.score for each in learned if each.video == found.video), abs=0.01)


def test_auto_learns_from_near_results_but_not_from_a_copy(files, server, collection, tmp_path):
    with clipmatch.connect(server.address, collection=collection) as library:
        for number, frame in enumerate([*footage.shot(12)[::20], *footage.clip([1, 2, 3, 4], 0.04)]):
            library.add(footage.write_image(tmp_path / f"{number}.png", frame))
        without_copy = library.similar(files.still, auto=True, top=3)
        assert {name for name, _, _ in places(without_copy)} == {"0", "1", "2"}
        assert len(looks_pb2.Profile.FromString(without_copy.profile.data).facets[0].network.widths) > 1
        library.add(files.still)
        assert library.similar(files.still, auto=True).profile == without_copy.profile


def test_a_filter_restricts_results_but_not_marks(library, files):
    results = library.similar(files.still, by="classic", like=["show.mp4@2-4"], where=Filter("mute.*"), whole=True)
    assert places(results) == [("mute", 0, 4)]


def test_looks_are_made_once_on_request_and_follow_the_library(files, tmp_path):
    table = tmp_path / "default" / "looks-colour-1-shots.lance"
    with clipmatch.open(tmp_path) as library:
        library.add(files.mute)
        assert not table.exists()
        with ThreadPoolExecutor(3) as pool:
            assert list(pool.map(lambda _: len(library.similar(files.still, by="colour")), range(3))) == [2] * 3
        assert lance.dataset(table).count_rows() == 2
        library.add(files.show)
        library.remove(files.mute)
        assert {each.video for each in library.similar(files.still, by="colour")} == {str(files.show)}
    assert lance.dataset(table).count_rows() == 5


def test_bad_requests_name_their_cause(library, files):
    stale = looks_pb2.Profile.FromString(library.similar(files.still).profile.data)
    stale.facets[0].kind.version += 1
    for query, options, error, words in [
        (files.still, {"by": "smell"}, InvalidInputError, "Choose from shots, classic"),
        (files.still, {"feedback": "guess"}, InvalidInputError, "arbfn"),
        (files.still, {"like": ["gone.mp4@1-2"]}, NotFoundError, "gone.mp4"),
        (files.still, {"like": ["show.mp4@5-2"]}, InvalidInputError, "end after its start"),
        (files.still, {"like": ["show.mp4@50-60"]}, InvalidInputError, "show.mp4"),
        (files.query, {"start": 100}, InvalidInputError, "ends"),
        (b"not a video" * 99, {}, InvalidInputError, ""),
        (Profile(b"\xff"), {}, InvalidInputError, "damaged"),
        (Profile(stale.SerializeToString()), {}, PreconditionError, "version"),
    ]:
        with pytest.raises(error, match=words or "."):
            list(library.similar(query, **options))


@pytest.mark.parametrize("mark", [Mark("a@b.mp4"), Mark("a@1-2", 0.5, 2), Mark("a", 3)])
def test_a_mark_reads_back(mark):
    assert Mark.parse(str(mark)) == mark


@pytest.mark.usefixtures("library")
def test_asyncio(server, files):
    async def ask():
        async with clipmatch.aio.connect(server.address, collection=COLLECTION) as library:
            return await library.similar(files.still, top=1)

    assert places(asyncio.run(ask())) == [("show", 4, 6)]


@pytest.mark.usefixtures("library")
def test_the_command_prints_marks_that_it_takes_back(cli, server, files):
    common = "similar", files.still, "--server", server.address, "--collection", COLLECTION, "--by", "neural+color"
    mark = cli(*common, "--top", 1).stdout.split()[-1]
    assert mark == f"{files.show}@4.000-6.000"
    rows = cli(*common, "--unlike", mark, "--like", files.photo, "--top", 2, "--json").rows
    assert [row["query"] for row in rows] == [str(files.still)] * 2
    assert rows[0]["video"] == str(files.photo)
    assert rows[0].keys() >= {"start", "end", "score"}
    assert cli(*common, "--by", "smell").returncode == 2
