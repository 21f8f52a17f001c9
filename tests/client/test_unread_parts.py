"""What is not decoded reaches the user, and a programme that was passed over can be chosen."""

import json

import pytest

import clipmatch
from tests import footage
from tests.segmentation.test_transport import multiplex

NOTICE = "only programme 1 was read, and not 7; choose another with --program"


@pytest.fixture(scope="module")
def channels(tmp_path_factory):
    return multiplex(tmp_path_factory.mktemp("channels"))


@pytest.fixture(scope="module")
def clip_of_seven(tmp_path_factory):
    return footage.write(tmp_path_factory.mktemp("clip") / "clip.mp4", footage.shot(2))


def test_add_names_the_other_programmes_and_stores_each_by_itself(cli, server, collection, channels, clip_of_seven):
    target = "--server", server.address, "--collection", collection, "--json"
    first, second = cli("add", channels, *target), cli("add", channels, "--program", 7, *target)
    assert NOTICE in first.stderr
    assert first.rows[0]["left_out"] == [{"kind": "program", "description": NOTICE}]
    assert (second.stderr, second.rows[0]["program"]) == ("", 7)
    with clipmatch.connect(server.address, collection=collection) as library:
        assert [match.video for match in library.search(clip_of_seven)] == [f"{channels}#7"]
        whole, chosen = library.search(channels), library.search(clipmatch.Program(channels.read_bytes(), 7))
        assert ([match.video for match in whole], [match.video for match in chosen]) == (
            [str(channels)],
            [f"{channels}#7"],
        )
        assert (whole.report.incomplete, chosen.report.incomplete) == ((f"In the query, {NOTICE}.",), ())


def test_a_search_in_a_file_that_was_not_all_read_is_incomplete(cli, channels, clip_of_seven):
    missed = cli("search", clip_of_seven, "--in", channels, "--json")
    assert (missed.returncode, missed.rows) == (3, [])
    assert json.loads(missed.stderr.splitlines()[-1])["incomplete"] == [f"In {channels}, {NOTICE}."]
    found = cli("search", clip_of_seven, "--in", channels, "--program", 7, "--json")
    assert (found.returncode, len(found.rows)) == (0, 1)


def test_a_query_that_is_cut_short_says_so_in_json(cli, server, tmp_path):
    path = footage.write(tmp_path / "clip.mkv", footage.shot(1, 3))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    done = cli("shots", path, "--server", server.address, "--json")
    assert done.returncode == 0
    assert json.loads(done.stderr.splitlines()[-1]).items() >= {"query": str(path), "partial": True}.items()


def test_subtitles_beside_a_video_follow_its_timecode(server, collection, tmp_path):
    def stamp(container, _):
        container.metadata["timecode"] = "10:00:00:00"

    video = footage.write(tmp_path / "news.mov", footage.shot(3), prepare=stamp)
    (tmp_path / "news.srt").write_text("1\n10:00:00,500 --> 10:00:01,500\nGood evening\n")
    with clipmatch.connect(server.address, collection=collection) as library:
        library.add(video)
        assert [(each.start, each.end) for each in library.find("said:evening")] == [(0.5, 1.5)]
