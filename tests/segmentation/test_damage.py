"""Damage is stepped over and reported, and what cannot be used is refused by its cause."""

import gc
import os
import random
import re
import struct
import tracemalloc
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest

from clipmatch.errors import InvalidInputError
from clipmatch.v1.segmentation_pb2 import SegmentOptions
from clipmatch_services.segmentation.fingerprint import fingerprint, fingerprint_file
from clipmatch_services.segmentation.limits import LIMITS
from clipmatch_services.segmentation.workers.spool import open_file
from tests import footage
from tests.segmentation.reading import Reading, read

INDEX_FIRST = {"movflags": "+faststart"}


def refusal(path, **limits):
    with pytest.raises(InvalidInputError) as caught, open_file(path) as file:
        list(fingerprint_file(file, SegmentOptions(), replace(LIMITS, **limits), cores=1))
    return caught.value.reason


def packet_positions(path):
    with av.open(path) as container:
        return [packet.pos for packet in container.demux(video=0) if packet.size]


@pytest.mark.parametrize("cores", [1, 2])
@pytest.mark.parametrize("suffix", ["mp4", "ts", "mkv", "avi"])
def test_a_damaged_stretch_is_skipped_and_reported(frames, tmp_path, suffix, cores):
    options = {"cluster_time_limit": "500"} if suffix == "mkv" else {}
    path = footage.write(tmp_path / f"clip.{suffix}", frames, codec_options={"bf": "0"}, container_options=options)
    data, positions = bytearray(path.read_bytes()), packet_positions(path)
    data[positions[60] : positions[63]] = bytes(positions[63] - positions[60])
    path.write_bytes(data)
    with open_file(path) as file:
        reading = Reading(list(fingerprint_file(file, SegmentOptions(), LIMITS, cores)))
    cuts = [cut for cut in reading.cuts if not 2.3 < cut <= 3]  # the picture may well jump where frames were lost
    assert (cuts, reading.summary.duration, reading.summary.partial) == ([2, 4], 6, False)
    ((start, end),) = [(stretch.start, stretch.end) for stretch in reading.summary.damaged]
    assert 2.1 <= start <= 2.4
    assert 2.52 <= end <= 3.01


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "flv"])
def test_a_file_that_stops_early_is_partial(frames, tmp_path, suffix):
    path = footage.write(tmp_path / f"clip.{suffix}", frames, container_options=INDEX_FIRST if suffix == "mp4" else {})
    assert not read(path).summary.partial
    path.write_bytes(path.read_bytes()[: packet_positions(path)[85] + 20])
    reading = read(path)
    assert reading.summary.partial
    assert reading.summary.duration == pytest.approx(3.4, abs=0.2)
    assert reading.cuts == [2]


def test_sound_that_outlasts_the_picture_is_no_fault(frames, tmp_path):
    summary = read(footage.write(tmp_path / "clip.mkv", frames[:50], sound=footage.tune(1, 6))).summary
    assert (summary.duration, summary.partial, list(summary.damaged)) == (2, False, [])
    assert [each.description for each in summary.left_out] == [
        "its picture ends at 0:00:02.000, and 4 s of sound follow unread"
    ]


def test_a_recording_may_begin_between_keyframes(frames, tmp_path):
    path = footage.write(tmp_path / "clip.ts", frames, sound=footage.tune(1, 6), codec_options={"sc_threshold": "0"})
    path.write_bytes(path.read_bytes()[packet_positions(path)[10] :])
    reading = read(path)
    assert (reading.cuts, list(reading.summary.damaged)) == ([1, 3], [])


def test_each_kind_of_unusable_file_is_named(clip, tmp_path):
    cases = {"EMPTY": b"", "NOT_MEDIA": b"Dear diary,\n" * 500, "DAMAGED": clip.read_bytes()[:20_000]}
    for reason, data in cases.items():
        (tmp_path / "input.txt").write_bytes(data)
        assert refusal(tmp_path / "input.txt") == reason
    os.mkfifo(tmp_path / "pipe")
    assert {refusal(path) for path in (tmp_path / "missing", tmp_path / "pipe", tmp_path)} == {"UNREADABLE"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.ffconcat", "ffconcat version 1.0\nfile other.ts\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nother.ts\n#EXT-X-ENDLIST\n"),
    ],
)
def test_a_file_that_names_another_is_not_followed(frames, tmp_path, monkeypatch, name, text):
    monkeypatch.chdir(tmp_path)
    footage.write(tmp_path / "other.ts", frames[:50])
    Path(name).write_text(text)
    with av.open(name) as unguarded:
        assert len(list(unguarded.decode(video=0))) == 50
    assert refusal(name) == "NOT_MEDIA"


