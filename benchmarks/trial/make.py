"""Build a library, queries and their right answers from a folder of films.

Each film is divided in three. Its first part goes into the library, every second film as a
broadcast with a channel logo and breaks. Its middle supplies the spots aired in those breaks.
Its end stays out, and supplies look-alike queries that must find nothing.
"""

from __future__ import annotations

import argparse
import json
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Any

from benchmarks.trial.effects import CHANNEL_LOGO, EFFECTS
from benchmarks.trial.footage import FPS, Film, Piece, length, origins, render

Span = dict[str, Any]


@dataclass
class Recording:
    """A library video under construction."""

    name: str
    pieces: list[Piece] = field(default_factory=list)

    def append(self, pieces: list[Piece]) -> Placed:
        placed = Placed(self.name, length(self.pieces), pieces)
        self.pieces += pieces
        return placed


@dataclass(frozen=True)
class Placed:
    """Pieces that follow each other in a library video from frame `at`."""

    video: str
    at: int
    pieces: list[Piece]

    def whole(self) -> Span:
        return self._span(0, length(self.pieces))

    def locate(self, part: Piece) -> Span:
        offset = part.start - self.pieces[0].start
        return self._span(offset, offset + part.frames)

    def _span(self, start: int, end: int) -> Span:
        return {"video": self.video, "start": (self.at + start) / FPS, "end": (self.at + end) / FPS}


def reordered(shots: list[Piece], rng: Random) -> list[Piece]:
    shuffled = list(shots)
    while shuffled == shots:
        rng.shuffle(shuffled)
    return shuffled


