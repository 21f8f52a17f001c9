from datetime import UTC, datetime, timedelta

import av
import numpy as np
import pytest

import clipmatch
from tests import footage

UNEVEN = np.cumsum([0, *np.resize([1, 1, 2], 149)]) / 25
SOURCES = {
    "capture.ts": {"times": 7200 + np.arange(150) / 25},
    "master.mxf": {"codec": "mpeg2video", "codec_options": {"bf": "2", "b": "2M"}},
    "master.mov": {"codec": "prores", "pixels": "yuv422p10le"},
    "phone.mkv": {"times": UNEVEN},
}


def frame_count(path):
    with av.open(path) as container:
        return container.streams.video[0].frames


@pytest.mark.parametrize(("seed", "name"), list(enumerate(SOURCES, 40)))
def test_a_clip_is_found_again_at_exactly_its_frames(server, collection, tmp_path, seed, name):
    source = footage.write(tmp_path / name, footage.clip([seed, seed + 10], 3), **SOURCES[name])
    times = SOURCES[name].get("times", np.arange(150) / 25)
    clipmatch.cut(source, tmp_path / "clip.mp4", start=times[37] - times[0], end=times[118] - times[0])
    with clipmatch.connect(server.address, collection=collection) as library:
        library.add(source)
        found = library.trace(tmp_path / "clip.mp4")
        assert (found[0].first_frame, found[-1].last_frame) == (37, 117)


def test_the_command_takes_a_file_or_a_video_of_the_library(cli, server, media, tmp_path):
    done = cli("cut", media.monday, "--start", "0:04", "--end", "20", "-o", tmp_path / "a.mp4", "--json")
    assert [(row["start"], row["end"], row["frames"]) for row in done.rows] == [(4, 12, 200)]
    assert "it ends at 0:00:12.000" in done.stderr
    cli("cut", "tuesday.mp4", "--end", "1", "-o", tmp_path / "b.mp4", "--server", server.address, check=True)
    assert frame_count(tmp_path / "b.mp4") == 25
    done = cli("cut", "friday.mp4", "-o", tmp_path / "c.mp4", "--server", server.address)
    assert (done.returncode, done.stderr.startswith("clipmatch: friday.mp4: No such file.")) == (1, True)


def test_each_result_is_saved_and_no_file_is_replaced(cli, server, media, tmp_path):
    taken = tmp_path / "spot_in_monday_0h00m04.000s-0h00m10.000s.mp4"
    taken.write_text("mine")
    cli("search", media.spot, "--server", server.address, "--save-clips", tmp_path, check=True)
    assert taken.read_text() == "mine"
    assert {path.name: frame_count(path) for path in tmp_path.iterdir() if path != taken} == {
        "spot_in_monday_0h00m04.000s-0h00m10.000s_2.mp4": 150,
        "spot_in_tuesday_0h00m02.000s-0h00m08.000s.mp4": 150,
    }


@pytest.mark.parametrize(("command", "frames"), [("trace montage", [50, 50]), ("duplicates --clips", [150])])
def test_sources_and_repeats_are_saved(cli, server, media, tmp_path, command, frames):
    words = [getattr(media, word, word) for word in command.split()]
    cli(*words, "--server", server.address, "--save-clips", tmp_path / "new", check=True)
    assert [frame_count(path) for path in (tmp_path / "new").iterdir()] == frames


def test_an_airing_across_two_recordings_is_one_clip(cli, server, collection, media, tmp_path):
    aired, began = footage.clip([4, 1, 2, 3, 6]), datetime(2026, 3, 2, 20, tzinfo=UTC)
    with clipmatch.connect(server.address, collection=collection) as library:
        for second in (0, 5):
            part = footage.write(tmp_path / f"{second}.ts", aired[25 * second : 25 * second + 125])
            library.add(part, recorded_at=began + timedelta(seconds=second))
    target = "--server", server.address, "--collection", collection
    cli("search", "--log", media.spot, *target, "--save-clips", tmp_path / "clips", check=True)
    assert [frame_count(path) for path in (tmp_path / "clips").iterdir()] == [150]
    part.unlink()
    done = cli("search", "--log", media.spot, *target, "--save-clips", tmp_path / "none")
    assert (done.returncode, "5.ts: its file is not on this machine" in done.stderr) == (1, True)
