"""The SDK against real services."""

import asyncio
import io
import json
import shutil
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from benchmarks.cluster import free_addresses

import clipmatch
from clipmatch import Filter, InLibrary, errors
from clipmatch._client.origins import LocalFile

FRAME = 0.041


@pytest.fixture
def library(server):
    with clipmatch.connect(server.address) as connected:
        yield connected


@pytest.fixture
def empty(server, collection):
    with clipmatch.connect(server.address, collection=collection) as connected:
        yield connected


def places(hits):
    return sorted((hit.video.rpartition("/")[2], round(hit.start, 1), round(hit.end, 1)) for hit in hits)


BOTH = [("monday.mp4", 4, 10), ("tuesday.mp4", 2, 8)]


class Pipe(io.BytesIO):
    def seekable(self):
        return False


@pytest.mark.parametrize("form", [str, lambda path: path.read_bytes(), lambda path: Pipe(path.read_bytes())])
def test_a_clip_is_found_as_a_path_as_bytes_or_as_a_stream(library, media, form):
    assert places(library.search(form(media.spot))) == BOTH


def test_a_match_explains_itself(library, media):
    results = library.search(media.spot, where=Filter("monday.mp4"))
    [match] = results
    assert [pair.start for pair in match.pairs] == pytest.approx([4, 6, 8], abs=FRAME)
    assert match.video_info.labels == {"channel": "one"}
    assert (match.aired_at - datetime(2026, 3, 2, 20, tzinfo=UTC)).total_seconds() == pytest.approx(4, abs=FRAME)
    assert (match.differences.mirrored, match.differences.sound) == (False, "absent")
    assert [stage.stage for stage in results.report.stages] == ["gap_rule", "mm", "proof", "om", "dp"]
    assert results.report.query.frames == 150


def test_embedded_services_answer_as_a_server_does(library, media, tmp_path):
    with clipmatch.open(tmp_path / "library") as embedded:
        for video in library.videos():
            assert embedded.add(video.name, labels=video.labels, recorded_at=video.recorded_at) == video
        assert places(embedded.search(media.spot)) == BOTH
        assert list(embedded.shots(media.monday)) == list(library.shots(media.monday))


@pytest.mark.parametrize(
    "where",
    [Filter("tue*"), Filter(labels={"channel": "two"}), Filter(recorded_after=datetime(2026, 3, 3, tzinfo=UTC))],
)
def test_a_filter_restricts_a_search(library, media, where):
    assert places(library.search(media.spot, where=where)) == BOTH[1:]


def test_a_range_of_the_query_is_searched(library, media):
    assert places(library.search(media.spot, start=2, end=6)) == [("monday.mp4", 6, 10), ("tuesday.mp4", 4, 8)]


def test_a_range_of_a_library_video_is_found_elsewhere(library):
    assert places(library.search(InLibrary("monday.mp4"), start=4, end=10)) == BOTH[1:]


def test_a_still_image_is_a_query(library, media):
    best = library.search(media.still)[0]
    assert best.video == str(media.monday)
    assert 2 <= best.start < 4
    assert best.differences.still


def test_stored_shots_are_the_files_shots(library, media):
    assert list(library.shots(InLibrary("monday.mp4"))) == list(library.shots(media.monday))


def test_one_call_adds_and_searches_and_may_be_repeated(empty, media):
    empty.add(media.monday)
    for _ in range(2):
        video, matches = empty.add_and_search(media.spot.read_bytes(), name="upload")
        assert (video.name, video.shots, places(matches)) == ("upload", 3, BOTH[:1])
    assert places(empty.search(media.spot)) == [BOTH[0], ("upload", 0, 6)]


def test_an_unchanged_path_is_not_read_and_takes_new_labels(empty, media, tmp_path, monkeypatch):
    path = shutil.copy(media.spot, tmp_path)
    first = empty.add(path, labels={"client": "acme"})
    monkeypatch.setattr(LocalFile, "open", None)
    assert empty.add(path) == first
    assert empty.add(path, labels={"cut": "6s"}).labels == {"client": "acme", "cut": "6s"}