def test_what_is_past_a_limit_is_refused(clip, frames, tmp_path):
    photo = footage.write_image(tmp_path / "photo.png", frames[0])
    assert refusal(clip, pixels=50_000) == refusal(photo, pixels=50_000) == "PICTURE_TOO_LARGE"
    assert refusal(clip, seconds=5) == "TOO_LONG"
    assert refusal(footage.write(tmp_path / "month.mkv", frames[:2], times=[0, 30 * 86400])) == "TOO_LONG"
    blur = footage.write(tmp_path / "fast.mp4", np.zeros((2500, 16, 16, 3), np.uint8), rate=5000)
    assert refusal(blur) == "TOO_MANY_FRAMES"


def test_a_file_that_is_too_long_is_refused_before_it_is_decoded(clip):
    with open_file(clip) as file, pytest.raises(InvalidInputError, match="longer than the limit"):
        next(fingerprint_file(file, SegmentOptions(), replace(LIMITS, seconds=4), cores=1))


@pytest.mark.parametrize("options", [{}, {"live": "1"}], ids=["length in the header", "no length"])
def test_days_of_few_frames_are_refused_within_their_first_hours(tmp_path, options):
    frames, times = np.zeros((212, 16, 16, 3), np.uint8), np.arange(212) * 3600
    encoding = {"g": "1000", "bf": "0"}
    path = footage.write(tmp_path / "days.mkv", frames, times=times, codec_options=encoding, container_options=options)
    parts = []
    with pytest.raises(InvalidInputError, match="longer than the limit"):
        parts.extend(fingerprint(path, SegmentOptions()))
    assert len(parts) < 10


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "wav"])
def test_bytes_after_the_last_packet_are_reported(frames, tmp_path, suffix):
    media = {"sound": footage.tune(1, 2), "sound_codec": "pcm_s16le"} if suffix == "wav" else {"frames": frames[:50]}
    path = footage.write(tmp_path / f"clip.{suffix}", **media)
    assert read(path).left_out == []
    path.write_bytes(path.read_bytes() + random.Random(1).randbytes(200_000))
    (note,) = read(path).left_out
    assert re.fullmatch(r"data: 20\d,\d{3} bytes after 0:00:02.000 could not be read", note)


def test_a_picture_that_cannot_be_decoded_from_midway_on_is_reported(frames, tmp_path):
    path = footage.write(tmp_path / "clip.mp4", frames, codec_options={"bf": "0"}, container_options=INDEX_FIRST)
    path.write_bytes(path.read_bytes()[: packet_positions(path)[50]].ljust(path.stat().st_size, b"\xff"))
    assert read(path).left_out == ["picture: 4.0 s of picture after 0:00:02.000 could not be decoded"]


def test_a_false_claim_of_length_is_no_reason_to_refuse(frames, tmp_path):
    path = footage.write(tmp_path / "clip.mkv", frames)
    claim, months = (b"\x44\x89\x88" + struct.pack(">d", milliseconds) for milliseconds in (6000, 6e9))
    path.write_bytes(path.read_bytes().replace(claim, months))
    reading = read(path)
    assert (reading.header.claimed_duration, reading.summary.duration, reading.cuts) == (6e6, 6, [2, 4])


@pytest.mark.parametrize("suffix", ["mp4", "ts", "mkv", "avi"])
@pytest.mark.slow
def test_random_damage_gives_a_sound_fingerprint_or_a_named_error(frames, tmp_path, suffix):
    path = footage.write(tmp_path / f"clip.{suffix}", frames[30:70, :64, :96], sound=footage.tune(1, 1.6))
    whole, chance, readable = path.read_bytes(), random.Random(1), 0
    for _ in range(40):
        data = bytearray(whole)
        for at in chance.sample(range(len(data) - 8), 10):
            data[at : at + 8] = chance.randbytes(8)
        path.write_bytes(data)
        try:
            reading = read(path)
        except InvalidInputError:
            continue
        readable += 1
        assert reading.times == sorted(set(reading.times))
        assert (
            len(reading.times) == reading.summary.frames == sum(s.last_frame + 1 - s.first_frame for s in reading.shots)
        )
        assert {keyframe.shot for keyframe in reading.keyframes} == set(range(reading.summary.shots))
    assert readable >= 10


@pytest.mark.slow
def test_memory_does_not_grow_with_length(frames, tmp_path):
    def peak(repeats):
        path = footage.write(
            tmp_path / "long.mp4", list(frames[:, :36, :64]) * repeats, sound=footage.tune(1, 6 * repeats)
        )
        tracemalloc.start()
        assert sum(1 for _ in fingerprint(path, SegmentOptions())) > repeats / 2
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(20) < 1.1 * peak(5)


def test_no_file_is_left_open(frames, tmp_path):
    good = footage.write(tmp_path / "good.mp4", frames[:3])
    (tmp_path / "bad.mp4").write_bytes(good.read_bytes()[:100])
    gc.collect()
    before = len(list(Path("/dev/fd").iterdir()))
    for _ in range(30):
        read(good)
        refusal(tmp_path / "bad.mp4")
    assert len(list(Path("/dev/fd").iterdir())) <= before
