import os
import re
import shutil
import unicodedata
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from benchmarks.trial.fixed_camera import FixedCamera

from clipmatch.duplicates.choice import better_copy
from clipmatch.duplicates.ignore_list import judged_pairs
from clipmatch.duplicates.pairs import grouped
from clipmatch.duplicates.verdicts import identical
from clipmatch.duplicates.wording import describe
from clipmatch.errors import InvalidInputError
from clipmatch.records import Differences, Filter
from tests import footage
from tests.exports.records import video


def stems(*names):
    return tuple(Path(name).stem for name in names)


@pytest.mark.slow
def test_videos_are_identical_versions_or_contained(run, library, tmp_path):
    film = footage.clip([11, 12, 13, 14, 15])
    original = footage.write(tmp_path / "film.mp4", film)
    shutil.copy(original, tmp_path / "twin.mp4")
    os.link(original, tmp_path / "hard.mp4")
    (tmp_path / "a-link.mp4").symlink_to(original)
    footage.write(tmp_path / "mirror.mp4", film[:, 10:-10, -21:19:-1])
    footage.write(tmp_path / "part.mp4", film[110:210])
    footage.write(tmp_path / "episode.mp4", np.concatenate([film[:100], footage.clip([16, 17, 18])]))
    footage.write(tmp_path / "other.mp4", footage.clip([21, 22]))
    footage.write(tmp_path / "turned.mp4", np.rot90(footage.clip([21, 22]), axes=(1, 2)))
    for path in sorted(tmp_path.iterdir()):
        library.add(path)

    done = run("duplicates", "--json", "--output", tmp_path / "pairs.csv")
    assert (done.returncode, done.stderr) == (0, "")
    found = {}
    for row in done.rows:
        names, shares = stems(row["query"], row["video"]), (row["query_coverage"], row["video_coverage"])
        if row["verdict"] == "contains":
            found[names[::-1]] = ("contained", *shares[::-1], row["group"])
        else:
            found[names if row["verdict"] == "contained" else tuple(sorted(names))] = (
                row["verdict"],
                *shares,
                row["group"],
            )
    assert found == {
        ("film", "twin"): ("identical", 1, 1, 1),
        ("film", "mirror"): pytest.approx(("version", 1, 1, 1), abs=0.02),
        ("part", "film"): pytest.approx(("contained", 1, 0.4, 1), abs=0.02),
        ("part", "mirror"): pytest.approx(("contained", 1, 0.4, 1), abs=0.02),
        ("other", "turned"): pytest.approx(("version", 1, 1, 2), abs=0.02),
    }
    assert any(row["query_facts"].startswith("320x180, h264") for row in done.rows)
    table = run("duplicates").stdout
    assert ("contain" in table, "query" in table, "lacks" in table) == (True, False, False)
    assert run("duplicates", "--ignore", tmp_path / "pairs.csv").stdout == "No duplicates.\n"
    assert len(list(library.videos())) == 9