def test_a_name_is_taken_over_only_on_request(empty, media):
    empty.add(media.spot.read_bytes(), name="clip")
    with pytest.raises(errors.AlreadyExistsError):
        empty.add(media.monday.read_bytes(), name="clip")
    assert empty.add(media.monday.read_bytes(), name="clip", replace=True).shots == 6


def test_a_file_name_means_a_video_only_if_it_can_mean_nothing_else(empty, media, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a/[1].mp4", "a/same.mp4", "b/same.mp4", "a/here.mp4"):
        empty.add(media.spot, name=name)
    (tmp_path / "here.mp4").touch()
    assert empty.get("[1].mp4").name == "a/[1].mp4"
    for unclear in ("same.mp4", "here.mp4", "*"):
        with pytest.raises(errors.NotFoundError):
            empty.get(unclear)
    with pytest.raises(errors.NotFoundError, match="did you mean a/"):
        empty.remove("[1].mp4")
    assert empty.remove("a/[1].mp4").shots == 3
    assert len(list(empty.videos())) == 3


def test_a_failed_search_never_reads_as_no_matches(library):
    results = library.search(b"not a video")
    for _ in range(2):
        with pytest.raises(errors.InvalidInputError) as raised:
            list(results)
        assert raised.value.reason == "NOT_MEDIA"


def test_an_upload_that_breaks_off_is_not_stored(empty, media):
    class Failing(io.BytesIO):
        def read(self, size=-1):
            if self.tell():
                raise OSError(5, "Input/output error")
            return super().read(size)

    with pytest.raises(errors.InvalidInputError, match="Input/output error"):
        empty.add(Failing(media.spot.read_bytes()), name="broken")
    assert list(empty.videos()) == []


def test_an_absent_server_is_named():
    [address] = free_addresses(1)
    with clipmatch.connect(address, retries=1) as library, pytest.raises(errors.UnavailableError, match=address):
        library.status()


def test_asyncio_has_the_same_methods_and_answers(server, media):
    async def work():
        async with clipmatch.aio.connect(server.address) as library:
            streamed = [match async for match in library.search(media.spot)]
            return streamed, *await asyncio.gather(library.search(media.spot), library.videos(), library.status())

    streamed, listed, videos, status = asyncio.run(work())
    assert places(streamed) == places(listed) == BOTH
    assert len(videos) == status.videos == 2
    assert {name for name in vars(clipmatch.Library) if name[0] != "_"} <= set(vars(clipmatch.aio.AsyncLibrary))


def test_a_program_that_forgets_to_close_its_library_still_exits(media, tmp_path):
    program = "import clipmatch, sys; shots = iter(clipmatch.open(sys.argv[1]).shots(sys.argv[2]))"
    program += "; print(next(shots).end)"
    done = subprocess.run([sys.executable, "-c", program, tmp_path, media.monday], capture_output=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"2.0\n", b"")


def test_slips_get_errors_that_name_them(library, media):
    with pytest.raises(errors.InvalidInputError, match=r"`start` is a number of seconds.*'0:02'"):
        library.search(media.spot, start="0:02")
    with pytest.raises(errors.InvalidInputError, match=r"^absent\.mp4: No such file"):
        list(library.search("absent.mp4"))


def test_a_result_gives_the_commands_json(library, media, server, cli):
    found = library.search(media.spot)
    lines = [{"query": str(media.spot), **match.to_dict(), "incomplete": []} for match in found]
    assert lines == cli("search", media.spot, "--server", server.address, "--json").rows
    assert json.loads(json.dumps(found[0].video_info.to_dict()))["frame_rate"] == "25/1"
    assert json.loads(json.dumps(found.report.to_dict()))["incomplete"] == []
