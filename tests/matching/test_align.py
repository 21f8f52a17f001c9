"""Alignment, on copies that are planted in seeded noise."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from clipmatch_services.common.pictures import Box
from clipmatch_services.common.tracks import STEPS_PER_GREY, motion_track
from clipmatch_services.matching.align import tracking
from clipmatch_services.matching.align.close_search import align_closely
from clipmatch_services.matching.align.gauss_newton import refined
from clipmatch_services.matching.align.local_features import Patch
from clipmatch_services.matching.align.offset import best_shift
from clipmatch_services.matching.align.search import Effort, align
from clipmatch_services.matching.align.signals import Signals
from clipmatch_services.matching.align.templates import register_templates
from clipmatch_services.matching.align.temporal import TimeMap
from clipmatch_services.matching.config import VERIFY
from clipmatch_services.matching.model import stored_models
from clipmatch_services.matching.transform import (
    CORNERS,
    SpatialTransform,
    from_pixels,
    onto,
    onto_box,
    orientation,
    project,
)
from tests.matching.planted import candidate_of, scene, window_of

FILM = scene(1, 300)


def tracked(frames, cuts=()):
    return window_of(motion_track(frames.clip(0, 255).astype(np.uint8)) / STEPS_PER_GREY, cuts)


def filmed(frames, corners):
    """The part of each frame within the corners, which may be given for each frame."""
    pixels, outlines = from_pixels(64, 64), np.broadcast_to(corners, (len(frames), 4, 2))
    warps = (np.linalg.inv(pixels) @ onto(outline) @ pixels for outline in outlines)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.stack([cv2.warpPerspective(f, w, (64, 64), flags=flags) for f, w in zip(frames, warps, strict=True)])


def aligned(query, shown, closely=False, film=FILM, cuts=()):
    """The heaviest segment, and a sure one if there is any, as in a search.

    `shown` has the film's frame for each of the query's; the edges are a few frames off.
    """
    edges = [(number / 25, (shown[number] + 3) / 25) for number in range(5, len(shown), 25)]
    candidate = candidate_of(*sorted(edges, key=lambda edge: edge[1]))
    sides, boundaries = (tracked(query, cuts), tracked(film)), stored_models().boundaries
    if closely:
        found = align_closely(*sides, candidate, boundaries, is_likely=True)
    else:
        found = align(*sides, candidate, None, boundaries, Effort.USUAL)
    confidences = stored_models().verifier.probabilities([one.evidence for one in found])
    judged = (replace(one, confidence=confidence) for one, confidence in zip(found, confidences, strict=True))
    return max(judged, key=lambda one: (one.is_sure, one.weight * one.similarity**4))


def test_a_copy_is_placed_to_the_frame_and_ends_where_other_footage_begins():
    found = aligned(np.concatenate([FILM[100:175], scene(2, 50)]), np.arange(100, 175), cuts=[3.0])
    assert (found.frames, found.query, found.speed) == (range(100, 175), (0, 3), 1)
    assert found.transform == SpatialTransform()


@pytest.mark.parametrize(
    "corners",
    [
        [(0.2, 0.1), (0.9, 0.1), (0.9, 0.8), (0.2, 0.8)],
        [(0.85, 0.1), (0.1, 0.1), (0.1, 0.85), (0.85, 0.85)],
        [(0.22, 0.06), (0.94, 0.2), (0.82, 0.92), (0.06, 0.78)],
    ],
    ids=["cropped", "mirrored", "in perspective"],
)
def test_the_spatial_transform_is_recovered(corners):
    found = aligned(filmed(FILM[100:200], np.array(corners)), np.arange(100, 200))
    assert found.frames == range(100, 200)
    assert project(found.transform.matrix, CORNERS) == pytest.approx(np.array(corners), abs=0.02)


@pytest.mark.parametrize("refreshed", [0, 1], ids=["exactly", "but for its encoder's next keyframe"])
def test_a_frozen_video_is_judged_as_the_one_picture_that_it_is(refreshed):
    frozen = np.repeat(FILM[:1], 100, axis=0)
    copy = frozen.copy()
    copy[50:, :16, :16] += refreshed
    evidence = aligned(copy, np.arange(100), film=frozen).evidence
    assert (evidence.is_image, evidence.motion) == (True, 0)
    assert not aligned(FILM[:100], np.arange(100)).evidence.is_image


def test_a_copy_ends_where_it_dissolves_to_other_footage():
    other = np.clip((np.arange(200) - 95) / 10, 0, 1)[:, None, None]
    found = aligned((1 - other) * FILM[50:250] + other * scene(2, 200), np.arange(50, 150))
    assert found.query == pytest.approx((0, 4), abs=0.25)


def test_an_inset_that_crosses_the_frame_is_tracked_from_a_line_that_is_a_second_out():
    frames, lefts = scene(2, 100), np.arange(100) * 28 // 100
    for frame, picture, left in zip(frames, FILM, lefts, strict=False):
        frame[8:40, left : left + 32] = cv2.resize(picture, (32, 32), interpolation=cv2.INTER_AREA)
    start = SpatialTransform.of(np.linalg.inv(onto_box(Box(0, 1 / 8, 1 / 2, 5 / 8))))
    _, drift, (ticks, paired) = tracking.tracked(start, tracked(frames), tracked(FILM), TimeMap(25, 1))
    corners = np.linalg.inv(drift.matrices_at(ticks / 25))[:, :2, 2]
    assert (ticks[0], ticks[-1], np.abs(paired - ticks).max()) == pytest.approx((0, 96, 0), abs=1)
    assert corners == pytest.approx(np.column_stack([lefts[ticks] / 64, np.full(len(ticks), 1 / 8)]), abs=0.04)


def test_refining_a_poor_fit_does_not_shrink_the_picture():
    strip = Box(0.3, 0, 0.62, 1)
    query = 0.5 * filmed(FILM[:100], project(onto_box(strip), CORNERS)) + 0.5 * scene(2, 100)
    ticks = np.arange(0, 100, 3)
    found = refined(SpatialTransform.of(onto_box(strip)), tracked(query), tracked(FILM), (ticks, ticks), drifting=True)
    assert found.ref_region == pytest.approx(strip, abs=0.05)


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_small_inset_is_found_by_its_template_and_another_picture_is_not(mirrored):
    def patch(picture, region):
        return Patch(cv2.imencode(".jpg", picture.clip(0, 255).astype(np.uint8))[1].tobytes(), region)

    picture, page, other = (cv2.resize(scene(seed, 1, side=128)[0], (256, 256)) for seed in (1, 2, 3))
    page[96:176, 32:112] = cv2.resize(picture, (80, 80), interpolation=cv2.INTER_AREA)[:, :: -1 if mirrored else 1]
    tile = patch(page, Box(1 / 6, 1 / 3, 1 / 2, 2 / 3))
    found = register_templates([(tile, patch(picture, Box()))])
    assert (found.mirrored, found.query_region) == (
        mirrored,
        pytest.approx(np.array([32, 96, 112, 176]) / 256, abs=0.02),
    )
    assert register_templates([(tile, patch(other, Box()))]) is None


def test_a_crop_that_pans_is_followed():
    lefts = np.linspace(0.05, 0.3, 125)[:, None, None] * np.array([1, 0])
    found = aligned(filmed(FILM[100:225], lefts + CORNERS * 0.65 + (0, 0.2)), np.arange(100, 225), closely=True)
    first, last = found.transform.matrices_at(np.array([0, 5.0]))[:, 0, 2]
    assert (found.frames, first, last) == (range(100, 225), pytest.approx(0.05, abs=0.02), pytest.approx(0.3, abs=0.02))


@pytest.mark.parametrize(
    "shown",
    [
        np.arange(50, 250, 4),
        np.arange(100, 140, 0.25),
        np.arange(199, 99, -1),
        60 + np.cumsum(np.linspace(0.5, 2, 120)),
        np.r_[100:150, [150] * 30, 151:200],
    ],
    ids=["four times as fast", "a quarter as fast", "backwards", "a speed ramp", "a freeze"],
)
def test_a_closer_look_follows_any_play_of_time(shown):
    shown = shown.astype(int)
    found = aligned(FILM[shown], shown, closely=True)
    assert found.query == pytest.approx((0, len(shown) / 25), abs=0.2)
    assert found.ref_time((np.arange(len(shown)) + 0.5) / 25) == pytest.approx((shown + 0.5) / 25, abs=0.2)
    assert found.reversed == (shown[0] > shown[-1])


def test_pieces_between_dropped_stretches_are_measured_together_and_placed_apart():
    shown = np.r_[100:125, 140:165, 185:210]
    noise = np.random.default_rng(0).normal(0, 40, (75, 64, 64))
    found = aligned(FILM[shown] + noise, shown, closely=True)
    pieces = found.unbroken()
    assert [piece.frames for piece in pieces] == [range(100, 125), range(140, 165), range(185, 210)]
    assert [(piece.query, piece.speed, piece.warp) for piece in pieces] == [((at, at + 1), 1, ()) for at in range(3)]
    assert found.evidence.duration == pytest.approx(np.log(75))


@pytest.mark.parametrize("is_held", [True, False])
def test_a_held_last_frame_is_told_from_other_footage_that_follows(is_held):
    after = FILM[[149] * 75] if is_held else scene(2, 75)
    found = aligned(np.concatenate([FILM[100:150], after]), np.arange(100, 150))
    assert found.query.duration + found.frozen_seconds == pytest.approx(5 if is_held else 2, abs=0.2)


def test_only_cuts_that_both_sides_have_count_as_evidence():
    film = np.concatenate([scene(seed, 50) for seed in (2, 3, 4)])
    across_cuts = aligned(film, np.arange(150), film=film, cuts=(2, 4))
    within_a_shot = aligned(FILM[:150], np.arange(150), cuts=(2, 4))
    assert across_cuts.evidence.shared_cuts > 1.5
    assert within_a_shot.evidence.shared_cuts == 0


@pytest.mark.parametrize("in_query", [True, False])
def test_five_frames_a_second_move_as_their_source_does(in_query):
    whole = tracked(FILM[:150])
    sparse = replace(whole, frames=whole.frames[2::5], frame_times=whole.frame_times[::5])
    sides = (sparse, whole) if in_query else (whole, sparse)
    found = align(*sides, candidate_of((1, 1), (4, 4)), None, stored_models().boundaries, Effort.USUAL)
    assert max(found, key=lambda one: one.weight).similarity > 0.97


def under_a_video(frames):
    frames[:, :28, :28] = 4 * scene(2, len(frames))[:, :28, :28] - 384
    return frames


def under_flashing_shapes(frames):
    for frame, (x, y) in zip(frames, np.random.default_rng(0).integers(0, 40, (len(frames), 2)), strict=True):
        frame[y : y + 24, x : x + 24] = 255
    return frames


@pytest.mark.parametrize("overlay", [under_a_video, under_flashing_shapes])
def test_an_overlay_that_moves_more_than_quiet_footage_is_left_out(overlay):
    quiet = 0.85 * FILM[:1] + 0.15 * FILM
    found = aligned(overlay(quiet[100:200].copy()), np.arange(100, 200), closely=True, film=quiet)
    assert found.frames == range(100, 200)
    assert found.confidence > VERIFY.sure


@pytest.mark.parametrize("overlay", [under_a_video, under_flashing_shapes])
def test_another_take_does_not_pass_once_an_overlay_is_left_out(overlay):
    film, other = (0.85 * FILM[:1] + 0.15 * scene(seed, 300, set_seed=1) for seed in (3, 4))
    found = aligned(overlay(other[100:200]), np.arange(100, 200), closely=True, film=film)
    assert found.confidence < VERIFY.threshold


def test_a_repeated_camera_move_correlates_but_what_it_leaves_does_not():
    shake = 0.04 * np.sin(np.outer(np.arange(100), [0.31, 0.23]))[:, None] + CORNERS * 0.8 + 0.1
    first, second = (filmed(0.7 * scene(1, 1) + 0.3 * scene(seed, 100, set_seed=1), shake) for seed in (3, 4))
    other, same = (aligned(query, np.arange(100), film=first).evidence for query in (second, first))
    assert other.motion > 0.8
    assert other.local_motion < other.motion / 2
    assert same.local_motion > 2


def test_a_ticker_that_moves_alike_over_another_take_is_not_the_same_footage():
    takes = [
        np.concatenate([scene(seed, 100, set_seed=1)[:, :52], 4 * FILM[:100, 52:] - 384], axis=1) for seed in (3, 4)
    ]
    found = [aligned(take, np.arange(100), film=takes[0]).evidence for take in takes]
    same, other = stored_models().verifier.probabilities(found)
    assert found[1].motion > 2 * found[1].spatial_support
    assert other < VERIFY.threshold < same


def test_a_ripple_on_a_steady_drift_tells_the_place():
    random = np.random.default_rng(0)
    picture, drift = random.uniform(80, 160, (16, 16)), random.normal(0, 0.1, (16, 16))
    film = np.float32(picture + drift * np.arange(200)[:, None, None] + random.normal(0, 0.4, (200, 16, 16)))
    query = film[75:125] + np.float32(25 * drift)  # as under a slightly wrong transform, it looks a second later
    ticks = np.arange(50)
    assert best_shift(Signals(query, 0.04), Signals(film, 0.04), ticks, ticks + 100, range(-50, 51)) == -25


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_a_transform_names_its_turns_and_its_mirror(turns, mirrored):
    transform = SpatialTransform.of(orientation(turns, mirrored))
    assert (transform.quarter_turns, transform.mirrored, transform.is_reframed) == (turns, mirrored, False)
    cells = FILM[:1, :16, :16]
    turned = np.rot90(cells, turns, (1, 2))[..., :: -1 if mirrored else 1]
    assert np.allclose(*transform.shared(cells, np.ascontiguousarray(turned)), atol=0.05)