def cut_down(shots: list[Piece]) -> list[Piece]:
    """Drop every third shot and trim the long ones, keeping both ends of the clip."""
    middle = [shot for i, shot in enumerate(shots[1:-1]) if i % 3]
    trimmed = [s.part(s.frames // 5, s.frames * 4 // 5) if s.frames > 2 * FPS else s for s in middle]
    return [shots[0], *trimmed, shots[-1]]


class Trials:
    def __init__(self, films: list[Film], out: Path, rng: Random, pool: ThreadPoolExecutor) -> None:
        self.out, self.rng, self.pool = out, rng, pool
        self.jobs: list[Future[None]] = []
        self.truth: dict[str, dict[str, Any]] = {"search": {}, "trace": {}, "origins": {}}
        self.programmes: list[Placed] = []
        self.kept, self.absent, spots = [], [], []
        for film in films:
            first, last = (min(film.cuts, key=lambda c: abs(c - film.frames * share)) for share in (0.65, 0.8))
            self.kept.append(Piece(film, 0, first))
            self.absent.append(Piece(film, last, film.frames))
            spots += self._spots(Piece(film, first, last))
        self.airings: dict[Piece, list[Span]] = {spot: [] for spot in rng.sample(spots, min(8, len(spots)))}

    @staticmethod
    def _spots(piece: Piece) -> list[Piece]:
        """Runs of five or more shots, 8 to 30 s long, a shot apart."""
        spots, run = [], []
        shots = iter(piece.shots())
        for shot in shots:
            run.append(shot)
            while length(run) > 30 * FPS:
                run.pop(0)
            if len(run) >= 5 and length(run) >= 8 * FPS:
                spots.append(Piece(piece.film, run[0].start, run[-1].end))
                run = []
                next(shots, None)
        return spots

    def library(self) -> None:
        for index, kept in enumerate(self.kept):
            recording = Recording(f"{kept.film.path.stem}.mp4")
            broadcast = index % 2 == 0
            parts = max(2, kept.frames // (70 * FPS)) if broadcast else 1
            for n in range(parts):
                if n:
                    self._break(recording)
                part = kept.part(kept.frames * n // parts, kept.frames * (n + 1) // parts)
                self.programmes.append(recording.append([part]))
            effect = CHANNEL_LOGO if broadcast else "null"
            self._render(recording.pieces, f"library/{recording.name}", effect=effect, sound=True)

    def _break(self, recording: Recording) -> None:
        for spot in sorted(self.airings, key=lambda s: (len(self.airings[s]), self.rng.random()))[:2]:
            shots = spot.shots()
            editions = [[[spot]], [[spot], [spot]], [reordered(shots, self.rng)], [cut_down(shots)]]
            for edition in self.rng.choice(editions):
                self.airings[spot].append(recording.append(edition).whole())

    def queries(self, count: int) -> None:
        rng = self.rng
        for spot, airings in self.airings.items():
            self._query("spot", [spot], airings, sound=True)
        for _ in range(count):
            clip, span = self._clip()
            self._query("exact", [clip], [span], sound=True)
            clip, span = self._clip(seconds=(1.5, 3), shots=1)
            self._query("short", [clip], [span])
            clip, span = self._clip(seconds=(15, 30), shots=5)
            self._query("reordered", reordered(clip.shots(), rng), [span])
            clip, span = self._clip(seconds=(15, 30), shots=6)
            self._query("cutdown", cut_down(clip.shots()), [span])
            clip, span = self._clip(seconds=(12, 20), shots=4)
            first, *rest = clip.shots()
            self._query("padded", [self._foreign(50), first, self._foreign(40), *rest, self._foreign(60)], [span])
            for name in EFFECTS:
                clip, span = self._clip()
                self._query(name, [clip], [span], **self._effect(name, clip))
            for name in (None, None, rng.choice(list(EFFECTS)), rng.choice(list(EFFECTS))):
                clip = self._foreign(rng.randint(4 * FPS, 15 * FPS))
                self._query("absent", [clip], [], **(self._effect(name, clip) if name else {}))
            self.montage()
        for _ in range(count):
            clip, span = self._clip(seconds=(4, 8), shots=1, most=1)
            self._query("take", [clip], [span], **self._effect(rng.choice(["colour", "crop", "overlay"]), clip))

    def montage(self) -> None:
        """A trailer-like edit: single shots from all over the library, and some from outside."""
        pieces: list[Piece] = []
        sources = []
        for _ in range(12):
            at = length(pieces) / FPS
            if self.rng.random() < 0.2:
                pieces.append(self._foreign(self.rng.randint(20, 60)))
                continue
            clip, span = self._clip(seconds=(0.8, 3), shots=1, most=1)
            pieces.append(clip)
            sources.append({"query_start": at, "query_end": at + clip.frames / FPS, "still": clip.is_still(), **span})
        name = f"montage-{len(self.truth['trace']):02}.mp4"
        effect = self.rng.choice(["colour", "boxed", "crop", "degraded", "overlay"])
        self.truth["trace"][name] = sources
        self._render(pieces, f"montages/{name}", **self._effect(effect, pieces[0]))

    def _clip(self, seconds: tuple[float, float] = (6, 15), shots: int = 3, most: int = 99) -> tuple[Piece, Span]:
        while True:
            [placed] = self.rng.choices(self.programmes, [length(p.pieces) for p in self.programmes])
            frames = round(self.rng.uniform(*seconds) * FPS)
            if (room := length(placed.pieces) - frames) >= 0:
                start = self.rng.randint(0, room)
                clip = placed.pieces[0].part(start, start + frames)
                found = clip.shots()
                if shots <= len(found) <= most and min(found[0].frames, found[-1].frames) >= 8:
                    return clip, placed.locate(clip)

    def _foreign(self, frames: int) -> Piece:
        long_enough = [piece for piece in self.absent if piece.frames > frames]
        [piece] = self.rng.choices(long_enough, [piece.frames for piece in long_enough])
        start = self.rng.randrange(piece.frames - frames)
        return piece.part(start, start + frames)

    def _effect(self, name: str, clip: Piece) -> dict[str, Any]:
        return {
            "effect": EFFECTS[name](self.rng),
            "backdrop": self._foreign(clip.frames) if name == "inset" else None,
            "crf": 36 if name == "degraded" else 28,
        }

    def _query(self, family: str, pieces: list[Piece], spans: list[Span], **how: Any) -> None:
        name = f"{len(self.truth['search']):03}.mp4"
        self.truth["search"][name] = {"family": family, "occurrences": spans}
        self._render(pieces, f"queries/{name}", **how)

    def _render(self, pieces: list[Piece], name: str, **how: Any) -> None:
        (self.out / name).parent.mkdir(parents=True, exist_ok=True)
        self.truth["origins"][name] = origins(pieces)
        self.jobs.append(self.pool.submit(render, pieces, self.out / name, **how))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("films", type=Path, help="folder of 640x360, 25 fps MP4 files with sound")
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=12, help="queries of each family")
    parser.add_argument("--montages", type=int, help="make this many montages and no other query, for a fit")
    args = parser.parse_args()
    with ThreadPoolExecutor(2) as pool:
        films = list(pool.map(Film.read, sorted(args.films.glob("*.mp4"))))
        trials = Trials(films, args.out, Random(args.seed), pool)
        trials.library()
        if args.montages:
            trials.rng = Random(1000 + args.seed)
            for _ in range(args.montages):
                trials.montage()
        else:
            trials.queries(args.count)
        for job in trials.jobs:
            job.result()
    (args.out / "truth.json").write_text(json.dumps(trials.truth, indent=1))


if __name__ == "__main__":
    main()
