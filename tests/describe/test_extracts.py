"""The sound and the frames that speech and text are recognised in."""

import hashlib

import cv2
import numpy as np
import pytest

from clipmatch.v1.media_pb2 import TimeRange
from clipmatch.v1.segmentation_pb2 import SegmentOptions
from clipmatch_services.common.descriptions import SPEECH_RATE
from clipmatch_services.common.pictures import decode_jpeg
from clipmatch_services.segmentation import extracts
from clipmatch_services.segmentation.limits import LIMITS
from clipmatch_services.segmentation.workers.spool import open_file
from tests import footage


def read(path, source, start=0):
    with open_file(path) as file:
        header, *parts = extracts.extracts(
            file, SegmentOptions(extract_for=source, range=TimeRange(start=start)), LIMITS
        )
    assert header.header.content_hash == hashlib.sha256(path.read_bytes()).hexdigest()
    return [part.extract for part in parts]


def card(text, size=(640, 360)):
    picture = np.full((size[1], size[0], 3), 240, np.uint8)
    return cv2.putText(picture, text, (40, 200), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (0, 0, 0), 1, cv2.LINE_AA)


def test_a_frame_stands_for_its_seconds_until_even_a_small_figure_changes(tmp_path):
    frames = np.array([card("Only 19")] * 15 + [card("Only 49")] * 12)
    path = footage.write(tmp_path / "price.mp4", frames, rate=5)
    made = read(path, "text")
    assert [(each.start, each.end) for each in made] == [(0, 3), (3, pytest.approx(5.4))]
    assert decode_jpeg(made[0].jpeg).shape == (360, 640, 3)
    assert [each.start for each in read(path, "text", start=2)] == [2, 3]


@pytest.mark.parametrize("suffix", [".png", ".webp"])
def test_an_image_is_one_frame_of_bounded_size(tmp_path, suffix):
    [made] = read(footage.write_image(tmp_path / f"large{suffix}", card("Sale", (3000, 1500))), "text")
    assert decode_jpeg(made.jpeg).shape == (640, 1280, 3)
    assert 0 == made.start < made.end


def test_sound_is_cut_in_a_pause_and_keeps_its_times(tmp_path, monkeypatch):
    monkeypatch.setattr(extracts, "MAX_SOUND_SECONDS", 12)
    sound = footage.tune(1, 16)
    sound[7 * footage.SAMPLE_RATE : 8 * footage.SAMPLE_RATE] = 0
    path = footage.write(tmp_path / "talk.mp4", footage.shot(1, 16, rate=2, size=(64, 36)), rate=2, sound=sound)
    first, second = read(path, "speech")
    assert first.start == 0
    assert 7 < first.end == second.start < 8
    assert second.end == pytest.approx(16, abs=0.1)
    [resumed] = read(path, "speech", start=6)
    heard = np.flatnonzero(np.abs(np.frombuffer(resumed.samples, "<i2")) > 300) / SPEECH_RATE + resumed.start
    pause = np.diff(heard).argmax()
    assert heard[pause : pause + 2] == pytest.approx([7, 8], abs=0.05)
