"""Shots that the matching tests share, and edits of them."""

from functools import cache

import cv2
import numpy as np
import pytest

from tests import footage

shot = cache(footage.shot)


def join(*parts):
    """Seeds, each a shot of 2 s, and arrays of frames."""
    return np.concatenate([shot(part) if isinstance(part, int) else part for part in parts])


def resized(frames, size):
    return np.stack([cv2.resize(frame, size, interpolation=cv2.INTER_AREA) for frame in frames])


def written_on(frames, text, origin=(110, 100), colour=(255, 255, 255)):
    frames = frames.copy()
    for frame in frames:
        cv2.putText(frame, text, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.9, colour, 2, cv2.LINE_AA)
    return frames


def with_ticker(frames):
    frames = frames.copy()
    frames[:, -30:] = 30, 30, 160
    for number, frame in enumerate(frames):
        cv2.putText(frame, "MARKETS RISE - RAIN LATER - " * 4, (-5 * number, 172), 0, 0.8, (255, 255, 255), 2)
    return frames


def inset(frames):
    backdrop = footage.shot(90, len(frames) / footage.RATE)
    backdrop[:, 20:120, 120:298] = resized(frames, (178, 100))
    return backdrop


EDITS = {
    "mirrored": lambda frames: frames[:, :, ::-1],
    "cropped": lambda frames: resized(frames[:, 10:146, 60:300], footage.SIZE),
    "upright": lambda frames: resized(frames[:, :, 100:202], (180, 320)),
    "boxed": lambda frames: np.pad(resized(frames, (180, 102)), ((0, 0), (110, 108), (0, 0), (0, 0))),
    "squeezed": lambda frames: np.pad(resized(frames, (100, 180)), ((0, 0), (0, 0), (110, 110), (0, 0))),
    "inset": inset,
    "overlaid": lambda frames: written_on(with_ticker(frames), "WAIT FOR IT", (70, 50)),
    "recoloured": lambda frames: (255 * (frames[..., [1, 1, 2]] / np.float32(255)) ** 0.6).astype(np.uint8),
    "dark": lambda frames: frames // 8,
    "turned": lambda frames: np.rot90(frames, 1, (1, 2)),
}


def places(results):
    return sorted((result.video, result.start, result.end) for result in results)


def at(video, start, end, within=0.021):
    return video, pytest.approx(start, abs=within), pytest.approx(end, abs=within)
