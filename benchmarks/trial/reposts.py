"""What people do to a video when they post it again, as functions on arrays of 640x360 frames.

A picture edit takes the frames, a stranger's frames and a random generator, and returns new frames. A time edit
returns, for each frame that it shows, that frame's number in the clip.
"""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from benchmarks.trial.effects import CAPTIONS
from benchmarks.trial.footage import FPS, HEIGHT, WIDTH

Frames = np.ndarray
CORNERS = np.float32([[0, 0], [WIDTH, 0], [WIDTH, HEIGHT], [0, HEIGHT]])


def sway(count: int, size: float, hertz: float, rng: Generator) -> np.ndarray:
    """A smooth random path of this standard deviation."""
    time = np.arange(count)[:, None] / FPS
    return size * np.sin(2 * np.pi * (hertz * rng.uniform(0.3, 1.5, 4) * time + rng.random(4))).sum(axis=1) / 2**0.5


def resized(frames: Frames, width: int, height: int) -> Frames:
    return np.stack([cv2.resize(frame, (width, height), interpolation=cv2.INTER_AREA) for frame in frames])


def pasted(pictures: Frames, backdrop: Frames, lefts: np.ndarray | int, tops: np.ndarray | int) -> Frames:
    frames, (count, height, width) = backdrop.copy(), pictures.shape[:3]
    places = np.broadcast_to(np.array([lefts, tops], int).T, (count, 2))
    for frame, picture, (left, top) in zip(frames, pictures, places, strict=True):
        frame[top : top + height, left : left + width] = picture
    return frames


def written(frame: Frames, text: str, origin: tuple[int, int], size: float, colour: tuple[int, int, int]) -> None:
    for shade, thickness in (((0, 0, 0), 6), (colour, 2.5)):
        cv2.putText(frame, text, origin, cv2.FONT_HERSHEY_DUPLEX, size, shade, round(thickness * size), cv2.LINE_AA)


def rotated(frames: Frames, _: Frames, rng: Generator) -> Frames:
    turn = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), rng.uniform(10, 350), rng.uniform(0.7, 1.2))
    return np.stack([cv2.warpAffine(frame, turn, (WIDTH, HEIGHT)) for frame in frames])


def tilted_screen(rng: Generator) -> np.ndarray:
    """The corners of a screen that is seen from one side."""
    corners = (CORNERS - CORNERS.mean(axis=0)) * rng.uniform(0.6, 0.9) + CORNERS.mean(axis=0)
    return np.float32(corners + rng.uniform(-1, 1, (4, 2)) * (55, 35))


def perspective(frames: Frames, _: Frames, rng: Generator) -> Frames:
    warp = cv2.getPerspectiveTransform(CORNERS, tilted_screen(rng))
    return np.stack([cv2.warpPerspective(frame, warp, (WIDTH, HEIGHT)) for frame in frames])


def hand_held(frames: Frames, stranger: Frames, rng: Generator) -> Frames:
    """A phone films a screen in a room."""
    screen, room = tilted_screen(rng), cv2.GaussianBlur(stranger[0], (0, 0), 2) // 2
    shakes = np.transpose([sway(len(frames), 9, 0.2, rng) + sway(len(frames), 1.5, 1.5, rng) for _ in "xy"])
    tone = (255 * (np.arange(256) / 255) ** rng.uniform(0.6, 1.2) * 0.9 + 20).astype(np.uint8)
    warp, filmed = cv2.getPerspectiveTransform(CORNERS, screen), []
    for frame, (x, y), roll in zip(frames, shakes, sway(len(frames), 1.0, 0.3, rng), strict=True):
        scene = cv2.warpPerspective(cv2.LUT(frame, tone), warp, (WIDTH, HEIGHT), room.copy(), 1, cv2.BORDER_TRANSPARENT)
        hand = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), roll, 1) + np.array([[0, 0, x], [0, 0, y]])
        shaken = cv2.warpAffine(scene, hand, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT)
        filmed.append(cv2.GaussianBlur(shaken, (0, 0), 1.2))
    return np.stack(filmed)


def panning_crop(frames: Frames, _: Frames, rng: Generator) -> Frames:
    """Automatic reframing to 9:16, which follows the action."""
    lefts = (rng.uniform(140, 300) + sway(len(frames), 60, 0.08, rng)).clip(0, WIDTH - 202).astype(int)
    return resized([frame[:, left : left + 202] for frame, left in zip(frames, lefts, strict=True)], 270, 480)


def zooming_crop(frames: Frames, _: Frames, rng: Generator) -> Frames:
    centre, zooms = rng.uniform(0.3, 0.7, 2) * (WIDTH, HEIGHT), np.linspace(1.05, rng.uniform(1.4, 1.8), len(frames))
    warps = (cv2.getRotationMatrix2D(centre.tolist(), 0, zoom) for zoom in zooms[:: rng.choice([1, -1])])
    return np.stack([cv2.warpAffine(frame, warp, (WIDTH, HEIGHT)) for frame, warp in zip(frames, warps, strict=True)])


