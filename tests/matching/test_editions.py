"""Airings and editions of one spot: each is a result, in order of likeness, that says what differs."""

import numpy as np
import pytest

from tests import footage
from tests.matching.pieces import at, join, places, shot, written_on

SPOT = 11, 12, 13, 14


def spans(ranges):
    return [(round(one.start, 2), round(one.end, 2)) for one in ranges]


def test_airings_back_to_back_are_separate(bench):
    bench.add("loop", np.tile(join(1, 2, 3), (13, 1, 1, 1)), codec_options={"preset": "ultrafast"})
    assert places(bench.search(join(1, 2, 3))) == [at("loop", 6 * n, 6 * n + 6) for n in range(13)]


def test_editions_are_ranked_and_explained(bench):
    bench.add("shortened", join(4, 11, 13, 14, 5))
    bench.add("reordered", join(4, 13, 11, 14, 12, 5))
    bench.add("lengthened", join(4, 11, 12, 9, 13, 14, 5))
    bench.add("exact", join(4, *SPOT, 5))
    matches = bench.search(join(*SPOT))
    found = {match.video: match.differences for match in matches}

    assert places(matches) == [
        at("exact", 2, 10),
        at("lengthened", 2, 12),
        at("reordered", 2, 10),
        at("shortened", 2, 8),
    ]
    assert [match.video for match in matches] == ["exact", "lengthened", "reordered", "shortened"]
    assert (matches[0].order, matches[0].interference, found["exact"].coverage) == (1, 1, 1)
    assert [name for name, differences in found.items() if differences.reordered] == ["reordered"]
    assert (spans(found["shortened"].missing), found["shortened"].coverage) == ([(2, 4)], pytest.approx(0.75))
    assert spans(found["lengthened"].inserted) == [(6, 8)]
    assert [(pair.query_start, pair.start) for pair in matches[2].pairs] == [(0, 4), (2, 8), (4, 2), (6, 6)]


def test_another_price_is_told_apart(bench):
    def edition(price):
        return join(11, 12, written_on(shot(13), price), 14)

    bench.add("dearer", join(4, edition("NOW $29"), 5))
    bench.add("same", join(6, edition("NOW $15"), 7))
    same, dearer = bench.search(edition("NOW $15"))
    assert (same.video, same.differences.picture_changes) == ("same", ())
    [change] = dearer.differences.picture_changes
    assert 6 <= change.time < 8
    assert 0.5 < change.region.left < change.region.right < 0.85
    assert dearer.score < same.score


def test_a_channels_logo_is_no_change_to_the_clip(bench):
    def aired(price):
        return written_on(join(4, 5, 11, 12, written_on(shot(13), price), 14, 6), "TV9", (250, 30))

    bench.add("dearer", aired("NOW $29"))
    bench.add("same", aired("NOW $15"))
    same, dearer = bench.search(join(11, 12, written_on(shot(13), "NOW $15"), 14))
    assert (same.video, same.differences.picture_changes) == ("same", ())
    [change] = dearer.differences.picture_changes
    assert change.region.top > 0.3


def test_another_voice_over_is_told_apart(bench):
    music, aired = footage.tune(1, 8), join(4, *SPOT)
    voiced, lead_in = music.copy(), footage.tune(2, 2)
    voiced[3 * footage.SAMPLE_RATE : 5 * footage.SAMPLE_RATE] += footage.tune(3, 2)
    bench.add("voiced", aired, sound=np.concatenate([lead_in, voiced]))
    bench.add("quieter", aired, sound=np.concatenate([lead_in, music]) / 3)
    bench.add("mute", aired)
    matches = bench.search(join(*SPOT), sound=music)
    assert {m.video: m.differences.sound for m in matches} == {
        "quieter": "same",
        "voiced": "different",
        "mute": "absent",
    }
    assert matches[-1].video == "voiced"


def test_a_shared_intro_is_all_that_is_reported(bench):
    bench.add("other episode", join(4, 5, 7, 8, 9))
    [match] = bench.search(join(4, 5, 1, 2, 3))
    assert (match.start, match.end, match.differences.coverage) == pytest.approx((0, 4, 0.4))


def test_a_clip_inside_one_long_shot(bench):
    take = footage.shot(21, 70, size=(160, 90))
    bench.add("take", take)
    assert places(bench.search(take[1210:1285])) == [at("take", 48.4, 51.4)]


@pytest.mark.slow
def test_a_query_longer_than_a_window_is_one_occurrence(bench):
    film = footage.clip(range(30, 50), 4, size=(160, 90))
    bench.add("film", film)
    [match] = bench.search(film[30:-30])
    assert (match.start, match.end, len(match.pairs), match.interference) == pytest.approx((1.2, 78.8, 20, 1))


def test_black_at_a_spots_ends_counts_where_the_video_has_it_too(bench):
    black = np.zeros_like(shot(11)[:10])
    spot = np.concatenate([black, join(11, 12), black])
    bench.add("whole", np.concatenate([shot(4), spot, shot(5)]))
    bench.add("trimmed", join(4, 11, 12, 5))
    assert places(bench.search(spot)) == [at("trimmed", 2, 6), at("whole", 2, 6.8)]
