from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opentimelineio import opentime

from clipmatch._util.timecodes import Clock, clock_of
from clipmatch.errors import InvalidInputError
from tests.exports.records import FILM, NTSC, video

CLOCKS = [Clock(FILM), Clock(Fraction(25)), Clock(NTSC), Clock(NTSC, True), Clock(2 * NTSC, True)]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.sampled_from(CLOCKS), st.integers(0, 1400), st.integers(-5, 5))
def test_labels_around_each_minute_agree_with_opentime_and_read_back(clock, minute, offset):
    frame = max(minute * (60 * clock.base) - clock.drop_frame * clock.base // 15 * (minute - minute // 10) + offset, 0)
    rate = float(clock.rate)
    assert clock.label(frame) == opentime.to_timecode(opentime.RationalTime(frame, rate), rate, clock.drop_frame)
    assert clock.starting_at(clock.label(frame)).origin == frame


def test_film_rate_does_not_drift():
    clock = clock_of(video(rate=FILM))
    assert clock.label(clock.frame_at(600.6)) == "00:10:00:00"


@pytest.mark.parametrize(("start", "label"), [("00:00:58;00", "00:01:00;02"), ("00:00:58:00", "00:01:00:00")])
def test_the_start_timecode_says_whether_frames_are_dropped(start, label):
    assert clock_of(video(rate=NTSC, timecode=start)).label(60) == label


def test_a_rounded_rate_counts_as_the_standard_one():
    assert clock_of(video(rate=Fraction(2997, 100))).rate == NTSC
    assert clock_of(video(rate=30)).rate == 30


def test_labels_start_again_at_midnight():
    assert clock_of(video(rate=NTSC, timecode="23:59:59;29")).label(1) == "00:00:00;00"


def test_a_tag_that_is_no_timecode_is_ignored():
    assert clock_of(video(timecode="unknown")).label(0) == "00:00:00:00"


@pytest.mark.parametrize(
    ("rate", "start", "cause"),
    [
        (25, "01:00:00;00", "drop-frame"),
        (25, "01:00:00:25", "No frame"),
        (NTSC, "00:01:00;01", "No frame"),
        (25, "1h", "HH:MM:SS:FF"),
        (25, "24:00:00:00", "HH:MM:SS:FF"),
    ],
)
def test_a_start_that_labels_no_frame_is_refused(rate, start, cause):
    with pytest.raises(InvalidInputError, match=cause):
        clock_of(video(rate=rate), start)
