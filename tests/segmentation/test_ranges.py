"""A range far into a file is reached without decoding what comes before it, and nothing in it changes for that."""

import numpy as np
import pytest

from tests import footage
from tests.segmentation.reading import read

RATE, SECONDS = 10, 48
RANGE = {"start": 32, "end": 38}
X265 = {"preset": "ultrafast", "x265-params": "log-level=none:keyint=30:open-gop=0:pools=none:frame-threads=1"}
EVEN = np.arange(RATE * SECONDS) / RATE


@pytest.fixture(scope="module")
def film():
    return np.concatenate([footage.shot(seed, 4, rate=RATE, size=(96, 64)) for seed in range(SECONDS // 4)])


@pytest.mark.parametrize(
    ("name", "options", "leaps"),
    [
        ("plain.mp4", {}, True),
        ("late.mkv", {"times": EVEN + 3600}, True),
        ("pausing.mp4", {"times": EVEN + 2 * (EVEN > 7)}, True),
        ("trimmed.mp4", {"times": EVEN - 1.2}, True),
        ("hevc.mov", {"codec": "libx265", "codec_options": X265}, True),
        ("interlaced.mp4", {"codec_options": {"flags": "+ildct"}}, False),
        ("open.mp4", {"codec_options": {"x264-params": "open-gop=1:scenecut=0"}}, False),
        ("broadcast.ts", {}, False),
    ],
)
@pytest.mark.slow
def test_a_range_is_as_when_read_from_the_beginning(film, tmp_path, name, options, leaps):
    path = footage.write(tmp_path / name, film, rate=RATE, sound=footage.tune(1, SECONDS), **options)
    part, whole = read(path, range=RANGE), read(path, range=RANGE | {"start": 0})
    (wanted,), same = part.chunks, whole.chunks[3]
    assert (wanted.first_frame, wanted.frame_times) == (same.first_frame, same.frame_times)
    assert wanted.motion_track == same.motion_track
    assert len(wanted.shots) > 1
    assert wanted.shots == same.shots
    assert [(key.time, key.jpeg) for key in wanted.keyframes] == [(key.time, key.jpeg) for key in same.keyframes]
    assert np.median(np.abs(part.sound - whole.sound[750:1000])) <= 0.5
    assert (wanted.keyframes[0].shot < same.keyframes[0].shot) == leaps


def test_a_range_without_an_end_counts_every_shot(film, tmp_path):
    path = footage.write(tmp_path / "plain.mp4", film, rate=RATE)
    assert read(path, range={"start": 32}).parts[1:] == read(path).parts[4:]


def test_a_range_past_the_end_finds_the_length(film, tmp_path):
    reading = read(footage.write(tmp_path / "plain.mp4", film, rate=RATE), range={"start": 100, "end": 110})
    assert (reading.chunks, reading.summary.frames) == ([], len(film))
    assert reading.summary.duration == pytest.approx(SECONDS)
