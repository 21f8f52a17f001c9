"""What looks like the query is not the query."""

import numpy as np
import pytest

from tests import footage
from tests.matching.pieces import EDITS, at, join, places, shot, written_on


def slide(text):
    return written_on(np.full((75, 180, 320, 3), 255, np.uint8), text, (40, 50), (0, 0, 0))


def is_rejected(results):
    """Whether a candidate reached verification, and nothing came of it."""
    return not list(results) and {stage.stage: stage.entered for stage in results.report.stages}["proof"] > 0


def test_another_take_on_the_same_set(bench):
    takes = footage.shot(1, 24, camera="static")
    bench.add("first", takes[:450])
    assert is_rejected(bench.search(takes[475:]))


def test_two_takes_between_the_same_borders(bench):
    takes = EDITS["squeezed"](footage.shot(1, 12, camera="static"))
    bench.add("barred", takes[:125])
    assert is_rejected(bench.search(takes[200:]))


def test_two_takes_that_fade_alike(bench):
    takes, fading = footage.shot(4, 8, camera="static"), np.linspace(1, 0, 50)[:, None, None, None]
    bench.add("fade", (takes[:50] * fading).astype(np.uint8))
    assert is_rejected(bench.search((takes[150:] * fading).astype(np.uint8)))


@pytest.mark.parametrize("colours", [[[0, 0, 0]], [[90, 20, 200]], np.random.default_rng(0).integers(0, 256, (8, 3))])
def test_blank_queries_match_nothing_and_say_why(bench, colours):
    blank = np.broadcast_to(np.repeat(np.uint8(colours), 320 // len(colours), axis=0), (50, 180, 320, 3))
    bench.add("blank", join(4, blank, 5))
    results = bench.search(blank)
    assert list(results) == []
    assert "black, flat colour or bars" in results.report.notice


def test_a_steady_pan_is_found_once(bench):
    pan = shot(3, 5.0, camera="pan", actors=0)
    bench.add("pan", pan)
    assert places(bench.search(pan[40:80])) == [at("pan", 1.6, 3.2)]


def test_a_slide_is_matched_by_its_picture_and_marked(bench):
    bench.add("talk", join(slide("Slide 1"), slide("Slide 2"), slide("Slide 3")))
    [match] = bench.search(slide("Slide 2"))
    assert (match.start, match.end) == pytest.approx((3, 6), abs=0.041)
    assert match.differences.still


def test_a_part_of_a_long_still_is_one_result(bench):
    still = shot(7, 12.0, camera="static", actors=0)
    bench.add("card", join(4, still, 5))
    [match] = bench.search(still[:50])
    assert match.differences.still
    assert 2 <= match.start < match.end <= 14


@pytest.mark.parametrize("edit", [None, "cropped"])
def test_an_image_finds_its_frame(bench, tmp_path, edit):
    frames = join(4, 5, 6)
    bench.add("film", frames)
    picture = EDITS[edit](frames[68:69])[0] if edit else frames[68]
    [match] = bench.library.search(footage.write_image(tmp_path / "still.jpg", picture))
    assert match.differences.still
    assert (match.start, match.end) == pytest.approx((68 / 25, 69 / 25), abs=0.5 if edit else 0.1)


def test_an_image_of_a_slide_finds_all_the_time_that_it_shows(bench, tmp_path):
    bench.add("talk", join(slide("Slide 1"), slide("Slide 2"), slide("Slide 3")))
    image = footage.write_image(tmp_path / "slide.png", slide("Slide 2")[0])
    assert places(bench.library.search(image)) == [at("talk", 3, 6)]
