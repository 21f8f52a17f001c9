"""Boundaries, their names, the camera's motion and the keyframes."""

from itertools import pairwise

import cv2
import numpy as np
import pytest

from clipmatch.v1 import media_pb2
from clipmatch_services.segmentation.chunker import Chunker
from clipmatch_services.segmentation.decode.reading import open_decoder
from clipmatch_services.segmentation.limits import LIMITS
from clipmatch_services.segmentation.shots.detector import REACH
from clipmatch_services.segmentation.workers.spool import open_file
from tests import footage
from tests.segmentation.reading import Reading, read


@pytest.fixture
def shown(tmp_path):
    def write_and_read(frames, **options):
        return read(footage.write(tmp_path / "edit.mp4", np.asarray(frames).astype(np.uint8), **options))

    return write_and_read


def ramp(count):
    return np.linspace(0, 1, count + 2, dtype=np.float32)[1:-1, None, None, None]


def blend(old, new, shares):
    count = len(shares)
    return np.concatenate([old[:-count], old[-count:] * (1 - shares) + new[:count] * shares, new[count:]])


def fade(frames, level, up=0, down=0):
    frames = frames.astype(np.float32) - level
    frames[:up] *= ramp(up)
    frames[len(frames) - down :] *= ramp(down)[::-1]
    return frames + level


@pytest.mark.parametrize("rate", [8, 25, 30, 60])
def test_cuts_are_on_their_frame_at_any_rate(shown, rate):
    first = footage.shot(1, 2 + 1 / rate, rate=rate)
    reading = shown(np.concatenate([first, footage.clip([2, 3], rate=rate)]), rate=rate)
    assert [shot.first_frame for shot in reading.shots] == [0, 2 * rate + 1, 4 * rate + 1]
    assert reading.transitions == ["cut", "cut"]


def test_a_clip_may_begin_and_end_a_frame_from_a_cut(shown, frames):
    reading = shown(frames[49:101])
    assert [shot.first_frame for shot in reading.shots] == [0, 1, 51]
    assert {keyframe.shot for keyframe in reading.keyframes} == {0, 1, 2}


@pytest.mark.parametrize("edit", ["dark", "boxed", "inset", "noisy"])
def test_cuts_survive_edits(shown, frames, edit):
    edited = {
        "dark": lambda: frames / 8,
        "boxed": lambda: np.pad(frames[:, :, 110:210], ((0, 0), (0, 0), (110, 110), (0, 0))),
        "inset": lambda: np.pad(frames[:, ::2, ::2], ((0, 0), (20, 70), (140, 20), (0, 0)), constant_values=90),
        "noisy": lambda: np.clip(frames + np.random.default_rng(1).integers(-40, 40, frames.shape, np.int16), 0, 255),
    }[edit]()
    assert shown(edited).cuts == [2, 4]


@pytest.mark.parametrize("lit", [[20, 120, 121], [n for n in range(150) if n % 7 in (3, 4)]], ids=["flashes", "strobe"])
def test_flashes_are_no_cuts(shown, frames, lit):
    flashed = frames.copy()
    flashed[lit] = 255 if len(lit) == 3 else 155 + frames[lit] * (100 / 255)
    assert shown(flashed).cuts == [2, 4]


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("stray", ["white", "third shot"])
def test_stray_frames_between_two_shots_do_not_hide_the_cut(shown, frames, stray, count):
    between = frames[120 : 120 + count] | np.uint8(255 * (stray == "white"))
    (_, second) = shown(np.concatenate([frames[:50], between, frames[50:100]])).shots
    assert 50 <= second.first_frame <= 50 + count


def test_a_whip_pan_is_no_cut(shown):
    backdrop = footage.scene(1, 1600, 540)[::3]
    lefts = np.cumsum(70 * np.exp(-(((np.arange(75) - 37) / 6) ** 2))).astype(int)
    assert shown([backdrop[:, left : left + 320] for left in lefts]).cuts == []


def test_a_cut_blended_over_a_frame_is_one_cut(shown, frames):
    reading = shown(blend(frames[:50], frames[50:100], ramp(1)))
    assert reading.transitions == ["cut"]
    assert reading.shots[1].first_frame in (49, 50)


