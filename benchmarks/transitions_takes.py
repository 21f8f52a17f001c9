"""Real takes, filmed again with everything that resembles a transition and is none: shakes, whips, flashes, strobes."""

from pathlib import Path

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from numpy.typing import NDArray

from clipmatch_services.segmentation.decode.pictures import THUMBNAIL, Picture
from clipmatch_services.segmentation.decode.reading import open_decoder
from clipmatch_services.segmentation.limits import LIMITS
from clipmatch_services.segmentation.shots.slices import SIDE, Floats
from clipmatch_services.segmentation.workers.spool import open_file

Take = NDArray[np.uint8]  # thumbnails; a photo is a take of one
PLACES = np.meshgrid(*[np.linspace(-1, 1, SIDE, dtype=np.float32)] * 2)
_LONGEST_TAKE = 150


def read_takes(path: Path) -> list[Take]:
    """The stretches of a file in which nothing jumps."""
    with open_file(path) as file, open_decoder(file, LIMITS, shots_only=True) as pictures:
        frames = np.array([item.thumbnail for item in pictures if isinstance(item, Picture)])
    if len(frames) == 1:
        return [frames]
    change = np.abs(np.diff(frames.astype(np.int16), axis=0)).mean(axis=(1, 2))
    usual = np.sort(sliding_window_view(np.pad(change, 4, "reflect"), 9), axis=1)[:, -3]
    takes = [take[2:-2] for take in np.split(frames, np.flatnonzero(change > 1.8 * usual + 2.5) + 1)]
    pieces = [take[at : at + _LONGEST_TAKE] for take in takes for at in range(0, len(take), _LONGEST_TAKE)]
    return [piece for piece in pieces if len(piece) >= 20 and piece.std(axis=(1, 2)).min() > 8]


def title_card(random: Generator) -> Take:
    """A line or three of lettering on a plain ground, as in a trailer."""
    ground = random.choice([0, 0, 0, 255, random.integers(256)])
    card = np.full((360, 640), ground, np.uint8)
    size, lines = log_uniform(random, 0.7, 3), int(random.integers(1, 4))
    for line in range(lines):
        text = "".join(random.choice(list("AEHIMNORST aeilnost"), int(random.uniform(6, 28) / size) + 2))
        (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, size, 3)
        corner = 320 - width // 2, int(180 + 1.6 * height * (line + 1 - lines / 2))
        cv2.putText(card, text, corner, cv2.FONT_HERSHEY_SIMPLEX, size, 255 * int(ground < 150), 3)
    return np.asarray(cv2.resize(card, (THUMBNAIL, THUMBNAIL), interpolation=cv2.INTER_AREA)[None], np.uint8)


