"""From files to `find`, through a server."""

import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

import clipmatch
from clipmatch.errors import NotFoundError
from tests import footage

SRT = "1\n00:00:00,500 --> 00:00:01,500\nGood <i>evening</i>, Zoë\n"


@pytest.fixture
def library(server, collection):
    with clipmatch.connect(server.address, collection=collection) as connected:
        yield connected


@pytest.fixture
def run(cli, server, collection):
    return lambda *arguments: cli(*arguments, "--server", server.address, "--collection", collection)


def times(library, expression):
    return [(round(each.start, 1), round(each.end, 1)) for each in library.find(expression)]


def clock_face():
    picture = np.full((256, 256, 3), (150, 120, 90), np.uint8)
    cv2.circle(picture, (128, 128), 110, (250, 250, 245), -1, cv2.LINE_AA)
    cv2.circle(picture, (128, 128), 110, (20, 20, 20), 8, cv2.LINE_AA)
    for hour in range(1, 13):
        x, y = 128 + 85 * np.sin(hour * np.pi / 6), 128 - 85 * np.cos(hour * np.pi / 6)
        cv2.putText(picture, str(hour), (int(x) - 7 * len(str(hour)), int(y) + 8), 0, 0.7, (0, 0, 0), 2, cv2.LINE_AA)
    for tip, width in (((85, 98), 6), ((190, 92), 4)):
        cv2.line(picture, (128, 128), tip, (0, 0, 0), width, cv2.LINE_AA)
    return picture


def test_a_plain_add_finds_objects_and_the_facts_of_shots(library, tmp_path):
    size = (256, 256)
    grey = footage.shot(3, camera="static", size=size).mean(axis=3, keepdims=True).repeat(3, axis=3).astype(np.uint8)
    shots = [footage.shot(1, camera="pan", size=size), footage.shot(2, camera="static", size=size) // 8, grey]
    sound = footage.tune(1, 14)
    sound[9 * footage.SAMPLE_RATE : 12 * footage.SAMPLE_RATE] = 0  # across two chunks
    library.add(footage.write(tmp_path / "a.mp4", np.concatenate([*shots, [clock_face()] * 200]), sound=sound))
    assert times(library, "pan") == [(0, 2)]
    assert times(library, "dark") == [(2, 4)]
    assert times(library, "monochrome") == [(4, 6)]
    assert times(library, "monochrome ADJ (clock AND cut)") == [(4, 14)]
    assert times(library, "silent WITHIN object:clock") == [pytest.approx((9, 12), abs=0.11)]


@pytest.mark.parametrize(("suffix", "codec"), [(".mkv", "subrip"), (".mkv", "ass"), (".mp4", "mov_text")])
def test_subtitles_inside_a_file(library, tmp_path, suffix, codec):
    text = b"Good evening, Zo\xc3\xab"
    payload = {"subrip": text, "ass": b"0,0,Speaker,,0,0,0,,{\\i1}" + text, "mov_text": len(text).to_bytes(2) + text}
    plain = footage.write(tmp_path / "plain.mkv", footage.shot(1, 3), times=np.arange(75) / 25 + 2 * (suffix == ".mkv"))
    with av.open(plain) as source, av.open(tmp_path / f"a{suffix}", "w") as target:
        video, track = target.add_stream_from_template(source.streams.video[0]), target.add_mux_stream(codec)
        cue = av.Packet(payload[codec])
        cue.stream, cue.time_base, cue.duration = track, Fraction(1, 1000), 1500
        cue.pts = cue.dts = 1000 + source.start_time // 1000
        for packet in source.demux():
            if packet.size:
                packet.stream = video
                target.mux(packet)
        target.mux(cue)
    library.add(tmp_path / f"a{suffix}")
    assert times(library, '"good evening zoe"') == [(1, 2.5)]
    assert {each.name for each in library.concepts(source="said")} == {"good", "evening", "zoe"}


def test_subtitles_beside_a_file_follow_it(library, run, collection, tmp_path):
    video = footage.write(tmp_path / "a.mp4", footage.shot(1))
    library.add(video)
    (tmp_path / "a.en.srt").write_text(SRT, "utf-8")
    (tmp_path / "a.fr.srt").write_text(SRT, "cp1252")
    done = run("add", tmp_path)
    assert (done.returncode, "a.fr.srt" in done.stderr, "not UTF-8" in done.stderr) == (0, True, True)
    [row] = run("find", "zoe", "--json").rows
    assert row.items() >= {"video": str(video), "start": 0.5, "end": 1.5, "collection": collection}.items()
    (tmp_path / "a.en.srt").write_text(SRT.replace("Zoë", "all"), "utf-8")
    library.add(video)
    assert (times(library, "zoe"), times(library, '"evening all"')) == ([], [(0.5, 1.5)])


def test_a_table_is_attached_whole_or_not_at_all(library, run, media, tmp_path):
    for video in (media.monday, media.tuesday):
        library.add(video)
    notes = tmp_path / "notes.csv"
    notes.write_text("video,start,end,concept\nmonday.mp4,1,2,goal\ntuesday.mp4,3,4,goal\n")
    assert [row["concepts"] for row in run("annotate", notes, "--json").rows] == [1, 1]
    notes.write_text("video,start,end,concept\nmonday.mp4,5,6,goal\nfriday.mp4,3,4,goal\n")
    with pytest.raises(NotFoundError, match=r"notes\.csv: line 3: friday\.mp4"):
        library.annotate(notes)
    assert times(library, "goal") == [(1, 2), (3, 4)]
    notes.write_text("video,start,end,concept\nmonday.mp4,5,6,goal\n")
    library.annotate(notes)
    assert times(library, "goal") == [(5, 6)]
    assert run("concepts", "go", "--source", "tag", "--json").rows[0]["term"] == "tag:goal"
    assert [each.video for each in library.detach(notes)] == [str(media.monday)]
    assert (library.attachments(), times(library, "goal")) == ([], [])


def test_slips_are_pointed_at(run):
    done = run("find", "dog AND (pan zoom)", "--json")
    assert (done.returncode, done.rows) == (2, [])
    assert done.stderr.endswith("  dog AND (pan zoom)\n               ^\n")
    done = run("find", "zebra OR object:elefant", "--json")
    assert (done.returncode, done.rows) == (0, [])
    assert done.stderr.startswith(
        "clipmatch: warning: The library does not know object:elefant; did you mean object:elephant"
    )


def test_the_chess_example_prints_what_the_docs_show(tmp_path):
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-m", "examples.chess", tmp_path], cwd=root, capture_output=True, text=True)
    assert len(done.stdout.splitlines()) == 5
    assert done.stdout in (root / "docs/concepts.md").read_text()
