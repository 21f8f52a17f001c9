import cv2
import numpy as np
import pytest

from clipmatch.looks import BY_SHOTS, DESCRIPTORS
from clipmatch.v1.media_pb2 import Chunk, Keyframe, Shot, TimeRange
from clipmatch_services.common import tracks
from clipmatch_services.features.similar.descriptor import Segment, built_in
from clipmatch_services.features.similar.laplacian import fit_mixture
from clipmatch_services.features.similar.segments import segments
from clipmatch_services.features.similar.templates import compete
from tests import footage

SILENCE = np.zeros((0, tracks.SOUND_BANDS), np.int16)


def vector(name, pictures=(), sound=SILENCE):
    descriptor = built_in()[name]
    jpegs = [cv2.imencode(".jpg", picture)[1].tobytes() for picture in pictures]
    rows = descriptor.rows(Segment(0, 1, jpegs, sound, None))
    return descriptor.vector(np.mean(rows, axis=0)) if rows else None


def test_the_help_names_every_descriptor():
    assert DESCRIPTORS.keys() == {BY_SHOTS, *built_in()}


def test_the_mixture_recovers_its_two_scales():
    random = np.random.default_rng(0)
    band = np.append(random.laplace(0, 1, 30_000), random.laplace(0, 20, 10_000)).astype(np.float32)
    assert np.ravel(fit_mixture(band[None], 1e-6)) == pytest.approx([0.75, 1, 20], rel=0.08)


def test_competition_puts_a_template_in_the_middle_of_each_cluster():
    random = np.random.default_rng(1)
    samples = np.vstack([random.normal(centre, 0.1, (200, 1)) for centre in (0, 5)])
    assert sorted(compete(samples, 2, random).ravel()) == pytest.approx([0, 5], abs=0.2)


@pytest.mark.parametrize("name", ["texture", "colour", "classic"])
def test_another_view_of_a_scene_is_nearer_than_other_scenes(name):
    query, same, *others = (
        vector(name, [footage.scene(seed)[top : top + 400 : 2, left : left + 500 : 2]])
        for seed, top, left in [(1, 0, 0), (1, 40, 60), (2, 0, 0), (3, 0, 0), (4, 0, 0)]
    )
    assert len(query) == built_in()[name].dimensions
    assert np.linalg.norm(query) == pytest.approx(1)
    assert query @ same > max(query @ other for other in others)


@pytest.mark.parametrize("name", ["texture", "colour", "classic"])
@pytest.mark.parametrize("shape", [(1, 1), (2, 256), (256, 1), (9, 9)])
def test_a_tiny_picture_gives_numbers_or_nothing(name, shape):
    found = vector(name, [np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)])
    assert found is None or np.isfinite(found).all()


def test_a_flat_picture_has_a_colour_and_no_texture():
    red = np.full((90, 160, 3), (0, 0, 200), np.uint8)
    assert vector("texture", [red]) is None
    assert vector("colour", [red]) is not None


def test_sound_ignores_volume_and_silence_has_no_look():
    levels = np.random.default_rng(0).integers(90, 160, (100, tracks.SOUND_BANDS), np.int16)
    assert vector("sound", sound=levels) == pytest.approx(vector("sound", sound=levels - 24), abs=1e-4)
    assert np.isfinite(vector("sound", sound=levels[:1])).all()
    assert vector("sound", sound=np.zeros_like(levels)) is None


def chunks(duration, cuts, pictures=True):
    ends = [*cuts, duration] if pictures else []
    for start in range(0, duration, 10):
        end = min(start + 10, duration)
        times = range(start, end, 2) if pictures else []
        yield Chunk(
            start=start,
            end=end,
            frame_times=times,
            keyframes=[Keyframe(time=time, jpeg=bytes([time])) for time in times],
            shots=[Shot(end=cut) for cut in ends if start < cut <= end],
            sound_track=tracks.pack(np.zeros(((end - start) * tracks.SOUND_RATE, tracks.SOUND_BANDS), np.int16)),
        )


@pytest.mark.parametrize(
    ("footage_chunks", "within", "expected"),
    [
        (list(chunks(25, [4, 10, 22])), (0, 0), [(0, 4), (4, 10), (10, 22), (22, 25)]),
        (list(chunks(25, [4, 10, 22]))[:2], (3.999, 15), [(4, 10), (10, 15)]),
        (list(chunks(25, [4, 22]))[1:], (12, 0), [(12, 22), (22, 25)]),
        (list(chunks(150, [5])), (0, 0), [(0, 5), (5, 70), (70, 130), (130, 150)]),
        (list(chunks(25, [], pictures=False)), (0, 0), [(0, 10), (10, 20), (20, 25)]),
        (list(chunks(25, [4])), (30, 0), []),
    ],
)
def test_stretches_are_shots_within_the_range(footage_chunks, within, expected):
    found = list(segments(footage_chunks, TimeRange(start=within[0], end=within[1]), None))
    assert [(each.start, each.end) for each in found] == expected
    for each in found:
        assert len(each.sound) == (each.end - each.start) * tracks.SOUND_RATE
        assert all(each.start <= jpeg[0] < each.end for jpeg in each.jpegs)


def test_a_range_between_keyframes_takes_the_nearest_of_its_own_shot():
    [found] = segments(chunks(10, [4]), TimeRange(start=3.2, end=3.9), None)
    assert found.jpegs == [bytes([2])]
