"""The command line, as a process."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
import typer

from clipmatch._util.formatting import clock
from clipmatch.cli.options import parse_seconds


def test_help_loads_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "clipmatch", "--help"], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "search" in done.stdout
    assert "typer" in loaded
    assert not loaded & {"grpc", "numpy", "clipmatch_services"}


def test_search_follows_the_contract_and_the_order_of_its_queries(cli, server, media):
    done = cli("search", media.tuesday, media.black, media.spot, "--server", server.address, "--json", "--stages")
    queries = [row["query"] for row in done.rows]
    assert done.returncode == 0
    assert queries == [str(media.tuesday)] * (len(queries) - 2) + [str(media.spot)] * 2
    assert done.rows[0]["video"] == str(media.tuesday)
    assert done.rows[0].keys() >= {"start", "end", "score", "vision", "order", "interference", "differences", "labels"}
    assert done.rows[0]["pairs"][0].keys() == {"query_start", "query_end", "start", "end", "similarity"}
    notices = [line for line in done.stderr.splitlines() if "->" not in line]
    assert [line.split(": ")[1] for line in notices] == [str(media.black)]
    assert f"{media.spot}: gap_rule " in done.stderr


def test_search_in_needs_no_library_and_leaves_nothing_behind(cli, media, tmp_path):
    done = cli("search", media.spot, "--in", media.monday, env=os.environ | {"TMPDIR": str(tmp_path)})
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines()[1].split()[1:3] == ["0:00:04.000", "0:00:10.000"]
    assert list(tmp_path.iterdir()) == []


def test_trace_shows_gaps_and_alternatives(cli, server, media):
    first, gap, last, alternative = (
        line.split()
        for line in cli("trace", media.montage, "--server", server.address).stdout.splitlines()[1:]
        if "aired" not in line
    )
    assert (first[:2], first[4], first[-1]) == (["0:00:00.000", "0:00:02.000"], "0-49", str(media.monday))
    assert gap == ["0:00:02.000", "0:00:04.000", "(no", "source)"]
    assert alternative[0] == "or"
    assert {last[-1], alternative[-1]} == {str(media.monday), str(media.tuesday)}


def test_shots_reads_standard_input(cli, server, media):
    with media.spot.open("rb") as file:
        rows = cli("shots", "-", "--server", server.address, "--json", stdin=file).rows
    assert [(row["video"], row["first_frame"], row["last_frame"], row["transition"]) for row in rows] == [
        ("-", 0, 49, "start"),
        ("-", 50, 99, "cut"),
        ("-", 100, 149, "cut"),
    ]


def test_pictures_of_namesakes_are_kept_apart(cli, server, media, tmp_path):
    namesake = shutil.copy(media.monday, tmp_path / "spot.mp4")
    done = cli("shots", media.spot, namesake, "--pictures", tmp_path / "out", "--server", server.address)
    assert done.returncode == 0
    keyframes = {each.name: len(list(each.glob("keyframe-*-1.jpg"))) for each in (tmp_path / "out").iterdir()}
    assert keyframes == {"spot.mp4": 3, "spot.mp4 (2)": 6}


def test_each_bad_file_gets_one_line_and_the_rest_are_added(cli, media, tmp_path):
    odd_names = ["映像 100%.mp4", "-a:b.mp4", os.fsdecode(b"caf\xe9.mp4"), "two\nlines\x1b[31m.mp4"]
    for name in odd_names:
        shutil.copy(media.spot, tmp_path / name)
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "text.mp4").write_text("not a video")
    (tmp_path / "notes.txt").write_text("not media either")
    done = cli("add", ".", "missing.mp4", "--library", "library", cwd=tmp_path)
    assert done.returncode == 1
    assert sorted(line.split(": ")[1] for line in done.stderr.splitlines()) == ["empty.mp4", "missing.mp4", "text.mp4"]
    assert len(done.stdout.splitlines()) == 1 + len(odd_names)
    assert "\x1b" not in done.stdout
    removed = cli("remove", "--library", "library", "--json", "--", *odd_names, cwd=tmp_path)
    assert (removed.returncode, len(removed.rows)) == (0, len(odd_names))


def test_labels_are_set_changed_and_filtered_by(cli, server, media, collection):
    target = "--server", server.address, "--collection", collection, "--json"
    cli("add", media.spot, media.monday, "--label", "a=1", "--label", "b=2", *target)
    cli("label", "spot.mp4", "--label", "a=", "--label", "c=x=y", "--recorded-at", "2026-03-01T20:15+01:00", *target)
    [row] = cli("list", "--label", "c=x=y", "--before", "2026-03-03", *target).rows
    assert (row["video"], row["duration"], row["shots"]) == (str(media.spot), 6, 3)
    assert (row["labels"], row["recorded_at"]) == ({"b": "2", "c": "x=y"}, "2026-03-01T19:15:00+00:00")


def test_an_empty_collection_does_not_pass_for_no_matches(cli, server, media, collection):
    done = cli("search", media.still, "--server", server.address, "--collection", collection, "--json")
    assert (done.returncode, done.rows) == (0, [])
    assert "the library is empty" in done.stderr


def test_a_mistyped_library_is_an_error_and_is_not_created(cli, media, tmp_path):
    done = cli("search", media.spot, "--library", tmp_path / "typo")
    assert (done.returncode, done.stdout) == (1, "")
    assert "no library" in done.stderr
    assert not (tmp_path / "typo").exists()


@pytest.mark.parametrize(
    "arguments",
    [
        "search a.mp4 --library a --server localhost:1",
        "search a.mp4 --start 5 --end 3",
        "search a.mp4 --in b.mp4 --library a",
        "add a.mp4 b.mp4 --name one",
        "list --after 01/02/2026",
        "list --label channel",
    ],
)
def test_wrong_usage_exits_with_2(cli, arguments, tmp_path):
    done = cli(*arguments.split(), cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")


@pytest.mark.slow
def test_ctrl_c_keeps_what_was_acknowledged_and_add_resumes(cli, media, tmp_path):
    for number in range(8):
        (tmp_path / f"{number}.mp4").write_bytes(media.spot.read_bytes() + bytes(8 + number))
    target = "--library", tmp_path / "library", "--json"
    with subprocess.Popen(
        [sys.executable, "-m", "clipmatch", "add", tmp_path, *target],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell has it ignored
        bufsize=0,
    ) as adding:
        first = adding.stdout.readline()
        adding.send_signal(signal.SIGINT)
        rest, complaints = adding.communicate(timeout=60)
    assert (adding.returncode, complaints) == (130, b"")
    acknowledged = {json.loads(line)["video"] for line in (first + rest).splitlines()}
    assert acknowledged <= {row["video"] for row in cli("list", *target).rows}
    assert [row["shots"] for row in cli("add", tmp_path, *target).rows] == [3] * 8


@pytest.mark.parametrize(("text", "seconds"), [("75.5", 75.5), ("1:15.5", 75.5), ("1:00:02", 3602), ("90:00", 5400)])
def test_times_are_read_as_they_are_printed(text, seconds):
    assert parse_seconds(text) == parse_seconds(clock(seconds)) == seconds


@pytest.mark.parametrize("text", ["", "-1", "1:75", "nan", "1,5", "00:00:01:12"])
def test_an_ambiguous_time_is_refused(text):
    with pytest.raises(typer.BadParameter):
        parse_seconds(text)


def test_a_backup_of_a_library_in_use_is_a_library(cli, server, tmp_path):
    done = cli("backup", tmp_path / "copy", "--library", server.log.with_name("library"), "--json")
    assert {"collection": "default", "videos": 2} in done.rows
    assert cli("list", "--library", tmp_path / "copy").stdout == cli("list", "--server", server.address).stdout