@pytest.mark.parametrize("count", [10, 25, 50])
def test_a_chain_of_dissolves_is_divided_at_their_middles(shown, count):
    first, second, third = (footage.shot(seed, 4.4, camera="static") for seed in (1, 2, 3))
    reading = shown(blend(blend(first, second, ramp(count)), third, ramp(count)))
    assert reading.transitions == ["dissolve", "dissolve"]
    middles = [110 - count / 2, 220 - 1.5 * count]
    assert [shot.first_frame for shot in reading.shots[1:]] == pytest.approx(middles, abs=count / 4)


@pytest.mark.parametrize("pause", [0, 20])
@pytest.mark.parametrize("level", [0, 255])
def test_a_fade_is_one_boundary_where_the_picture_returns(shown, frames, level, pause):
    blank = np.full((pause, *frames.shape[1:]), level)
    reading = shown(np.concatenate([fade(frames[:50], level, down=12), blank, fade(frames[50:100], level, up=12)]))
    assert reading.transitions == ["fade"]
    assert reading.shots[1].first_frame == pytest.approx(50 + pause, abs=3 + pause / 5)


def test_fading_in_and_out_at_the_ends_makes_no_shot(shown, frames):
    reading = shown(np.concatenate([frames[:10] * 0, fade(frames[:50], 0, up=10, down=10), frames[:10] * 0]))
    assert reading.cuts == []
    assert reading.first_picture.mean() > 0.9 * frames[20].mean()


@pytest.mark.parametrize("shape", ["across", "down", "iris"])
def test_a_wipe_is_named(shown, shape):
    x, y = np.meshgrid(np.linspace(0, 1, 320), np.linspace(0, 1, 180))
    order = {"across": x, "down": y, "iris": np.hypot(x - 0.5, y - 0.5) * 2**0.5}[shape]
    old, new = (footage.shot(seed, 3, camera="static") for seed in (1, 2))
    reading = shown(blend(old, new, ramp(20) > order[..., None]))
    assert reading.transitions == ["wipe"]
    assert 55 < reading.shots[1].first_frame < 75


@pytest.mark.parametrize("camera", ["static", "pan"])
def test_a_very_soft_wipe_is_no_dissolve(shown, camera):
    x, y = np.meshgrid(np.linspace(-1, 1, 320), np.linspace(-0.56, 0.56, 180))
    shares = np.clip(3 * ramp(26) - 0.5 - np.hypot(x, y)[..., None], 0, 1)
    old, new = (footage.shot(seed, 3, camera=camera) for seed in (1, 2))
    assert shown(blend(old, new, shares**2 * (3 - 2 * shares))).transitions == ["wipe"]


def slide(text):
    page = np.full((180, 320, 3), 255, np.uint8)
    return cv2.putText(page, text, (40, 60), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (0, 0, 0), 2)


def test_slides_that_differ_in_one_digit_are_shots(shown):
    assert shown([slide(f"Slide {1 + number // 75}") for number in range(225)]).cuts == [3, 6]


def test_a_ticking_clock_on_a_slide_is_not(shown):
    assert shown([slide(f"Back in 0:0{9 - number // 25}") for number in range(225)]).cuts == []


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_camera_is_told_from_the_actors(shown, seed):
    cameras = ["static", "pan", "tilt", "zoom"]
    takes = [footage.shot(10 * seed + index, camera=camera) for index, camera in enumerate(cameras)]
    there_and_down = np.concatenate([footage.shot(seed, camera="pan")[::-1], footage.shot(seed, camera="pan")[:1]])
    takes.append(np.concatenate([there_and_down, [np.roll(there_and_down[-1], 2 * n, axis=0) for n in range(50)]]))
    motions = [media_pb2.CameraMotion.Name(shot.motion) for shot in shown(np.concatenate(takes)).shots]
    assert motions == [f"CAMERA_MOTION_{camera.upper()}" for camera in [*cameras, "mixed"]]


@pytest.mark.parametrize(
    ("camera", "seconds", "times"),
    [("static", 7, [0.2, 3.2, 6.2]), ("pan", 3.4, [0.2, 1.2, 2.2, 3.2]), ("zoom", 2, [0.2, 1.2, 1.96])],
)
def test_keyframes_follow_the_camera(shown, camera, seconds, times):
    reading = shown(footage.shot(1, seconds, camera=camera, actors=0))
    assert [keyframe.time for keyframe in reading.keyframes] == pytest.approx(times)


