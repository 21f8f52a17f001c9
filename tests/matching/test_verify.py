"""The verifier, on a stored sample of the trials' evidence and on planted segments."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from clipmatch_services.common.pictures import Box
from clipmatch_services.matching.align.local_features import Patch, register_keyframes
from clipmatch_services.matching.align.subsegments import BoundaryEvidence
from clipmatch_services.matching.config import VERIFY
from clipmatch_services.matching.evidence import Evidence
from clipmatch_services.matching.fingerprint import Keyframe, View
from clipmatch_services.matching.model import stored_models
from clipmatch_services.matching.spans import Span
from clipmatch_services.matching.transform import CORNERS, project
from clipmatch_services.matching.verify.context import with_coverage, with_rivals, with_support
from clipmatch_services.matching.verify.keyframes import with_keyframes
from tests import footage
from tests.matching.planted import segment, window_of


@pytest.fixture(scope="module")
def table():
    """Rows that benchmarks.verifier.fit drew at random: the first column says whether each is the same footage."""
    path = Path(__file__).with_name("evidence.csv")
    assert path.read_text().splitlines()[0].split(",") == ["same", *Evidence._fields]
    rows = np.loadtxt(path, delimiter=",", skiprows=1)
    return rows[:, 0] > 0, rows[:, 1:]


def jpeg(picture):
    return cv2.imencode(".jpg", picture)[1].tobytes()


def test_the_models_take_the_evidence_that_is_measured():
    models = stored_models()
    assert (models.verifier.inputs, models.boundaries.inputs) == (Evidence._fields, BoundaryEvidence._fields)


def test_the_verifier_is_right_and_calibrated_on_the_stored_evidence(table):
    same, rows = table
    probabilities = np.array(stored_models().verifier.probabilities(rows))
    accepted = probabilities >= VERIFY.threshold
    is_whole = rows[:, Evidence._fields.index("unmatched")] < 0.15  # the fit is not asked to accept fragments
    assert same[accepted].mean() >= 0.98
    assert accepted[same & is_whole].mean() >= 0.88
    assert same[probabilities > 0.99].mean() >= 0.99
    assert probabilities.sum() == pytest.approx(same.sum(), rel=0.06)


@pytest.mark.parametrize(
    ("name", "sign"), [("motion", 1), ("shared_cuts", 1), ("shared_detail", 1), ("rivals", -1), ("retimed", -1)]
)
def test_more_agreement_never_lowers_the_confidence_and_more_doubt_never_raises_it(table, name, sign):
    more = table[1] + np.eye(len(Evidence._fields))[Evidence._fields.index(name)]
    changes = sign * (stored_models().verifier.log_odds(more) - stored_models().verifier.log_odds(table[1]))
    assert changes.min() >= -1e-9
    assert changes.max() > 0.01


def test_segments_give_evidence_about_each_other():
    sure, brief = segment((0, 100, 4)), segment((4, 104, 1), confidence=0.2)
    elsewhere = segment((0, 300, 4), similarity=0.6, confidence=0.1)
    segments = [sure, brief, elsewhere]
    assert [evidence.adjoining for evidence in with_support(segments)] == [0.2, 0.99, 0]
    assert [evidence.rival_margin > 0.5 for evidence in with_rivals(segments, [])] == [False, False, True]
    assert [evidence.unmatched for evidence in with_coverage(segments, Span(0, 8))] == pytest.approx(
        [0.5, 3 / 8, 0.5], abs=1e-3
    )


def test_a_held_frame_is_not_a_part_of_the_query_that_a_copy_lacks():
    held = replace(segment((0, 100, 4)), frozen_seconds=3)
    assert with_coverage([held], Span(0, 8))[0].unmatched == pytest.approx(1 / 5, abs=1e-3)


def test_keyframes_tell_another_text_from_the_same_one():
    def showing(text):
        picture = cv2.putText(footage.scene(1, 256, 144), text, (20, 80), 0, 1.2, (255, 255, 255), 2)
        keyframe = Keyframe(0.2, 0, jpeg(picture), np.zeros((1, 256), np.float16), (View(Box()),))
        return replace(window_of(np.full((50, 16, 16), 100)), keyframes=[keyframe])

    same, other = (
        with_keyframes(segment((0, 0, 2)), showing("NOW $15"), showing(text)) for text in ("NOW $15", "WAS $29")
    )
    assert (same.conflicting_detail, same.has_keyframes) == (0, 1)
    assert other.conflicting_detail > 2
    assert other.shared_detail < same.shared_detail - 0.5


@pytest.mark.parametrize(("change", "is_compared"), [(0, True), (5, False)])
def test_an_image_is_not_compared_with_a_keyframe_of_another_moment(change, is_compared):
    keyframe = Keyframe(0.0, 0, jpeg(footage.scene(1, 256, 144)), np.zeros((1, 256), np.float16), (View(Box()),))
    cells = np.full((50, 16, 16), 100)
    cells[25:] += change
    image, video = (replace(window_of(side), keyframes=[keyframe]) for side in (cells[-1:], cells))
    frame = segment((0, 1.6, 0.04), evidence=Evidence(is_image=1))
    assert with_keyframes(frame, image, video).has_keyframes == is_compared


@pytest.mark.parametrize("mirrored", [False, True])
def test_local_features_register_a_turned_inset(mirrored):
    picture, corners = footage.scene(2, 256, 144), np.array([(0.3, 0.1), (0.9, 0.45), (0.79, 1.05), (0.19, 0.7)])
    corners = corners[[1, 0, 3, 2]] if mirrored else corners
    warp = cv2.getPerspectiveTransform(np.float32(CORNERS * (256, 144)), np.float32(corners * (256, 144)))
    copy = cv2.warpPerspective(picture, warp, (256, 144), footage.scene(3, 256, 144), borderMode=cv2.BORDER_TRANSPARENT)
    transform = register_keyframes([(Patch(jpeg(picture)), Patch(jpeg(copy)))])
    assert project(transform.matrix, CORNERS) == pytest.approx(corners, abs=0.03)
    assert register_keyframes([(Patch(jpeg(picture)), Patch(jpeg(footage.scene(4, 256, 144))))]) is None