def small_inset(frames: Frames, stranger: Frames, rng: Generator) -> Frames:
    width = round(WIDTH * rng.uniform(0.25, 0.45))
    height = width * HEIGHT // WIDTH
    return pasted(resized(frames, width, height), stranger, rng.integers(WIDTH - width), rng.integers(HEIGHT - height))


def moving_inset(frames: Frames, stranger: Frames, rng: Generator) -> Frames:
    width = round(WIDTH * rng.uniform(0.45, 0.6))
    height = width * HEIGHT // WIDTH
    path = [np.linspace(*rng.uniform(0, room, 2), len(frames)) for room in (WIDTH - width, HEIGHT - height)]
    return pasted(resized(frames, width, height), stranger, *path)


def barred_inset(frames: Frames, stranger: Frames, rng: Generator) -> Frames:
    width = round(WIDTH * rng.uniform(0.35, 0.55))
    barred = np.pad(resized(frames, width, width * HEIGHT // WIDTH), ((0, 0), (width // 10,) * 2, (0, 0), (0, 0)))
    return pasted(barred, stranger, rng.integers(WIDTH - width), rng.integers(HEIGHT - barred.shape[1]))


def feed(frames: Frames, stranger: Frames, rng: Generator) -> Frames:
    """A screen recording of a social network: text and other posts around the video."""
    page, top = np.full((640, 360, 3), rng.choice([20, 250]), np.uint8), int(rng.integers(90, 260))
    for row in (*range(30, top - 10, 28), top + 210, top + 238):
        written(page, str(rng.choice(CAPTIONS)), (int(rng.integers(8, 60)), row), 0.55, (128, 128, 200))
    page[top + 260 :, 20:340] = cv2.resize(stranger[0], (320, 380 - top))
    return pasted(resized(frames, 320, 180), np.broadcast_to(page, (len(frames), *page.shape)), 20, top)


def split_screen(frames: Frames, stranger: Frames, rng: Generator) -> Frames:
    panes = [resized(each, 320, 180) for each in (frames, stranger, stranger[::-1, :, ::-1], 255 - stranger)]
    if rng.random() < 0.5:
        return np.concatenate([frames[:, :, 160:480], stranger[:, :, 160:480]][:: rng.choice([1, -1])], axis=2)
    first, second, third, fourth = (panes[index] for index in rng.permutation(4))
    return np.concatenate([np.concatenate(row, axis=2) for row in ([first, second], [third, fourth])], axis=1)


def captions(frames: Frames, _: Frames, rng: Generator) -> Frames:
    """Two lines of large words across the middle, which change every second or so."""
    frames, top, words = frames.copy(), int(rng.integers(110, 230)), " ".join(CAPTIONS).upper().split()
    for start in range(0, len(frames), 30):
        lines = [" ".join(rng.choice(words, 3)) for _ in range(2)]
        for frame in frames[start : start + 30]:
            for row, line in enumerate(lines):
                written(frame, line, (50, top + 60 * row), 1.7, (255, 255, 255 * row))
    return frames


def stickers(frames: Frames, _: Frames, rng: Generator) -> Frames:
    frames = frames.copy()
    for _ in range(3):
        radius, colour = int(rng.integers(45, 85)), rng.integers(0, 256, 3).tolist()
        xs, ys = (rng.uniform(0.2, 0.8) * side + sway(len(frames), 40, 0.3, rng) for side in (WIDTH, HEIGHT))
        for frame, x, y in zip(frames, xs.astype(int).tolist(), ys.astype(int).tolist(), strict=True):
            cv2.circle(frame, (x, y), radius, colour, -1, cv2.LINE_AA)
            written(frame, ":)", (x - radius // 2, y + radius // 3), radius / 35, (255, 255, 255))
    return frames


def slow_or_fast(count: int, rng: Generator) -> np.ndarray:
    return np.arange(0, count, rng.choice([0.25, 0.33, 3, 4]))


def speed_ramp(count: int, rng: Generator) -> np.ndarray:
    """The speed glides between a half and twice the film's, and back."""
    speeds = 2 ** np.sin(2 * np.pi * (np.arange(2 * count) / count * rng.uniform(0.5, 1) + rng.random()))
    shown = np.cumsum(speeds) - speeds[0]
    return shown[shown < count]


def backwards(count: int, rng: Generator) -> np.ndarray:
    return np.arange(count)[::-1]


def freezes(count: int, rng: Generator) -> np.ndarray:
    holds = np.ones(count, int)
    holds[rng.integers(count // 4, 3 * count // 4, 2)] = rng.integers(FPS // 2, 2 * FPS, 2)
    return np.repeat(np.arange(count), holds)


def five_a_second(count: int, rng: Generator) -> np.ndarray:
    return np.arange(count) // 5 * 5


PICTURE_EDITS: dict[str, Callable[[Frames, Frames, Generator], Frames]] = {
    edit.__name__: edit
    for edit in (
        *(rotated, perspective, hand_held, panning_crop, zooming_crop),
        *(small_inset, moving_inset, barred_inset, feed, split_screen, captions, stickers),
    )
}
TIME_EDITS: dict[str, Callable[[int, Generator], np.ndarray]] = {
    edit.__name__: edit for edit in (slow_or_fast, speed_ramp, backwards, freezes, five_a_second)
}