def test_keyframes_overlap_in_a_quick_pan(shown):
    backdrop = footage.scene(1, 1600, 540)[::3]
    reading = shown([backdrop[:, left : left + 320] for left in range(0, 1200, 12)])
    lefts = [keyframe.time * 25 * 12 for keyframe in reading.keyframes]
    assert max(after - before for before, after in pairwise(lefts)) < 0.9 * 320


def test_two_airings_choose_the_same_keyframes(shown, frames):
    def chosen(lead):
        keyframes = shown(np.concatenate([footage.shot(9, lead), frames])).keyframes
        return [round(keyframe.time - lead, 2) for keyframe in keyframes if keyframe.time > lead]

    assert chosen(1.0) == chosen(7.32)


@pytest.mark.parametrize("delay", [REACH, REACH // 2])
def test_short_chunks_say_the_same_and_come_within_the_declared_delay(clip, delay):
    parts, lateness = [], []
    chunker = Chunker(has_pictures=True, has_sound=True, seconds=0.4, delay=delay)
    with open_file(clip) as file, open_decoder(file, LIMITS) as decoder:
        for item in decoder:
            for chunk in chunker.add(item):
                parts.append(media_pb2.Part(chunk=chunk))
                lateness.append(item.time - chunk.end)
        parts += [media_pb2.Part(chunk=chunk) for chunk in chunker.finish(decoder.end)]
    live, whole = Reading(parts), read(clip)
    assert (live.shots, live.keyframes) == (whole.shots, whole.keyframes)
    assert np.array_equal(live.motion, whole.motion)
    assert np.array_equal(live.sound, whole.sound)
    assert max(lateness) <= max(delay + 1, 28) / 25  # sound comes a second at a time


def test_illustrations_show_each_shot_and_mark_its_boundary(clip):
    reading = read(clip, illustrate=True, shots_only=True)
    pages = {part.illustration.name: part.illustration.data for part in reading.parts if part.illustration.name}
    sheet, slices = (
        cv2.imdecode(np.frombuffer(pages.pop(name), np.uint8), cv2.IMREAD_COLOR_RGB)
        for name in ("sheet-001.jpg", "slices-001.png")
    )
    assert list(pages.values()) == [keyframe.jpeg for keyframe in reading.keyframes]
    assert "keyframe-0003-1.jpg" in pages
    assert sheet.shape[1] == 3 * 260
    assert cv2.absdiff(sheet[:144, :256], reading.first_picture).mean() < 3
    marks = slices[26, :, 0] > 200
    assert np.flatnonzero(marks).tolist() == [49, 50, 99, 100]


@pytest.mark.parametrize(("axis", "backwards"), [(0, False), (1, False), (1, True)], ids=["up", "left", "right"])
def test_a_push_is_one_boundary_at_its_middle(tmp_path, axis, backwards):
    old, new = footage.shot(1, 2.6), footage.shot(2, 2.6)
    side = old.shape[1 + axis]
    pushed = [
        np.concatenate([first, second], axis).take(np.arange(side) + side * step // 16, axis)
        for step, first, second in zip(range(1, 16), old[50:], new, strict=False)
    ]
    frames = np.concatenate([old[:50], pushed, new[15:]])
    reading = read(footage.write(tmp_path / "push.mp4", np.flip(frames, 1 + axis) if backwards else frames))
    assert reading.transitions == ["wipe"]
    assert reading.cuts[0] == pytest.approx(2.3, abs=0.07)


def test_a_pan_by_exactly_one_width_is_no_push(tmp_path):
    scene, lefts = footage.scene(3, 640, 180), np.clip(np.arange(-40, 56) * 20, 0, 320)
    assert read(footage.write(tmp_path / "pan.mp4", [scene[:, left : left + 320] for left in lefts])).cuts == []


@pytest.mark.parametrize(("lines", "cuts"), [(4, [2]), (1, [])], ids=["slide", "caption"])
def test_a_slide_changes_beside_a_moving_inset_but_a_caption_is_no_slide(tmp_path, lines, cuts):
    frames = np.full((100, 180, 320, 3), 255, np.uint8)
    for number, frame in enumerate(frames):
        for row in range(4):
            text = "Dams of earth or concrete" if number >= 50 and row < lines else "Rivers of the north"
            cv2.putText(frame, text, (20, 30 + 28 * row), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0), 1, cv2.LINE_AA)
    frames[:, 130:176, 236:316] = footage.shot(1, 4, size=(80, 46))
    assert read(footage.write(tmp_path / "lecture.mp4", frames)).cuts == cuts