def log_uniform(random: Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def patch(random: Generator) -> Floats:
    """The mask of a caption or a logo."""
    mask = np.zeros((SIDE, SIDE), np.float32)
    height = int(random.integers(1, 7))
    width = int(random.integers(3, min(SIDE, 130 // height)))
    top, left = random.integers(SIDE - height + 1), random.integers(SIDE - width + 1)
    mask[top : top + height, left : left + width] = random.uniform(0.4, 1)
    return mask


def film(random: Generator, takes: list[Take], take: Take, count: int, mood: int | None) -> Floats:
    """`count` frames of a take. Shots of one `mood` share a grade and a taste for wild cameras and lights."""
    style = np.random.default_rng(mood)
    wildness = style.choice([0.0, 0.1, 0.3, 0.7]) if mood else 0.0
    if mood and random.random() < 0.04:
        return _shoot(random, _play(random, title_card(random), count), wildness=0, is_photo=False)
    frames = _shoot(random, _play(random, take, count), wildness, is_photo=len(take) == 1)
    if not mood:
        return frames
    if random.random() < 0.015:
        return np.full_like(frames, random.choice([0, 0, 255 * random.random()]))
    for _ in range(random.poisson(0.3 + 0.4 * wildness)):
        _add_actor(random, frames, takes[random.integers(len(takes))][0])
    if random.random() < 0.05:
        _pull_focus(random, frames)
    gamma = style.choice([1, 1, 1, 0.6, 2, 3.5]) * log_uniform(random, 0.85, 1.2)
    frames = 255 * (frames / 255) ** np.float32(gamma)
    if style.random() < 0.25:  # one grade for all: only the layout tells such shots apart
        frames = (frames - frames.mean()) * (style.uniform(12, 50) / (frames.std() + 3)) + style.uniform(40, 150)
    if random.random() < 0.12 + 0.7 * style.choice([0, 0, 0, 0.3, 1]):
        frames = _relight(random, frames)
    for _ in range(random.poisson(0.2)):
        _add_graphic(random, frames)
    return np.clip(frames, 0, 255).astype(np.float32)


def _play(random: Generator, take: Take, count: int) -> Take:
    speed = random.choice([1, 1, 1, 1, 1, 1, 0.5, 0.5, 2, 2, 3, 4])
    steps = np.full(count, speed)
    if random.random() < 0.1:  # a speed ramp
        steps *= 0.1 + 1.9 * _ease(random, count)[:: random.choice([1, -1])]
    if random.random() < 0.1:  # a freeze, or a frame or two lost
        at = random.integers(count)
        steps[at : at + random.integers(2, 30)] = 0
        steps[random.integers(count)] += 1
    last = max(len(take) - 1, 1)
    there_and_back = np.abs((random.integers(2 * last) + np.cumsum(steps).astype(int)) % (2 * last) - last)
    return np.asarray(take[np.minimum(there_and_back, len(take) - 1)], np.uint8)


def _wander(random: Generator, count: int, smoothness: float) -> Floats:
    """Noise of about unit size that takes `smoothness` frames to change."""
    knots = random.standard_normal(int(count / smoothness) + 2)
    return np.interp(np.arange(count) / smoothness, np.arange(len(knots)), knots).astype(np.float32)


def _shoot(random: Generator, take: Take, wildness: float, is_photo: bool) -> Floats:
    count = len(take)
    speeds = np.zeros((count, 4))  # across and down in pixels, zoom and roll, a frame
    scales = np.array([1, 0.6, 0.012, 0.004]) * (random.random(4) < (0.7, 0.5, 0.5, 0.2))
    if random.random() < (0.85 if is_photo else 0.25):
        pace = log_uniform(random, 10, 200)
        speeds += np.stack([_wander(random, count, pace) for _ in scales], 1) * scales * log_uniform(random, 0.03, 1.5)
    if random.random() < wildness:
        pace = log_uniform(random, 1, 12)
        speeds += np.stack([_wander(random, count, pace) for _ in scales], 1) * scales * log_uniform(random, 0.7, 4)
    if random.random() < 0.03 + 0.25 * wildness:
        whip = np.exp(-(((np.arange(count) - random.integers(count)) / random.uniform(1.5, 8)) ** 2))
        speeds += whip[:, None] * scales * random.normal(0, 7, 4)
    path = np.cumsum(speeds, axis=0)
    if random.random() < 0.2:  # the camera reframes, and comes to rest
        reframing = _ease(random, count)[:, None] * scales * random.normal(0, (20, 30, 70, 30))
        path += reframing
        speeds += np.diff(reframing, axis=0, prepend=reframing[:1])
    path -= path[count // 2]
    path[:, :2] += random.normal(0, 3, 2)
    path[:, 2] = np.clip(path[:, 2] - random.choice([0, 0.15, random.uniform(0, 0.9)]), -1.6, 0.4)
    mirror, softness, shutter = random.choice([1, 1, 1, -1]), random.random() < 0.1, random.uniform(0, 0.8)
    frames = np.empty((count, SIDE, SIDE), np.float32)
    for frame, source, (x, y, zoom, roll), speed in zip(frames, take, path.tolist(), np.abs(speeds), strict=True):
        view = cv2.getRotationMatrix2D((THUMBNAIL / 2, THUMBNAIL / 2), 57 * roll, np.exp(zoom))
        view[:, 2] += x, y
        seen = cv2.warpAffine(
            source, view, source.shape, None, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REFLECT
        )
        blur = int(speed[0] * shutter) + 1 + 4 * softness, int(speed[1] * shutter) + 1 + 4 * softness
        frame[:] = cv2.resize(seen if blur == (1, 1) else cv2.blur(seen, blur), (SIDE, SIDE))[:, ::mirror]
    return frames


def _ease(random: Generator, count: int) -> Floats:
    """From 0 to 1 at some moment, over a few frames or a second or two, and sometimes back."""
    times = np.arange(count) - random.integers(count)
    steps = np.clip(times / log_uniform(random, 4, 50) + 0.5, 0, 1)
    if random.random() < 0.3:
        steps -= np.clip((times - random.uniform(15, 60)) / log_uniform(random, 4, 50), 0, steps)
    return np.asarray(steps if random.random() < 0.3 else steps**2 * (3 - 2 * steps), np.float32)


def _add_actor(random: Generator, frames: Floats, texture: Take) -> None:
    """Something enters, leaves, looms or crosses close to the lens, before the same scene."""
    x, y = PLACES
    progress = _ease(random, len(frames))[:, None, None]
    inside, angle = random.normal(0, 0.4, 3), random.choice([0, np.pi, random.uniform(0, 6.3)])
    outside = np.array([2 * np.cos(angle), 2 * np.sin(angle), 0])
    routes = (outside, inside), (inside, outside), (outside, -outside), (inside, random.normal(0, 0.6, 3))
    first, last = routes[random.integers(len(routes))]
    left, top, looming = (float(old) + float(new - old) * progress for old, new in zip(first, last, strict=True))
    across, down = (x - left) / np.exp(looming / 2), (y - top) / np.exp(looming / 2)
    outline = np.hypot(across / random.uniform(0.2, 0.9), down / random.uniform(0.3, 1.5))
    mask = np.clip((1 - outline) * random.uniform(2, 14), 0, 1)
    skin = texture[(down * 16 + 32).astype(int) % THUMBNAIL, (across * 16 + 32).astype(int) % THUMBNAIL]
    frames += mask * (skin * random.uniform(0.1, 1) + random.choice([0, random.uniform(0, 150)]) - frames)


def _add_graphic(random: Generator, frames: Floats) -> None:
    """A title or a panel that fades, unrolls or slides over part of the picture."""
    x, y = PLACES[:: random.choice([1, -1])]
    progress = _ease(random, len(frames))[:: random.choice([1, -1]), None, None]
    lettering = random.random((SIDE, SIDE), np.float32) ** random.choice([0.02, 0.3, 1, 2])
    if random.random() < 0.3:
        mask = np.clip((x * random.choice([1, -1]) - 1 + progress * random.uniform(0.4, 1.1)) * 16, 0, 1)
    else:
        width, height = random.uniform(0.2, 0.9), random.uniform(0.1, 0.45)
        x, y = (x - random.uniform(-1, 1) * (1 - width)) / width, (y - random.uniform(-1, 1) * (1 - height)) / height
        reveal = progress if random.random() < 0.5 else np.clip((2.2 * progress - 1 - x) * 8, 0, 1)
        mask = reveal * (np.maximum(np.abs(x), np.abs(y)) < 1)
    frames += mask * lettering * (random.choice([255, 255, random.uniform(0, 255)]) - frames)


def _pull_focus(random: Generator, frames: Floats) -> None:
    near = cv2.resize(random.random((2, 2), np.float32), (SIDE, SIDE)) > random.choice([0, 0.5])
    radius = random.uniform(1, 3)
    for frame, progress in zip(frames, _ease(random, len(frames))[:: random.choice([1, -1])], strict=True):
        ahead, behind = (cv2.GaussianBlur(frame, (0, 0), 0.1 + radius * float(p)) for p in (progress, 1 - progress))
        frame[:] = np.where(near, ahead, behind)


def _relight(random: Generator, frames: Floats) -> Floats:
    count = len(frames)
    times = np.arange(count)
    for _ in range(random.integers(1, 4)):
        since = times - random.integers(count)
        pattern = random.integers(7)
        power = (
            (since >= 0) & (since < random.integers(1, 4)),  # a flash
            (since >= 0) * np.exp(-np.abs(since) / random.uniform(0.7, 6)),  # an explosion
            since % (period := random.integers(2, 9)) < random.integers(1, min(period, 4)),  # a strobe
            (random.random(count) < random.uniform(0.05, 0.4)) * random.uniform(0.3, 1, count),  # photographers
            np.abs(_wander(random, count, log_uniform(random, 1, 8))) / 3,  # flicker
            np.clip(since / log_uniform(random, 2, 40), 0, 1) * 0.5,  # a lamp comes on
            np.abs(_wander(random, count, log_uniform(random, 8, 40))) / 3,  # clouds
        )[pattern].astype(np.float32)[:, None, None]
        beams = random.random((random.integers(1, 6),) * 2, np.float32) ** random.choice([0.3, 1, 3])
        lit = power * np.clip(cv2.resize(beams / beams.max(), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC), 0, 1)
        if pattern in (0, 2, 3) and random.random() < 0.25:
            frames = frames + power * (random.choice([255, 255, 0]) - frames)
        elif random.random() < 0.3:
            frames = frames * (1 - 0.9 * lit)
        else:
            frames = frames * (1 + lit * log_uniform(random, 0.3, 4)) + lit * log_uniform(random, 5, 200)
    return frames
