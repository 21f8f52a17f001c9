"""The library follows the disk: files that move, grow, change or go, and what users typed about them."""

import hashlib
import os
import shutil
import threading
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

import clipmatch
from clipmatch import errors, following
from clipmatch._client.origins import LocalFile
from clipmatch._client.reading import CheckedReader
from clipmatch.cli import app
from clipmatch.concepts.records import Annotation
from clipmatch_services.segmentation.workers.pool import Pool
from tests import footage

AIRED = datetime(2026, 3, 2, 20, tzinfo=UTC)
SUBTITLES = "1\n00:00:00,200 --> 00:00:01,000\nzeppelin\n"


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    """`other` is as long as `whole`, and `retake` has the same set and camera as `short`, without its actors."""
    folder = tmp_path_factory.mktemp("films")
    whole = footage.clip([21, 22, 23], 1.0)
    frames = {"whole": whole, "short": whole[:50], "other": footage.clip([24, 25, 26], 1.0), "trimmed": whole[10:]}
    frames |= {"small": whole[:, ::2, ::2], "retake": footage.clip([21, 22], 1.0, actors=0)}
    return SimpleNamespace(**{name: footage.write(folder / f"{name}.mp4", each) for name, each in frames.items()})


@pytest.fixture
def library(server, collection):
    with clipmatch.connect(server.address, collection=collection) as connected:
        yield connected


@pytest.fixture
def run(server, collection):
    def invoke(*arguments):
        return CliRunner().invoke(app, [*map(str, arguments), "--server", server.address, "--collection", collection])

    return invoke


def put(film, path):
    path.parent.mkdir(exist_ok=True)
    shutil.copyfile(film, path)
    return path


def add_annotated(library, path):
    library.add(path, labels={"public": "yes"}, recorded_at=AIRED)
    library.attach(path, "log", [Annotation(0.2, 0.8, tags="goal")])


def is_annotated(library, video):
    kept = {video.labels == {"public": "yes"}, video.recorded_at == AIRED}
    [verdict] = kept | {(video.name, 0.2, 0.8) in library.find("goal")}
    return verdict


def names(library):
    return [video.name for video in library.videos()]


def test_a_moved_file_keeps_its_one_entry(library, films, tmp_path):
    old = put(films.whole, tmp_path / os.fsdecode(b"caf\xe9.mp4"))
    add_annotated(library, old)
    assert not library.get(old).file_missing
    new = old.rename(tmp_path / "new.mp4")
    assert [hit.to_dict()["file_missing"] for hit in library.search(films.whole)] == [True]
    moved = library.add(new)
    assert list(library.videos()) == [moved]
    assert (moved.name, moved.file_missing, is_annotated(library, moved)) == (str(new), False, True)


def test_identical_files_that_move_together_keep_their_own_labels(library, films, tmp_path):
    for name in "ab":
        library.add(put(films.short, tmp_path / "old" / f"{name}.mp4"), labels={"is": name})
    (tmp_path / "old").rename(tmp_path / "new")
    assert [library.add(tmp_path / "new" / f"{name}.mp4").labels for name in "ba"] == [{"is": "b"}, {"is": "a"}]


def test_a_chosen_name_never_gives_way_to_a_path(library, films, tmp_path):
    library.add(put(films.short, tmp_path / "a.mp4"), name="spot")
    moved = (tmp_path / "a.mp4").rename(tmp_path / "b.mp4")
    library.add(moved)
    assert not library.add(moved, name="spot").file_missing
    assert names(library) == [str(moved), "spot"]


def test_a_copy_of_equal_size_and_time_is_noticed(library, films, tmp_path):
    path, size = tmp_path / "a.mp4", 10**6
    for film in (films.whole, films.other):
        content = film.read_bytes()
        path.write_bytes((content + (size - len(content)).to_bytes(4) + b"free").ljust(size, b"\0"))
        os.utime(path, (10**9, 10**9))
        assert library.add(path).content_hash == hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.mark.parametrize(("before", "after"), [("short", "whole"), ("whole", "small")], ids=["grown", "re-encoded"])
def test_the_same_footage_keeps_what_was_typed(library, films, tmp_path, caplog, before, after):
    add_annotated(library, put(getattr(films, before), tmp_path / "a.mp4"))
    assert is_annotated(library, library.add(put(getattr(films, after), tmp_path / "a.mp4")))
    assert (library.missing(), caplog.messages) == ([], [])


@pytest.mark.parametrize("after", ["other", "trimmed", "retake"])
def test_other_footage_inherits_nothing_and_nothing_is_lost(library, films, tmp_path, caplog, after):
    path = put(films.short, tmp_path / "a.mp4")
    add_annotated(library, path)
    video = library.add(put(getattr(films, after), path))
    assert (video.labels, video.recorded_at, library.find("goal"), names(library)) == ({}, None, [], [str(path)])
    assert "does not keep its labels" in caplog.text
    assert list(library.search(films.short, where=clipmatch.Filter(labels={"public": "yes"}))) == []
    assert [each.labels for each in library.missing()] == [{"public": "yes"}]
    assert is_annotated(library, library.add(put(films.short, tmp_path / "found.mp4")))
    assert library.missing() == []