@pytest.mark.slow
def test_only_a_copy_that_lost_nothing_but_quality_is_the_same(library, tmp_path):
    film, music = footage.clip([31, 32, 33, 34, 35]), footage.tune(1, 10)
    grey = np.repeat(film @ (0.299, 0.587, 0.114), 3).reshape(film.shape).astype(np.uint8)
    late = np.concatenate([np.zeros(footage.SAMPLE_RATE // 5), music])[: len(music)]
    copies = {
        "small": (film[:, ::2, ::2], late),
        "muted": (film, 0 * music),
        "dubbed": (film, footage.tune(2, 10)),
        "grey": (grey, music),
        "shorter": (film[:-20], music[: -20 * footage.SAMPLE_RATE // 25]),
    }
    for name, (frames, sound) in {"é original": (film, music), **copies}.items():
        library.add(footage.write(tmp_path / f"{name}.mp4", frames, sound=sound), name=name)
    pairs = {
        ({pair.query, pair.video} - {"é original"}).pop(): pair
        for pair in library.duplicates()
        if "é original" in (pair.query, pair.video)
    }
    assert {name: (pair.verdict, pair.keep) for name, pair in pairs.items()} == {
        "small": ("same", "é original"),
        **dict.fromkeys(["muted", "dubbed", "grey", "shorter"], ("version", None)),
    }
    assert pairs["small"].keep_reason == "higher resolution"
    assert re.fullmatch(r"the same footage; sound 0.20 s (late|early)", "; ".join(describe(pairs["small"])))
    assert all(len(describe(pair)) == 2 for pair in pairs.values())
    chosen = Filter(["small", "é original"])
    assert library.duplicates(where=chosen, ignore=[("small", unicodedata.normalize("NFD", "é original"))]) == []


def test_a_pal_speed_up_is_the_same_and_any_other_speed_is_a_version(library, tmp_path):
    film = footage.clip([31, 32, 33, 34, 35])
    for name, rate in {"cinema": 24, "pal": 25, "hurried": 30}.items():
        library.add(footage.write(tmp_path / f"{name}.mp4", film, rate=rate), name=name)
    verdicts = {tuple(sorted((pair.query, pair.video))): pair.verdict for pair in library.duplicates()}
    assert verdicts == {("cinema", "pal"): "same", ("cinema", "hurried"): "version", ("hurried", "pal"): "version"}


def test_two_days_of_a_fixed_camera_are_no_pair(library, tmp_path):
    camera, rng = FixedCamera(footage.shot(37, 0.04)[0], 2, 20, has_clock=True), np.random.default_rng(5)
    monday, tuesday = camera.recording(rng), camera.recording(rng)
    for name, frames in {"monday": monday, "tuesday": tuesday, "copy": monday[:, ::2, ::2]}.items():
        library.add(footage.write(tmp_path / f"{name}.mp4", frames), name=name)
    assert [{pair.query, pair.video} for pair in library.duplicates()] == [{"monday", "copy"}]


def test_two_recordings_under_one_cover_are_no_pair(cli, tmp_path):
    cover = np.repeat(footage.shot(36, 0.04), 20, axis=0)
    for name, seed, frames in (("first", 1, cover), ("second", 2, cover), ("copy", 1, cover[:, ::2, ::2])):
        footage.write(tmp_path / f"{name}.mp4", frames, rate=5, sound=footage.tune(seed, 4))
    [row] = cli("duplicates", "--in", tmp_path, "--json").rows
    assert (sorted(stems(row["query"], row["video"])), row["verdict"]) == (["copy", "first"], "same")
    assert stems(row["keep"]) == ("first",)


@pytest.mark.parametrize(
    ("better", "worse", "reason"),
    [
        ({"width": 640}, {"file_missing": True}, "the other file is missing"),
        ({"width": 640}, {"partial": True}, "the other is damaged"),
        ({}, {"width": 640, "hdr": "PQ"}, "higher resolution"),
        ({"hdr": "HLG"}, {"size_bytes": 9}, "HDR"),
        ({"bit_depth": 10}, {"size_bytes": 9}, "greater bit depth"),
        ({"sound_channels": 6}, {"sound_channels": 2}, "more channels of sound"),
        ({"size_bytes": 9}, {}, "less compressed"),
        ({"frame_rate": 50}, {"frame_rate": 30, "size_bytes": 9}, "higher frame rate"),
        ({"frame_rate": 25, "size_bytes": 9}, {"frame_rate": 29.97}, "less compressed"),
        ({"codec": "hevc", "size_bytes": 5}, {"codec": "mpeg2video", "size_bytes": 9}, "less compressed"),
    ],
)
def test_the_copy_to_keep_does_not_depend_on_the_order(better, worse, reason):
    copies = video("z", **better), video("a", **worse)
    plain = Differences((), (), False, 1, False, 0, None, None, 1, "same", False, ())
    assert better_copy(*copies, plain) == better_copy(*copies[::-1], plain) == ("z", reason)
    assert better_copy(*(replace(copy, file_missing=True) for copy in copies), plain).name is None


def test_clips_are_paired_across_videos_and_back_to_back(run, library, media, tmp_path):
    library.add(media.monday)
    library.add(footage.write(tmp_path / "twice.mp4", footage.clip([8, 1, 2, 3, 1, 2, 3, 9])))
    pairs = library.duplicates(clips=True)
    places = {
        frozenset((*stems(name), round(start, 1), round(end, 1)) for name, start, end in sides)
        for sides in (((p.query, p.query_start, p.query_end), (p.video, p.start, p.end)) for p in pairs)
    }
    airings = {("monday", 4, 10), ("twice", 2, 8), ("twice", 8, 14)}
    assert places == {frozenset(airings - {one}) for one in airings}
    assert [(pair.verdict, pair.group) for pair in pairs] == [("repeated", 1)] * 3
    assert library.duplicates() == []
    assert run("duplicates", "--clips", "--output", tmp_path / "clips.html").stdout.count("Group 1: repeated") == 3
    assert "repeated" in (tmp_path / "clips.html").read_text()


@pytest.mark.slow
def test_each_of_many_airings_has_its_own_edges_and_is_followed_only_to_the_next_few(library, tmp_path):
    size, airings = (160, 90), 13
    clip = footage.clip([1, 2], size=size)
    parts = [part for number in range(airings) for part in (footage.shot(100 + number, 1, size=size), clip)]
    library.add(footage.write(tmp_path / "day.mp4", np.concatenate(parts)))
    pairs = library.duplicates(clips=True)
    ranges = {(round(a, 2), round(b, 2)) for p in pairs for a, b in ((p.query_start, p.query_end), (p.start, p.end))}
    assert ranges == {(5 * number + 1, 5 * number + 5) for number in range(airings)}
    assert {pair.group for pair in pairs} == {1}
    assert sum(pair.query_start < 2 for pair in pairs) < airings / 2


def test_a_pair_is_judged_by_the_side_that_sees_a_difference():
    copies = video("a"), video("b")
    for one, other in (copies, copies[::-1]):
        [same] = identical([other, one])
        same = replace(same, verdict="same")
        version = replace(same, query=one.name, video=other.name, verdict="version", keep=None)
        for found in ([same, version], [version, same], [version]):
            assert grouped(found, clips=False) == [replace(version, group=1)]


@pytest.mark.parametrize(
    "text",
    [
        '# kept\n{"query": "a", "video": "b c", "score": 1}\n\n',
        '[\n {\n  "video": "b c",\n  "query": "a"\n }\n]',
        '\ufeffJudged in March\r\nQuery;Video;note\r\na;"b c";keep\r\n;;\r\n',
    ],
)
def test_judged_pairs_are_read_as_people_save_them(text, tmp_path):
    (tmp_path / "judged").write_bytes(text.encode())
    assert judged_pairs(tmp_path / "judged") == [("a", "b c")]


@pytest.mark.parametrize(("text", "cause"), [("a,b\n", "no header"), ('{"query": "a"}', "line 1")])
def test_other_files_are_refused_by_name(text, cause, tmp_path):
    (tmp_path / "judged").write_text(text)
    with pytest.raises(InvalidInputError, match=f"judged: .*{cause}"):
        judged_pairs(tmp_path / "judged")
