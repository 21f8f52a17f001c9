import cv2
import numpy as np
import pytest

from clipmatch_services.common.pictures import Box
from clipmatch_services.features.copy.insets import find_moving_inset
from clipmatch_services.features.copy.overlays import find_overlay
from clipmatch_services.features.copy.views import choose_views
from tests import footage


def scene(seed, size=(256, 144)):
    return cv2.resize(footage.scene(seed), size, interpolation=cv2.INTER_AREA)


def colour_bars():
    bars = np.random.default_rng(0).integers(0, 256, (3, 7, 3), np.uint8)
    return cv2.resize(bars, (256, 144), interpolation=cv2.INTER_NEAREST)


def grey_between_bars():
    return np.pad(np.full((100, 256, 3), 90, np.uint8), ((22, 22), (0, 0), (0, 0)))


@pytest.mark.parametrize("picture", [np.zeros((144, 256, 3), np.uint8), colour_bars(), grey_between_bars()])
def test_blank_pictures_have_no_views(picture):
    assert choose_views([picture], [0], as_query=True) == [[]]


def test_a_dark_picture_is_not_blank():
    [views] = choose_views([scene(1) // 8], [0], as_query=False)
    assert views[0].region == Box()


@pytest.mark.parametrize("shade", [0, 255])
def test_the_first_view_leaves_out_borders(shade):
    boxed = np.pad(scene(1, (192, 108)), ((18, 18), (32, 32), (0, 0)), constant_values=shade)
    [views] = choose_views([boxed], [0], as_query=False)
    assert views[0].region == pytest.approx((0.125, 0.125, 0.875, 0.875))


def test_an_inset_gets_a_view_of_its_own():
    pictures = [scene(seed) for seed in range(5)]
    inset = Box(0.125, 0.25, 0.625, 0.75)
    for seed, picture in enumerate(pictures):
        inset.cut(picture)[:] = scene(10 + seed, (128, 72))
    for views in choose_views(pictures, [0] * len(pictures), as_query=False):
        assert any(view.region == pytest.approx(inset, abs=0.02) for view in views)


def test_an_inset_that_moves_gets_a_view_wherever_it_is():
    pictures = [scene(seed) for seed in range(5)]
    insets = [Box(step / 16, step / 12, step / 16 + 0.5, step / 12 + 0.5) for step in range(1, 6)]
    for seed, (picture, inset) in enumerate(zip(pictures, insets, strict=True)):
        inset.cut(picture)[:] = scene(10 + seed, (128, 72))
    for views, inset in zip(choose_views(pictures, [0] * len(pictures), as_query=False), insets, strict=True):
        assert pytest.approx(inset, abs=0.02) in [view.region for view in views]


def test_plain_footage_has_no_inset_that_moves():
    assert find_moving_inset([cv2.cvtColor(scene(seed), cv2.COLOR_RGB2GRAY) for seed in range(5)]) == []


@pytest.mark.parametrize("rows", [1, 2])
def test_each_pane_of_a_split_screen_gets_a_view_though_one_holds_a_clearer_rectangle(rows):
    pictures = []
    for seed in range(0, 20, 4):
        panes = [[scene(seed + 2 * row + column, (128, 144 // rows)) for column in (0, 1)] for row in range(rows)]
        pictures.append(np.vstack([np.hstack(row) for row in panes]))
        pictures[-1][10:60, 20:110] = 255 * (seed % 8 == 0)
    wanted = [(left, row / rows, left + 0.5, (row + 1) / rows) for left in (0, 0.5) for row in range(rows)]
    regions = [view.region for view in choose_views(pictures, [0] * len(pictures), as_query=False)[0]]
    assert all(pytest.approx(pane, abs=0.02) in regions for pane in wanted)


def test_the_video_in_a_feed_gets_a_view_though_it_is_as_wide_as_the_page():
    page = np.full((256, 144, 3), 20, np.uint8)
    page[180:, 8:136] = scene(9, (128, 76))
    for row in (16, 32, 48, 150, 166):
        cv2.putText(page, "WAIT FOR IT", (10, row), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (255, 255, 255))
    pictures = [page.copy() for _ in range(4)]
    for seed, picture in enumerate(pictures):
        picture[60:132, 8:136] = scene(seed, (128, 72)) // 4
    regions = [view.region for view in choose_views(pictures, [0] * len(pictures), as_query=False)[0]]
    assert pytest.approx((8 / 144, 60 / 256, 136 / 144, 132 / 256), abs=0.02) in regions


def test_only_a_query_has_turned_views():
    [stored], [queried] = (choose_views([scene(1)], [0], as_query) for as_query in (False, True))
    assert stored == [view for view in queried if not view.query_only]
    assert {view.quarter_turns for view in stored} == {0}
    assert {view.quarter_turns for view in queried} == {0, 1, 2, 3}


def captioned(picture):
    picture[116:] = (20, 40, 160)
    for row in (40, 136):
        cv2.putText(picture, "BREAKING NEWS TODAY", (8, row), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255, 255, 255), 2)
    return picture


def test_captions_that_outlast_the_shots_are_painted_over():
    pictures = [captioned(scene(seed)) for seed in range(6)]
    overlay = find_overlay([cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in pictures], Box())
    assert overlay.free.bottom == pytest.approx(116 / 144, abs=0.02)
    painted, letters = overlay.removed_from(pictures[0]), (pictures[0][:60] == 255).all(axis=2)
    assert not (painted[:60][letters] == 255).all(axis=1).any()
    assert np.array_equal(painted[60:100], pictures[0][60:100])


@pytest.mark.parametrize("seeds", [range(6), [1] * 6], ids=["six shots", "one still"])
def test_clean_pictures_have_no_overlay(seeds):
    assert find_overlay([cv2.cvtColor(scene(seed), cv2.COLOR_RGB2GRAY) for seed in seeds], Box()) is None


def test_a_small_inset_is_found_on_a_backdrop_full_of_straight_lines():
    page = np.zeros((144, 256), np.uint8)
    page[:, :90], page[:, 180:] = np.arange(144)[:, None] // 9 % 2 * 255, np.arange(76) // 9 % 2 * 255
    pictures = [np.dstack([page] * 3) for _ in range(4)]
    for seed, picture in enumerate(pictures):
        picture[50:91, 100:172] = cv2.resize(scene(seed), (72, 41), interpolation=cv2.INTER_AREA)
    inset = pytest.approx((100 / 256, 50 / 144, 172 / 256, 91 / 144), abs=0.03)
    assert all(inset in [view.region for view in views] for views in choose_views(pictures, [0] * 4, as_query=False))
