"""Times come from timestamps, count from the first shown frame, and only go forward."""

from fractions import Fraction

import av
import numpy as np
import pytest

from clipmatch_services.common import tracks
from clipmatch_services.segmentation.chunker import Chunker
from clipmatch_services.segmentation.decode.audio import Sound
from clipmatch_services.segmentation.decode.reading import open_decoder
from clipmatch_services.segmentation.limits import LIMITS
from clipmatch_services.segmentation.workers.spool import open_file
from tests import footage
from tests.segmentation.reading import read

EVERY_FRAME = pytest.approx(np.arange(150) / 25, abs=1e-6)


def test_a_variable_frame_rate_keeps_its_times(frames, tmp_path):
    kept = [number for number in range(150) if number >= 50 or number % 5 == 0]
    reading = read(footage.write(tmp_path / "vfr.mkv", frames[kept], times=np.array(kept) / 25))
    assert reading.cuts == [2, 4]
    assert [shot.first_frame for shot in reading.shots] == [0, 10, 60]
    assert (reading.summary.duration, list(reading.summary.damaged)) == (6, [])


@pytest.mark.parametrize(("name", "start"), [("late.ts", 3600), ("wrap.ts", 95441), ("late.mp4", 10), ("late.mkv", 10)])
def test_the_clock_may_start_anywhere_and_wrap(frames, clip, tmp_path, name, start):
    times = start + np.arange(150) / 25
    reading = read(footage.write(tmp_path / name, frames, times=times, sound=footage.tune(1, 6)))
    assert reading.times == EVERY_FRAME
    assert np.median(np.abs(reading.sound - read(clip).sound)) <= 0.5
    assert not reading.summary.partial
    assert not reading.summary.damaged


@pytest.mark.parametrize("second_start", [1, 50_000])
def test_recordings_joined_end_to_end_play_on(frames, clip, tmp_path, second_start):
    tune, times = footage.tune(1, 6), np.arange(75) / 25
    first = footage.write(tmp_path / "a.ts", frames[:75], times=100 + times, sound=tune[: len(tune) // 2])
    second = footage.write(tmp_path / "b.ts", frames[75:], times=second_start + times, sound=tune[len(tune) // 2 :])
    first.write_bytes(first.read_bytes() + second.read_bytes())
    reading = read(first)
    assert reading.times == EVERY_FRAME
    assert np.median(np.abs(reading.sound - read(clip).sound)[80:]) <= 1


@pytest.mark.parametrize(("suffix", "error"), [("mkv", 20), ("ts", 100), ("ts", 9000)])
def test_one_wild_timestamp_moves_no_other_frame(frames, tmp_path, suffix, error):
    whole = footage.write(tmp_path / "whole.mp4", frames, codec_options={"bf": "0"})
    with av.open(whole) as source, av.open(tmp_path / f"wild.{suffix}", "w") as wild:
        stream = wild.add_stream_from_template(source.streams.video[0])
        for number, packet in enumerate(packet for packet in source.demux() if packet.size):
            packet.pts += int(error / packet.time_base) * (number == 30)
            packet.stream = stream
            wild.mux(packet)
    assert read(tmp_path / f"wild.{suffix}").times == EVERY_FRAME


@pytest.mark.parametrize("name", ["raw.h264", "b-frames.avi", "clip.flv"])
def test_containers_without_presentation_times(frames, tmp_path, name):
    reading = read(footage.write(tmp_path / name, frames))
    assert reading.times == EVERY_FRAME
    assert not reading.summary.partial


@pytest.mark.slow
def test_times_do_not_drift_at_a_fractional_rate(tmp_path):
    frames = np.zeros((14448, 36, 64, 3), np.uint8)
    frames[14400:] = 255
    options = {"rate": Fraction(24000, 1001), "codec_options": {"preset": "ultrafast"}}
    reading = read(footage.write(tmp_path / "long.mp4", frames, **options), shots_only=True)
    assert [(shot.first_frame, shot.start) for shot in reading.shots] == [(0, 0), (14400, pytest.approx(600.6))]
    assert (reading.header.frame_rate_numerator, reading.header.frame_rate_denominator) == (24000, 1001)


@pytest.mark.parametrize("timecode", ["00:00:58;00", "00:00:58:00"])
def test_the_start_timecode_and_reel_are_read(tmp_path, timecode):
    rate = Fraction(30000, 1001)

    def label(_, video):
        video.metadata.update(timecode=timecode, reel_name="A001")

    reading = read(footage.write(tmp_path / "tc.mov", footage.clip([1, 2], rate=rate), rate=rate, prepare=label))
    assert (reading.header.start_timecode, reading.header.reel) == (timecode, "A001")
    first, second = reading.shots
    assert (first.last_frame, second.first_frame, second.last_frame) == (59, 60, 119)
    assert first.end == second.start == reading.times[60] == pytest.approx(2.002, abs=1e-9)


def test_chunks_tile_a_video_even_where_it_has_no_frames(frames, tmp_path):
    times = np.concatenate([np.arange(50) / 25, 30 + np.arange(50) / 25])
    reading = read(footage.write(tmp_path / "pause.mkv", frames[:100], times=times))
    assert [(chunk.start, chunk.end, chunk.first_frame, len(chunk.shots)) for chunk in reading.chunks] == [
        (0, 10, 0, 1),
        (10, 20, 50, 0),
        (20, 30, 50, 0),
        (30, 32, 50, 1),
    ]
    assert reading.cuts == [30]
    assert len(reading.motion) == 100


def test_sound_that_is_stored_late_still_fills_its_chunk(frames, tmp_path):
    path = footage.write(tmp_path / "clip.mp4", list(frames[:, :36, :64]) * 3, sound=footage.tune(1, 18))
    with open_file(path) as file, open_decoder(file, LIMITS) as decoder:
        items = sorted(decoder, key=lambda item: item.time + 4 * isinstance(item, Sound))
    chunker = Chunker(has_pictures=True, has_sound=True)
    (chunk,) = [chunk for item in items for chunk in chunker.add(item)]
    assert chunk == read(path).chunks[0]
    assert tracks.unpack_sound(chunk.sound_track).min() > 0


def test_a_range_leaves_out_the_chunks_around_it(frames, tmp_path):
    path = footage.write(tmp_path / "slow.mp4", frames, rate=4, sound=footage.tune(1, 37.5))
    (wanted,) = read(path, range={"start": 12, "end": 14}).chunks
    whole = read(path).chunks[1]
    assert (wanted.first_frame, wanted.frame_times) == (40, whole.frame_times)
    assert wanted.motion_track == whole.motion_track
