"""The account of the picture names each change that was made, once, and no other."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from clipmatch_services.common.tracks import STEPS_PER_GREY
from clipmatch_services.matching.differences.keyframes import keyframe_pairs
from clipmatch_services.matching.differences.overlay import Overlay
from clipmatch_services.matching.findings import Colour, Correspondence
from tests import footage

WIDTH, HEIGHT = footage.SIZE
FILM = footage.clip([1, 2])
CHANGED = slice(25, 75)  # from 1 s to 3 s, across the cut


def lettered(text, size, origin):
    frames = FILM.copy()
    for frame in frames[CHANGED]:
        for colour, thickness in (((0, 0, 0), 4), ((255, 255, 255), 2)):
            cv2.putText(frame, text, origin, cv2.FONT_HERSHEY_SIMPLEX, size, colour, thickness, cv2.LINE_AA)
    return frames


def moved(degrees=0, zoom=lambda share: 1):
    middle = (WIDTH - 1) / 2, (HEIGHT - 1) / 2
    matrices = (cv2.getRotationMatrix2D(middle, degrees, zoom(n / len(FILM))) for n in range(len(FILM)))
    return np.stack([cv2.warpAffine(frame, matrix, footage.SIZE) for frame, matrix in zip(FILM, matrices, strict=True)])


@pytest.fixture(scope="module")
def film(window):
    return window(FILM)


@pytest.mark.parametrize("copy", ["rough", "15 frames a second", "another gamma", "few colours"])
def test_a_plain_copy_has_no_remark(window, account, film, copy):
    ref = {
        "rough": lambda: window(np.stack([cv2.resize(f, (192, 108), interpolation=cv2.INTER_AREA) for f in FILM]), 34),
        "15 frames a second": lambda: window(FILM[np.arange(60) * 25 // 15], rate=15),
        "another gamma": lambda: window((255 * (np.arange(256) / 255) ** 0.7).astype(np.uint8)[FILM]),
        "few colours": lambda: window(FILM // 16 * 16 + 8),
    }[copy]()
    found = account(film, ref)
    assert (found.changes, found.colour, found.is_uncertain) == ((), Colour.SAME, False)
    assert (found.framing.rotation, found.framing.zoom, found.framing.query_region.area) == (0, 0, 1)


def test_what_moves_is_not_taken_for_the_same_frame_at_two_frame_rates(window, film):
    """Under a pulldown, a frame may be woven from the fields of two."""

    def simultaneous(ref):
        pairs = keyframe_pairs(Overlay(Correspondence(film.span, film.span), film, ref, np.eye(3)))
        return [pair.is_simultaneous for pair in pairs]

    assert all(simultaneous(film))
    assert set(simultaneous(window(FILM[np.arange(120) * 25 // 30], rate=30))) == {False}


@pytest.mark.parametrize("size", [0.6, 2.5])
def test_another_price_of_any_size_is_one_change_with_its_times(window, account, size):
    [change] = account(*(window(lettered(price, size, (100, 110))) for price in ("9.99", "7.45"))).changes
    assert change.span == pytest.approx((1, 3), abs=0.3)
    assert change.region.left < 120 / WIDTH < change.region.right
    assert change.region.top < 105 / HEIGHT < change.region.bottom
    assert not change.is_caption


def test_a_small_price_in_a_rough_copy_at_another_rate_has_its_times(window, account):
    query, ref = (lettered(price, 0.6, (100, 110)) for price in ("9.99", "7.45"))
    [change] = account(window(query), window(ref[np.arange(60) * 25 // 15], 34, rate=15)).changes
    assert change.span == pytest.approx((1, 3), abs=0.15)


@pytest.mark.parametrize("share", [0.1, 0.5, 1])
def test_a_larger_change_is_no_harder_to_see(window, account, film, share):
    frames, rows = FILM.copy(), round(share * HEIGHT)
    frames[CHANGED, :rows] = footage.shot(9)[:, :rows]
    [change] = account(film, window(frames)).changes
    assert change.span == pytest.approx((1, 3), abs=0.1)
    assert change.region == pytest.approx((0, 0, 1, share), abs=0.13)


def test_a_blurred_patch_is_a_change(window, account, film):
    frames = FILM.copy()
    for frame in frames[CHANGED]:
        frame[45:135, 120:200] = cv2.blur(frame, (21, 21))[45:135, 120:200]
    [change] = account(film, window(frames)).changes
    assert change.span == pytest.approx((1, 3), abs=0.3)
    assert change.region == pytest.approx((0.375, 0.25, 0.625, 0.75), abs=0.13)


def test_captions_are_named(window, account, film):
    [change] = account(film, window(lettered("We leave at dawn", 0.7, (70, 165)))).changes
    assert change.is_caption


def test_a_mirrored_crop_is_measured_from_a_rough_guess(window, account, film):
    frames = np.stack([cv2.resize(frame[18:-18, 32:-32][:, ::-1], footage.SIZE) for frame in FILM])
    found = account(film, window(frames), [[-1.33, 0, 1.17], [0, 1.31, -0.14], [0, 0, 1]])
    assert found.framing.query_region == pytest.approx((0.1, 0.1, 0.9, 0.9), abs=0.006)
    assert (found.framing.mirrored, found.framing.quarter_turns, found.changes) == (True, 0, ())


def test_a_turn_and_a_slow_zoom_are_named_and_are_no_change(window, account, film):
    turned = account(film, window(moved(degrees=4)))
    zoomed = account(film, window(moved(zoom=lambda share: 1 + 0.15 * share)))
    assert (turned.framing.rotation, turned.framing.zoom) == pytest.approx((4, 0), abs=0.2)
    assert (zoomed.framing.rotation, zoomed.framing.zoom) == pytest.approx((0, 0.15), abs=0.02)
    assert turned.changes == zoomed.changes == ()


def test_lost_colour_is_named_from_either_side(window, account, film):
    grey = window(np.stack([cv2.cvtColor(cv2.cvtColor(f, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB) for f in FILM]))
    assert [(found.colour, found.changes) for found in (account(film, grey), account(grey, film))] == [
        (Colour.LOST, ()),
        (Colour.ADDED, ()),
    ]


def test_borders_are_told_from_a_surrounding_picture(window, account, film):
    boxed, inset = np.zeros_like(FILM), footage.clip([8, 9])
    for frames in (boxed, inset):
        frames[:, 22:-23, 40:-40] = [cv2.resize(frame, (240, 135), interpolation=cv2.INTER_AREA) for frame in FILM]
    matrix = [[0.75, 0, 0.125], [0, 0.75, 0.125], [0, 0, 1]]
    assert [account(film, window(frames), matrix).framing.letterboxed for frames in (boxed, inset)] == [True, False]


def test_a_gap_between_segments_is_shared_only_if_both_sides_hold_its_footage(window, account, film):
    covered, replaced = FILM.copy(), FILM.copy()
    covered[CHANGED, 60:120], replaced[CHANGED] = 255, footage.shot(9)
    verified = [(0, 1), (3, 4)]
    under_a_banner = account(film, window(covered), spans=verified)
    assert [gap.query for gap in under_a_banner.shared_gaps] == [(1, 3)]
    assert [change.span for change in under_a_banner.changes] == [pytest.approx((1, 3), abs=0.05)]
    assert account(film, window(replaced), spans=verified).shared_gaps == ()


def test_a_large_banner_at_the_end_is_a_change_but_black_or_a_jump_in_time_is_a_gap(window, account):
    film = footage.shot(4, 6, camera="static")
    covered, black, jumped = film[:100].copy(), film[:100].copy(), np.concatenate([film[:50], film[100:]])
    covered[50:, :80], black[50:] = 255, 0
    query = window(film[:100])
    under_a_banner = account(query, window(covered), spans=[(0, 2)])
    assert [gap.query for gap in under_a_banner.shared_gaps] == [(2, 4)]
    assert [change.span for change in under_a_banner.changes] == [pytest.approx((2, 4), abs=0.05)]
    assert [account(query, window(frames), spans=[(0, 2)]).shared_gaps for frames in (black, jumped)] == [(), ()]


def test_a_coloured_banner_adds_no_colour_to_a_grey_film(window, account):
    grey = np.repeat(FILM[..., 1:2], 3, axis=3)
    covered = grey.copy()
    covered[CHANGED, 60:120] = 255, 128, 0
    found = account(window(grey), window(covered))
    assert (found.colour, len(found.changes)) == (Colour.SAME, 1)


def test_another_exposure_of_a_burst_differs_and_a_smaller_copy_does_not(window, account):
    burst = footage.shot(3, 0.2, camera="static", actors=1, size=(640, 360))
    first, smaller = window(burst[:1], 15), window([cv2.resize(burst[0], (480, 270), interpolation=cv2.INTER_AREA)], 28)
    assert account(first, smaller).changes == ()
    assert account(smaller, window(burst[-1:], 15)).changes


def test_a_faint_blotch_that_no_keyframe_shows_is_a_change_only_if_the_decoder_cannot_have_made_it(account, film):
    between_keyframes = slice(10, 24)
    frames = film.frames.copy()
    frames[between_keyframes, 5:9, 7:10] += 12 * STEPS_PER_GREY
    blotched = replace(film, frames=frames)
    assert len(account(film, blotched).changes) == 1
    assert not account(film, replace(blotched, is_deblocked=False)).changes


@pytest.mark.parametrize(("size", "is_deblocked"), [((1024, 576), True), ((1280, 720), False)])
def test_a_fingerprint_says_whether_it_was_deblocked(window, size, is_deblocked):
    assert window(footage.shot(3, 0.2, size=size)).is_deblocked == is_deblocked
