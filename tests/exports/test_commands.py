import csv
import re
import subprocess
import sys
from dataclasses import dataclass

import opentimelineio as otio
import pytest

import clipmatch
from clipmatch import exports
from clipmatch.render.answers import by_query
from tests import footage
from tests.exports.records import NTSC


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_search_is_saved_as_well_as_printed_and_a_bad_input_spoils_nothing(cli, server, media, tmp_path):
    done = cli(
        "search", media.spot, tmp_path / "no.mp4", "--server", server.address, "--json", "-o", tmp_path / "a.CSV"
    )
    assert (done.returncode, len(done.rows)) == (1, 2)
    assert (tmp_path / "a.CSV").read_bytes().startswith(b"\xef\xbb\xbfquery,video,start,end,")
    assert {(row["video"], row["start_timecode"], row["aired_at"]) for row in rows(tmp_path / "a.CSV")} == {
        (str(media.monday), "00:00:04:00", "2026-03-02T20:00:04.000+00:00"),
        (str(media.tuesday), "00:00:02:00", "2026-03-03T20:00:02.000+00:00"),
    }


def test_shots_are_labelled_from_the_files_start_timecode(cli, server, tmp_path):
    path = footage.write(
        tmp_path / "tc.mov",
        footage.clip([1, 2, 3], rate=NTSC),
        rate=NTSC,
        prepare=lambda container, stream: stream.metadata.update(timecode="00:00:58;00"),
    )
    cli("shots", "tc.mov", "--server", server.address, "--output", "shots.edl", cwd=tmp_path, check=True)
    edl = (tmp_path / "shots.edl").read_text()
    assert "00:01:00;02 00:01:02;02 00:01:00;02 00:01:02;02" in edl
    assert edl.count(path.as_uri()) == 3


def test_the_occurrences_of_a_search_follow_one_another(cli, server, media, tmp_path):
    cli("search", media.spot, "--server", server.address, "--output", tmp_path / "a.otio", check=True)
    track = otio.adapters.read_from_file(str(tmp_path / "a.otio")).tracks[0]
    assert sorted((clip.name, clip.source_range.start_time.value, clip.duration().value) for clip in track) == [
        ("monday.mp4", 100, 150),
        ("tuesday.mp4", 50, 150),
    ]


@pytest.mark.parametrize(("command", "pictures", "links"), [("search", 12, 6), ("shots", 3, 0)])
def test_a_report_holds_its_pictures_and_refers_to_nothing(cli, server, media, tmp_path, command, pictures, links):
    query = tmp_path / "<img src=x>.mp4"
    query.write_bytes(media.spot.read_bytes())
    cli(command, query, "--server", server.address, "--output", tmp_path / "a.html", check=True)
    report = (tmp_path / "a.html").read_text()
    assert re.findall(r'(?:src|href)="(.{23})', report) == ["data:image/jpeg;base64,"] * pictures
    assert report.count("<path ") == links
    assert "&lt;img src=x&gt;.mp4" in report
    assert not re.search(r"<script|url\(|<img src=x", report)


def test_a_new_kind_of_result_needs_no_new_code(server, media, tmp_path):
    @dataclass(frozen=True)
    class Judged(clipmatch.Source):
        query: str
        verdict: str

    with clipmatch.connect(server.address) as library:
        [shared] = library.trace(clipmatch.InLibrary("monday.mp4"))
        answers = by_query(library, [Judged(**vars(shared), query=str(media.monday), verdict="shared clip")])
        for extension in exports.FORMATS:
            exports.save(tmp_path / f"a{extension}", library, Judged, answers)
            exports.save(tmp_path / f"none{extension}", library, Judged, by_query(library, []))
    [row] = rows(tmp_path / "a.csv")
    assert (row["query"], row["video"], row["verdict"]) == (str(media.monday), str(media.tuesday), "shared clip")
    assert "<li>shared clip</li>" in (tmp_path / "a.html").read_text()
    assert rows(tmp_path / "none.csv") == []


def test_an_older_file_outlives_a_run_with_no_answer(cli, server, tmp_path):
    (tmp_path / "a.csv").write_text("last week")
    assert cli("trace", tmp_path / "no.mp4", "--server", server.address, "-o", tmp_path / "a.csv").returncode == 1
    assert (tmp_path / "a.csv").read_text() == "last week"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-o", "a.docx"], "extension"),
        (["-o", "no/a.csv"], "folder"),
        (["-o", "a.edl", "--record-start", "1"], "HH:MM"),
    ],
)
def test_a_wrong_output_is_refused_before_any_work(cli, tmp_path, options, cause):
    done = cli("trace", "no.mp4", *options, cwd=tmp_path)
    assert done.returncode == 2
    assert cause in done.stderr


def test_help_loads_no_format_and_no_format_loads_the_services_libraries():
    script = """
import importlib, sys
import clipmatch.cli
assert not {"flask", "jinja2", "opentimelineio", "grpc"} & set(sys.modules)
for name in [*(f"exports.{each}" for each in clipmatch.exports.FORMATS.values()), "web.server"]:
    importlib.import_module(f"clipmatch.{name}")
assert not {"numpy", "cv2", "av", "clipmatch_services"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
