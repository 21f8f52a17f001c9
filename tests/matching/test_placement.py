import numpy as np
import pytest

from clipmatch_services.common.tracks import GRID, SOUND_BANDS, STEPS_PER_GREY
from clipmatch_services.matching.align.refine import refine_offset
from clipmatch_services.matching.config import Settings
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.reference import Content
from clipmatch_services.matching.segment import MatchedSegment, Proof, ShotPair
from clipmatch_services.matching.spans import Span
from clipmatch_services.matching.transform import SpatialTransform


def footage_of(cells, cuts=()):
    return FingerprintWindow(
        span=Span(0, len(cells) / 25),
        first_frame=0,
        frame_times=np.arange(len(cells)) / 25,
        frames=np.rint(cells * STEPS_PER_GREY).astype(np.int16),
        clear=np.ones((GRID, GRID), np.float32),
        cuts=np.array(cuts),
        keyframes=[],
        sound_start=0,
        sound=np.zeros((0, SOUND_BANDS), np.int16),
        aspect=1,
    )


def drifting(ripple):
    """Eight seconds of one picture's steady drift, under a ripple of its own for each seed."""
    random = np.random.default_rng(0)
    picture, drift = random.uniform(80, 160, (GRID, GRID)), random.normal(0, 0.1, (GRID, GRID))
    ripples = np.random.default_rng(ripple).normal(0, 0.4, (200, GRID, GRID))
    return picture + drift * np.arange(200)[:, None, None] + ripples, drift


def unproven(agreement_needed):
    """Lays the query on the video's [4, 6)."""
    pairs = [ShotPair(Span(0, 2), Span(4, 6), 0.9)]
    facts = {"still": False, "agreement_needed": agreement_needed, "nearby_cuts": frozenset()}
    return MatchedSegment(Content("", []), pairs, range(100, 150), 0, 1, SpatialTransform(), Proof.NONE, **facts)


@pytest.mark.parametrize(("cuts", "first_frame"), [((), 75), ((4.0,), 100)], ids=["one shot", "not across a cut"])
def test_a_ripple_on_a_steady_drift_tells_the_place(cuts, first_frame):
    ref, drift = drifting(1)
    query = ref[75:125] + 25 * drift  # off by what a second of the drift does, as under a slightly wrong framing
    segment = refine_offset(unproven(0.5), footage_of(query), footage_of(ref, cuts), Settings())
    assert segment.frames == range(first_frame, first_frame + 50)
    assert segment.ref == pytest.approx((first_frame / 25, first_frame / 25 + 2))


def test_straying_alike_lets_pictures_prove_a_shot_and_straying_otherwise_forbids_it():
    ref, drift = drifting(1)
    other_pose = np.random.default_rng(3).normal(0, 4, (GRID, GRID))
    other_take = drifting(2)[0][100:150] - drift * np.arange(50)[:, None, None] + other_pose
    assert refine_offset(unproven(np.inf), footage_of(ref[100:150]), footage_of(ref), Settings()).is_provable
    assert not refine_offset(unproven(0.5), footage_of(other_take), footage_of(ref), Settings()).is_provable
