"""An excerpt must give the frames the times and numbers that decoding the whole file gives them."""

from io import FileIO
from itertools import pairwise

import numpy as np
import pytest

from clipmatch.errors import PreconditionError
from clipmatch.v1.media_pb2 import TimeRange
from clipmatch.v1.segmentation_pb2 import SegmentOptions
from clipmatch.v1.skim_pb2 import Excerpt
from clipmatch_services.common.tracks import unpack_sound
from clipmatch_services.segmentation.fingerprint import fingerprint_file
from clipmatch_services.segmentation.limits import LIMITS
from tests import footage
from tests.segmentation.reading import Reading, read

SECONDS, GAP = 36, 4.5
RANGES = [(13.0, 15.0), (31.0, 32.0)]
OPEN_GROUPS = {"x264-params": "open-gop=1:scenecut=0:b-adapt=0", "g": "30"}
KINDS = {
    "closed.mp4": {},
    "closed.flv": {},
    "open.ts": {"codec_options": OPEN_GROUPS},
    "open.mkv": {"codec": "libx265", "codec_options": {"preset": "ultrafast", "x265-params": "keyint=30:log-level=0"}},
    "far_apart.ts": {"codec_options": {"g": "140", "sc_threshold": "0"}},
    "mpeg2.mxf": {"codec": "mpeg2video", "codec_options": {"g": "12", "bf": "2"}, "sound_codec": "pcm_s16le"},
    "vp9.webm": {"codec": "libvpx-vp9", "codec_options": {"g": "25", "deadline": "realtime"}, "sound": None},
    "intra.mov": {"codec": "mjpeg", "pixels": "yuvj420p"},
    "interlaced.ts": {"codec_options": {"x264-params": "interlaced=1", "g": "25"}},
    "closed.nut": {"codec_options": {"g": "25"}},
    "vp9.ivf": {"codec": "libvpx-vp9", "codec_options": {"g": "25", "deadline": "realtime"}, "sound": None},
    "av1.mp4": {"codec": "libsvtav1", "codec_options": {"g": "25", "preset": "12"}},
    "prores.mov": {"codec": "prores", "pixels": "yuv422p10le"},
}


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    folder, frames = (
        tmp_path_factory.mktemp("excerpts"),
        np.tile(footage.clip(range(3), 3, size=(96, 64)), (4, 1, 1, 1)),
    )
    return lambda name, **options: footage.write(folder / name, frames, **options)


def ranges_of(path, ranges=RANGES, cores=1):
    options = SegmentOptions(excerpt=Excerpt(ranges=[TimeRange(start=start, end=end) for start, end in ranges]))
    with FileIO(path) as file:
        return Reading(list(fingerprint_file(file, options, LIMITS, cores)))


def check(path, ranges=RANGES, cores=1):
    whole, sampled, part = read(path), read(path, excerpt=Excerpt(sample_gap=GAP)), ranges_of(path, ranges, cores)
    for excerpt in (sampled, part):
        excerpt.summary.shots = whole.summary.shots
        assert (excerpt.header, excerpt.summary) == (whole.header, whole.summary)
    samples = [sample.time for sample in sampled.keyframes]
    assert set(samples) <= set(whole.times)
    assert len(samples) < whole.summary.duration / 2
    assert whole.summary.damaged or np.diff([0, *samples, whole.summary.duration]).max() < GAP + 0.2
    at_samples = whole.motion[np.searchsorted(whole.times, samples)]
    assert whole.summary.damaged or np.array_equal(sampled.motion, at_samples)
    assert part.times == whole.times
    assert [(c.start, c.end, c.first_frame) for c in part.chunks] == [
        (c.start, c.end, c.first_frame) for c in whole.chunks
    ]
    wanted = np.any([(np.array(whole.times) >= start) & (np.array(whole.times) < end) for start, end in ranges], axis=0)
    errors = np.abs(part.motion - whole.motion).max(axis=(1, 2))
    assert errors[wanted].max() == 0
    assert (errors > 0).mean() > 0.4, "the rest was not decoded"
    return whole, part


