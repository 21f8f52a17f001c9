"""Draws what a fixed camera records: one view, with sensor noise, small passers-by and perhaps a clock."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from benchmarks.trial.footage import FPS, Film, Piece
from benchmarks.trial.make_reposts import frames_of
from benchmarks.trial.reposts import resized

SECONDS, WIDTH, HEIGHT = 6, 320, 180


@dataclass(frozen=True)
class FixedCamera:
    view: np.ndarray
    noise: float
    figure_height: int
    has_clock: bool

    @classmethod
    def drawn(cls, film: Film, rng: np.random.Generator) -> Self:
        start = int(rng.integers(film.frames // 10, film.frames - FPS))
        [view] = resized(frames_of(Piece(film, start, start + 2))[:1], WIDTH, HEIGHT)
        return cls(view, rng.uniform(0, 4), int(rng.integers(10, 45)), rng.random() < 0.5)

    def recording(self, rng: np.random.Generator) -> np.ndarray:
        frames = np.repeat(self.view[None], SECONDS * FPS, axis=0)
        for _ in range(rng.integers(1, 3)):
            colour, size = rng.integers(0, 256, 3).tolist(), (self.figure_height // 5, self.figure_height // 2)
            middle, when = rng.uniform(0.2, 0.8, 2) * (WIDTH, HEIGHT), rng.uniform(0, len(frames))
            step = np.array([rng.choice([-1, 1]) * rng.uniform(1, 5), rng.normal(0, 0.3)])
            for number, frame in enumerate(frames):
                centre = (middle + step * (number - when)).round().astype(int).tolist()
                cv2.ellipse(frame, centre, size, 0, 0, 360, colour, cv2.FILLED, cv2.LINE_AA)
        clock = int(rng.integers(80_000))
        for number, frame in enumerate(frames if self.has_clock else ()):
            now = clock + number // FPS
            cv2.putText(frame, f"{now // 3600:02}:{now // 60 % 60:02}:{now % 60:02}", (6, 14), 0, 0.35, (255, 255, 255))
        grain = rng.standard_normal((*frames.shape[:3], 1), np.float32) * self.noise
        return (frames + grain).clip(0, 255).astype(np.uint8)
