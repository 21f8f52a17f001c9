"""Generates edits with known transitions out of real takes, to train the shot classifier on."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from benchmarks.transitions_takes import PLACES, Take, film, log_uniform, patch
from clipmatch_services.segmentation.shots.classifier import CUT, FIRST_KIND, INSIDE, KINDS, MIDDLE
from clipmatch_services.segmentation.shots.slices import SIDE, Floats

DISSOLVE, FADE, WIPE = range(FIRST_KIND, FIRST_KIND + len(KINDS))
OUTPUTS = FIRST_KIND + len(KINDS)
_FRAMES = 500
_SHARES = {"cut": 0.5, "blended cut": 0.05, "dissolve": 0.2, "fade": 0.09, "wipe": 0.16}


@dataclass(frozen=True)
class Edit:
    frames: NDArray[np.uint8]
    targets: Floats  # a row a frame; NaN where either answer will do


def generate(random: Generator, takes: list[Take]) -> Edit:
    frames, targets = _join_shots(random, takes)
    frames = _present(random, takes, frames)
    frames, targets = _retime(random, frames, targets)
    _excuse_invisible_cuts(frames, targets)
    cuts = np.flatnonzero(targets[:, CUT] == 1)
    if len(cuts) > 3 and random.random() < 0.4:  # a clip may begin or end a frame from a cut
        kept = slice(max(cuts[0] - random.integers(1, 8), 0), cuts[-1] + random.integers(1, 8))
        frames, targets = frames[kept], targets[kept]
    return Edit(np.clip(np.rint(frames), 0, 255).astype(np.uint8), targets)


def _join_shots(random: Generator, takes: list[Take]) -> tuple[Floats, Floats]:
    frames = np.zeros((2 * _FRAMES, SIDE, SIDE), np.float32)
    targets = np.zeros((len(frames), OUTPUTS), np.float32)
    targets[:, FIRST_KIND:] = np.nan
    mood, index = int(random.integers(2**31)), int(random.integers(len(takes)))
    habit = random.choice(list(_SHARES), p=list(_SHARES.values()))
    start, kind, span = 0, "start", 0
    while start < _FRAMES:
        next_kind = habit if random.random() < 0.3 else random.choice(list(_SHARES), p=list(_SHARES.values()))
        next_span = _span(random, next_kind)
        body = int(log_uniform(random, 4, 150))
        # Neighbours in the list are often takes from one set, and the hardest cuts are between those.
        index = index + int(random.integers(-2, 3) if random.random() < 0.4 else random.integers(len(takes)))
        shot = film(random, takes, takes[index % len(takes)], span + body + next_span, mood)
        if span:
            shot[:span] = _transition(random, kind, frames[start : start + span], shot[:span], targets, start)
        elif start:
            targets[start, CUT] = 1
        frames[start : start + len(shot)] = shot
        start, kind, span = start + span + body, next_kind, next_span
    return frames[:start], targets[:start]


def _span(random: Generator, kind: str) -> int:
    shortest, longest = {"dissolve": (4, 90), "fade": (6, 90), "wipe": (7, 55), "blended cut": (1, 2.4)}.get(
        kind, (0, 0)
    )
    return int(log_uniform(random, shortest, longest)) if longest else 0


def _transition(random: Generator, kind: str, old: Floats, new: Floats, targets: Floats, start: int) -> Floats:
    span = len(old)
    if kind == "fade":
        return _fade(random, old, new, targets, start)
    progress = _ramp(random, span)
    if kind == "blended cut":
        progress = np.sort(random.uniform(0.1, 0.9, (span, 1, 1)), axis=0).astype(np.float32)
        targets[start : start + span + 1, CUT] = np.nan
        targets[start + int((progress < 0.5).sum()), CUT] = 1
    else:
        _mark(targets, start, span, start + float((progress < 0.5).sum()), DISSOLVE if kind == "dissolve" else WIPE)
    if kind == "wipe":
        progress = _wipe_masks(random, progress)
    gamma = 2.2 if kind == "dissolve" and random.random() < 0.15 else 1.0  # film dissolves mix light itself
    return np.asarray((old**gamma * (1 - progress) + new**gamma * progress) ** (1 / gamma), np.float32)


def _ramp(random: Generator, span: int) -> Floats:
    steps = (np.arange(span) + 1) / (span + 1)
    eased = (steps, steps, steps, steps**2 * (3 - 2 * steps), steps ** log_uniform(random, 0.6, 1.7))
    return np.asarray(eased[random.integers(len(eased))], np.float32)[:, None, None]


def _mark(targets: Floats, start: int, span: int, middle: float, kind: int) -> None:
    targets[start : start + span, INSIDE] = 1
    targets[start : start + span, FIRST_KIND:] = np.arange(FIRST_KIND, OUTPUTS) == kind
    distance = np.abs(np.arange(len(targets)) - middle) / (1.5 + span / 7)
    targets[:, MIDDLE] = np.maximum(targets[:, MIDDLE], np.exp(-(np.minimum(distance, 3) ** 4)) * (1 - distance / 10))


def _fade(random: Generator, old: Floats, new: Floats, targets: Floats, start: int) -> Floats:
    """Down to black or white, perhaps a pause, and up again. The new shot begins where the picture returns."""
    span = len(old)
    pause = int(span * random.uniform(0, 0.5)) if random.random() < 0.5 else 0
    down = int((span - pause) * random.choice([0.5, random.uniform(0.12, 0.8), 1], p=[0.45, 0.45, 0.1]))
    up = span - pause - down
    level = random.choice([0, random.uniform(0, 20), 255], p=[0.55, 0.15, 0.3])
    shown = np.concatenate([_ramp(random, down)[::-1], np.zeros((pause, 1, 1)), _ramp(random, up)])
    shown[max(down - 1, 0)] = 0
    if up >= 2:
        _mark(targets, start, span, start + down + pause, FADE)
        bump = targets[start : start + down + pause, MIDDLE]
        bump[: -max(up // 3, 3)] = np.minimum(bump[: -max(up // 3, 3)], 0.1)
    else:
        targets[start : start + span, INSIDE] = 1
        targets[start + down + pause, CUT] = 1
    pictures = np.concatenate([old[: down + pause], new[down + pause :]])
    if random.random() < 0.2:  # by exposure, so that the brightest or darkest parts go last
        return np.asarray(
            np.clip(pictures + (1 - shown) * (255 if level > 128 else -pictures.max()), 0, 255), np.float32
        )
    return np.asarray(pictures * shown + level * (1 - shown), np.float32)


def _wipe_masks(random: Generator, progress: Floats) -> Floats:
    x, y = PLACES
    angle = random.integers(4) * np.pi / 2 if random.random() < 0.75 else random.uniform(0, 2 * np.pi)
    line = x * np.cos(angle) + y * np.sin(angle)
    shapes = (
        *[line] * 4,
        np.abs(line),
        np.hypot(x * random.uniform(1, 1.8), y),
        np.maximum(np.abs(x), np.abs(y)),
        np.maximum(x * random.choice([-1, 1]), y * random.choice([-1, 1])),
        np.arctan2(x, y),
    )
    order = shapes[random.integers(len(shapes))] * random.choice([-1, 1])
    order = (order - order.min()) / np.ptp(order)
    softness = 1 / SIDE if random.random() < 0.7 else log_uniform(random, 0.05, 1)
    return np.asarray(np.clip((progress * (1 + softness) - order) / softness, 0, 1), np.float32)


def _present(random: Generator, takes: list[Take], frames: Floats) -> Floats:
    """What happens to a finished edit: darkening, bars, a frame around it, a logo, captions and noise."""
    count = len(frames)
    if random.random() < 0.15:
        frames = frames * log_uniform(random, 0.1, 0.6) + random.uniform(0, 20)
    if random.random() < 0.3:
        shares = ((1, 0.75), (1, 0.75), (0.75, 1), (0.32, 1), (1, 0.32), (0.75, 0.75), (0.5, 0.5))
        width, height = (int(SIDE * share) for share in shares[random.integers(len(shares))])
        canvas = np.zeros_like(frames)
        if random.random() < 0.3:
            canvas += film(random, takes, takes[random.integers(len(takes))], count, mood=None)
        top, left = (SIDE - height) // 2, (SIDE - width) // 2
        for picture, frame in zip(canvas, frames, strict=True):
            picture[top : top + height, left : left + width] = cv2.resize(frame, (width, height))
        frames = canvas
    for _ in range(random.poisson(0.8)):
        first, last = (0, count) if random.random() < 0.2 else np.sort(random.integers(count, size=2))
        opacity = np.minimum(np.arange(1, last - first + 1), np.arange(last - first, 0, -1)) / random.choice([1, 1, 10])
        mask = patch(random) * np.minimum(opacity, 1)[:, None, None]
        frames[first:last] += mask * (random.uniform(0, 255) + random.normal(0, 30, (SIDE, SIDE)) - frames[first:last])
    return frames + random.standard_normal(frames.shape, np.float32) * np.float32(log_uniform(random, 0.03, 2))


def _retime(random: Generator, frames: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """Repeats frames, as a low or a converted frame rate does, or a recording that stalls."""
    if random.random() < 0.7:
        return frames, targets
    step = random.choice([1, 1, 1, 1.04, 1.2, 1.25, 1.67, 2, 2, 2, 2.5, 3, 3, 4, 5, 8])
    shown = (np.floor(np.arange(len(frames)) / step) * step + 1e-6).astype(int)
    for stall in random.integers(len(frames), size=3 if step == 1 else 0):
        shown[stall : stall + random.integers(2, 12)] = shown[stall]
    cuts_so_far = np.cumsum(targets[:, CUT] == 1)[shown]
    unsure_so_far = np.cumsum(np.isnan(targets[:, CUT]) | (step > 2 or step == 1) & (targets[:, INSIDE] > 0))[shown]
    targets[:, CUT] = np.where(np.diff(unsure_so_far, prepend=0) > 0, np.nan, 0)
    targets[np.diff(cuts_so_far, prepend=0) > 0, CUT] = 1
    return frames[shown], targets


def _excuse_invisible_cuts(frames: Floats, targets: Floats) -> None:
    """Two pieces of one take can join so well that nobody could tell."""
    for frame in np.flatnonzero(targets[:, CUT] == 1):
        before, after = frames[frame - 1], frames[frame]
        if np.abs(after - before).mean() < 0.12 * before.std() + 0.5:
            targets[frame, CUT] = np.nan