@pytest.mark.parametrize("name", KINDS)
def test_an_excerpt_agrees_with_the_whole_file(write, name):
    options = {"sound": footage.tune(1, SECONDS), "sound_codec": "mp3" if name.endswith("flv") else "mp2"}
    whole, part = check(write(name, **options | KINDS[name]), cores=1 + name.endswith("ts"))
    if whole.header.has_sound:
        heard, whole_sound = (unpack_sound(each.chunks[1].sound_track)[90:110] for each in (part, whole))
        assert np.abs(heard - whole_sound).mean() < 2


def test_joined_captures_that_begin_between_keyframes(write, tmp_path):
    data = write("capture.ts", codec_options=OPEN_GROUPS).read_bytes()
    (path := tmp_path / "joined.ts").write_bytes(data[188 * 31 :] + data)
    check(path, [(20.0, 22.0), (60.0, 62.0)])


def test_a_dropout_is_reported_and_moves_no_frame(write, tmp_path):
    data = write("whole.ts").read_bytes()
    middle = len(data) // 376 * 188
    (path := tmp_path / "dropout.ts").write_bytes(data[:middle] + data[middle + 188 * 100 :])
    assert check(path)[0].summary.damaged


def test_sound_is_read_again_near_a_range_and_reading_stops_after_it(tmp_path):
    frames = np.tile(footage.shot(1, 2, size=(64, 48), rate=5), (60, 1, 1, 1))
    options = {"sound": footage.tune(1, 120), "sound_codec": "mp2", "codec_options": {"g": "5"}}
    path = footage.write(tmp_path / "long.mp4", frames, rate=5, **options)
    whole = read(path)
    part = read(path, excerpt=Excerpt(ranges=[TimeRange(start=79, end=91)], summary=whole.summary))
    assert (part.summary, len(part.chunks)) == (whole.summary, 10)
    assert np.abs(unpack_sound(part.chunks[8].sound_track) - unpack_sound(whole.chunks[8].sound_track)).mean() < 2


def test_dense_stretches_are_spread_over_the_file(write):
    samples = read(write("dense.mp4"), excerpt=Excerpt(sample_gap=4, dense_gap=1)).keyframes
    close = {round(first.time) for first, second in pairwise(samples) if second.time - first.time < 1.1}
    assert close >= {9, 10, 18, 19, 27, 28}
    assert not close & {0, 1, 2, 3, 4, 5, 13, 14, 15, 22, 23, 24, 31, 32, 33, 34}


def test_a_costly_skim_is_told_from_one_that_cannot_gain(write):
    path = write("costly.mp4", **KINDS["far_apart.ts"])
    for gap, reason in ((GAP, "SKIM_COSTLY"), (0.5, "NOT_SKIMMABLE")):
        with pytest.raises(PreconditionError) as refusal:
            read(path, excerpt=Excerpt(sample_gap=gap, max_cost=0.08))
        assert refusal.value.reason == reason
    assert read(path, excerpt=Excerpt(sample_gap=6, max_cost=0.08)).keyframes


def test_an_uneven_frame_rate(write):
    times = np.cumsum(np.random.default_rng(1).integers(1, 3, SECONDS * 25)) / 25
    check(write("uneven.mp4", times=times))


@pytest.mark.parametrize(
    ("name", "options", "excerpt"),
    [
        ("unstamped.avi", {}, Excerpt(sample_gap=GAP)),
        ("one_keyframe.mp4", {"codec_options": {"g": "9999", "sc_threshold": "0", "bf": "0"}}, Excerpt(sample_gap=GAP)),
        ("refreshed.mp4", {"codec_options": {"intra-refresh": "1"}}, Excerpt(sample_gap=GAP)),
        ("short.mp4", {}, Excerpt(sample_gap=GAP, min_duration=60)),
    ],
)
def test_what_cannot_be_skimmed_exactly_or_with_gain_is_refused(write, name, options, excerpt):
    with pytest.raises(PreconditionError) as refusal:
        read(write(name, **options), excerpt=excerpt)
    assert refusal.value.reason == "NOT_SKIMMABLE"
