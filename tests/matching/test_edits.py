"""An edited copy is found to the frame, on whichever side the edit is."""

from dataclasses import astuple

import cv2
import numpy as np
import pytest

import clipmatch
from tests import footage
from tests.matching.pieces import EDITS, at, join, places, shot

SPOT = 1, 2, 3


@pytest.fixture
def monday(server, media, tmp_path):
    """Searches monday, which airs the spot at [4, 10)."""
    with clipmatch.connect(server.address) as library:
        where = clipmatch.Filter(names=[str(media.monday)])
        yield lambda frames, **how: library.search(footage.write(tmp_path / "q.mp4", frames, **how), where=where)


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_query_finds_its_source(monday, edit):
    [match] = monday(EDITS[edit](join(*SPOT)[10:135]))
    assert (match.start, match.end) == pytest.approx((4.4, 9.4), abs=0.021)
    assert match.differences.mirrored == (edit == "mirrored")
    assert match.differences.quarter_turns == (3 if edit == "turned" else 0)


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.slow
def test_a_clean_query_finds_an_edited_copy(bench, edit):
    bench.add("copy", EDITS[edit](join(5, *SPOT, 6)))
    assert places(bench.search(join(*SPOT))) == [at("copy", 2, 8)]


def test_a_result_says_which_part_of_the_frame(monday):
    [cropped], [inset] = (list(monday(EDITS[edit](join(*SPOT)))) for edit in ("cropped", "inset"))
    assert astuple(cropped.differences.region) == pytest.approx((60 / 320, 10 / 180, 300 / 320, 146 / 180), abs=0.04)
    assert astuple(inset.differences.query_region) == pytest.approx(
        (120 / 320, 20 / 180, 298 / 320, 120 / 180), abs=0.04
    )


@pytest.mark.parametrize("rate", [12, 30, 50])
def test_another_frame_rate(monday, rate):
    [match] = monday(footage.clip(SPOT, rate=rate), rate=rate)
    assert (match.start, match.end, match.differences.speed) == pytest.approx((4, 10, 1), abs=0.041)


@pytest.mark.parametrize("speed", [0.5, 0.8, 1.25, 2])
def test_another_speed(monday, speed):
    [match] = monday(footage.clip(SPOT, rate=25 / speed))
    assert (match.start, match.end) == pytest.approx((4, 10), abs=0.081)
    assert match.differences.speed == pytest.approx(1 / speed, rel=0.04)


def test_a_second_look_finds_a_turned_copy_that_plays_backwards(monday):
    turn = cv2.getRotationMatrix2D((160, 90), 130, 0.9)
    [match] = monday(np.stack([cv2.warpAffine(frame, turn, footage.SIZE) for frame in join(*SPOT)[::-1]]))
    assert (match.start, match.end) == pytest.approx((4, 10), abs=0.081)
    assert (match.differences.reversed, match.differences.reordered, match.confidence > 0.9) == (True, False, True)


def test_a_clip_of_a_second_and_a_half_inside_a_shot(monday):
    [match] = monday(shot(2)[7:44])
    assert (match.start, match.end) == pytest.approx((6.28, 7.76), abs=0.021)


def test_variable_frame_rate(bench):
    frames = join(4, 5, *SPOT, 6)
    kept = [number for number in range(len(frames)) if number >= 100 or number % 5 == 0]
    bench.add("uneven", frames[kept], times=np.array(kept) / 25)
    assert places(bench.search(join(*SPOT))) == [at("uneven", 4, 10)]


def test_a_clip_that_dissolves_in_still_ends_on_its_frame(bench):
    before, spot = join(4, 5), join(*SPOT)
    share = np.linspace(0, 1, 25)[:, None, None, None]
    bench.add("soft", join(before[:75], (before[75:] * (1 - share) + spot[:25] * share).astype(np.uint8), spot[25:], 6))
    [match] = bench.search(spot)
    assert 3 <= match.start <= 4
    assert match.end == pytest.approx(9)
