import numpy as np
import pytest

from tests import footage
from tests.matching.pieces import EDITS, join, shot


def rows(sources):
    return [(s.video, round(s.query_start * 25), round(s.query_end * 25), s.first_frame, s.last_frame) for s in sources]


@pytest.mark.parametrize("edit", [None, "cropped", "mirrored"])
def test_each_stretch_has_its_source_and_frames(bench, edit):
    bench.add("a", join(1, 2, 3))
    bench.add("b", join(4, 5, 6))
    montage = join(shot(5)[10:40], shot(1)[20:40], shot(9)[:30], shot(3)[5:17], join(4, 5)[30:70])
    sources = bench.trace(EDITS[edit](montage) if edit else montage)
    expected = [("b", 0, 30, 60, 89), ("a", 30, 50, 20, 39), ("a", 80, 92, 105, 116), ("b", 92, 132, 30, 69)]
    # A crop of a drifting camera's picture is much like the next frame's, cropped a little to one side.
    assert rows(sources) == [pytest.approx(row, abs=1 if edit == "cropped" else 0) for row in expected]


def test_a_jump_cut_within_one_shot(bench):
    take = footage.shot(1, 10, camera="static")
    bench.add("take", take)
    assert rows(bench.trace(join(take[150:200], take[20:70]))) == [("take", 0, 50, 150, 199), ("take", 50, 100, 20, 69)]


@pytest.mark.parametrize("camera", ["static", "wander"])
def test_a_shot_of_ten_frames_between_longer_ones(bench, camera):
    take = footage.shot(21, 3, camera=camera, actors=1 if camera == "static" else 3)
    bench.add("a", join(1, take, 3))
    assert rows(bench.trace(join(shot(1)[10:40], take[30:40], shot(3)[5:40])))[1] == ("a", 30, 40, 80, 89)


@pytest.mark.parametrize("is_held", [True, False])
def test_a_quiet_shot_between_two_dissolves(bench, is_held):
    take = footage.shot(21, 8, camera="static", actors=1)
    bench.add("a", join(1, take, 3) if is_held else join(1, 3))
    shown = np.minimum(np.arange(100), np.arange(100)[::-1]).clip(0, 25)[:, None, None, None] / 25
    edit = join(shot(1)[10:40], np.uint8(shown * take[50:150] + (1 - shown) * 255), shot(3)[5:40])
    _, *middle, _ = bench.trace(edit)
    assert [one.start - one.query_start for one in middle] == [pytest.approx((100 - 30) / 25, abs=0.05)] * is_held
    assert all(one.query_start < 55 / 25 < 105 / 25 < one.query_end for one in middle)


def test_other_places_are_alternatives(bench):
    bench.add("a", join(1, 2))
    bench.add("b", join(3, 4, 2))
    [source] = bench.trace(shot(2)[10:40])
    assert sorted(rows([source, *source.alternatives])) == [("a", 0, 30, 60, 89), ("b", 0, 30, 110, 139)]


@pytest.mark.slow
def test_a_long_edit_streams_through_its_windows(bench):
    film = footage.clip(range(30, 48), 5, size=(160, 90))
    bench.add("film", film)
    edit = join(film[2000:2100], film[100:1700], film[1800:1900], film[:80])
    expected = [(0, 100, 2000, 2099), (100, 1700, 100, 1699), (1700, 1800, 1800, 1899), (1800, 1880, 0, 79)]
    assert rows(bench.trace(edit)) == [("film", *row) for row in expected]