def test_subtitles_go_with_the_file_beside_the_video(library, films, tmp_path):
    path = put(films.short, tmp_path / "a.mp4")
    for name in ("a.en.srt", "notes.srt"):
        (tmp_path / name).write_text(SUBTITLES)
    library.add(path)
    library.annotate(tmp_path / "notes.srt", video=path)
    (tmp_path / "notes.srt").unlink()
    (tmp_path / "a.en.srt").rename(tmp_path / "b.en.srt")
    path = path.rename(tmp_path / "b.mp4")
    library.add(path)
    assert [each.name for each in library.attachments()] == [str(tmp_path / name) for name in ("b.en.srt", "notes.srt")]
    library.detach(tmp_path / "notes.srt")
    (tmp_path / "b.en.srt").unlink()
    library.add(path)
    assert library.find("zeppelin") == []


def test_a_file_that_is_overwritten_while_it_decodes_is_read_again(films, tmp_path, monkeypatch):
    path, segment = put(films.whole, tmp_path / "a.mp4"), Pool.segment

    def overwrite_after_the_hash(*arguments):
        monkeypatch.undo()
        parts = segment(*arguments)
        yield next(parts)
        put(films.other, path)
        yield from parts

    monkeypatch.setattr(Pool, "segment", overwrite_after_the_hash)
    with clipmatch.open(tmp_path / "library") as library:
        for query in (lambda: list(library.search(films.whole)), lambda: library.find("pan"), library.duplicates):
            with pytest.raises(errors.NotFoundError, match="no library at"):
                query()
        assert library.add(path).content_hash == hashlib.sha256(films.other.read_bytes()).hexdigest()
        assert [hit.video for hit in library.search(films.other)] == [str(path)]


@pytest.mark.parametrize("content", [b"abcdefgh", b"xbcdef", b"abcd"], ids=["grown", "overwritten", "cut"])
def test_an_upload_is_of_one_state_of_its_file(tmp_path, content):
    file = LocalFile(tmp_path / "a.ts")
    file.path.write_bytes(b"abcdef")
    file = SimpleNamespace(state=file.state, is_missing=file.is_missing, open=lambda: (tmp_path / "a.ts").open("rb", 0))
    with CheckedReader(file, file.state()._replace(revision="earlier")) as reader:
        assert reader.read(3) == b"abc"
        (tmp_path / "a.ts").write_bytes(content)
        if content.startswith(b"abcdef"):
            assert (reader.read(9), reader.read(9)) == (b"def", b"")
        else:
            with pytest.raises(errors.InvalidInputError, match="changed while it was read"):
                list(iter(lambda: reader.read(9), b""))


def test_label_and_remove_take_folders_and_filters(library, run, films, tmp_path):
    a, b, c, d = (put(films.short, tmp_path / name) for name in ("[v]/a.mp4", "[v]/b.mp4", "[v]2/c.mp4", "[v]2/d.mp4"))
    run("add", tmp_path)
    run("label", a.parent, "--label", "in=v")
    run("label", "--with-label", "in=v", "--video", "b.*", "--label", "old=yes")
    assert [video.labels for video in library.videos()] == [{"in": "v"}, {"in": "v", "old": "yes"}, {}, {}]
    assert [run(*refused).exit_code for refused in (["remove"], ["remove", ""], ["label", "--label", "a=b"])] == [
        2,
        1,
        2,
    ]
    a.unlink()
    c.unlink()
    assert run("list").stdout.count("file missing") == 2
    run("remove", "--missing", c.parent)
    run("remove", "--label", "old=yes")
    assert names(library) == [str(a), str(d)]
    shutil.rmtree(d.parent)
    run("remove", d.parent)
    assert names(library) == [str(a)]
    assert (run("remove", "--missing", "--purge").exit_code, names(library), b.exists()) == (0, [], True)


def test_no_command_overwrites_its_own_input(run, films, tmp_path):
    judged, clip = tmp_path / "judged.csv", put(films.short, tmp_path / "clip.mp4")
    judged.write_text("query,video\na,b\n")
    (tmp_path / "link.csv").symlink_to(clip)
    for arguments in (("duplicates", "--ignore", judged, "-o", judged), ("search", clip, "-o", tmp_path / "link.csv")):
        assert run(*arguments).exit_code == 2
    assert (judged.read_text(), clip.read_bytes()) == ("query,video\na,b\n", films.short.read_bytes())


def test_following_gives_each_file_once_it_is_written_and_when_it_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(following, "SETTLE_SECONDS", 0.0)  # so it must be the same at two looks in a row
    first, growing = tmp_path / "first.mp4", tmp_path / "growing.ts"
    first.touch()
    growing.touch()
    take, writes, stop = following._Files.take_settled, iter(range(4)), threading.Event()

    def write_and_take(files):
        if next(writes, None) is not None:
            with growing.open("ab") as file:
                file.write(b"x")
        return take(files)

    monkeypatch.setattr(following._Files, "take_settled", write_and_take)
    limit = threading.Timer(60, stop.set)
    limit.start()
    batches = following.follow([tmp_path], ["proxies"], stop=stop)
    try:
        assert next(batches) == [first]
        assert (next(batches), growing.stat().st_size) == ([growing], 4)
        for name in ("proxies", "day"):
            put(growing, tmp_path / name / "new.ts")
        assert next(batches) == [tmp_path / "day/new.ts"]
        first.with_suffix(".srt").touch()
        assert next(batches) == [first]
        for old, new in (("day", "night"), ("night", "day")):
            (tmp_path / old).rename(tmp_path / new)
            assert next(batches) == [tmp_path / new / "new.ts"]
    finally:
        limit.cancel()
        batches.close()
