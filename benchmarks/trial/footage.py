"""Source films, pieces of them, and rendering a list of pieces into one file."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path

FPS = 25
WIDTH, HEIGHT = 640, 360
FFMPEG = ["ffmpeg", "-nostdin", "-y", "-v", "error"]


@dataclass(frozen=True)
class Film:
    """A 640x360, 25 fps file with a sound track; `cuts` are frame numbers."""

    path: Path
    frames: int
    cuts: tuple[int, ...]

    @classmethod
    def read(cls, path: Path) -> Film:
        log = subprocess.run(
            ["ffmpeg", "-nostdin", "-i", str(path), "-an", "-vf", "scale=160:90,scdet=t=8", "-f", "null", "-"],
            capture_output=True,
            text=True,
            check=True,
        ).stderr
        cuts: list[int] = []
        for seconds in re.findall(r"lavfi\.scd\.time: ([\d.]+)", log):
            frame = round(float(seconds) * FPS)
            if not cuts or frame - cuts[-1] >= FPS // 2:
                cuts.append(frame)
        return cls(path, int(re.findall(r"frame=\s*(\d+)", log)[-1]), tuple(cuts))


@dataclass(frozen=True)
class Piece:
    """Frames `start` to `end` (exclusive) of a film."""

    film: Film
    start: int
    end: int

    @property
    def frames(self) -> int:
        return self.end - self.start

    def part(self, start: int, end: int) -> Piece:
        return Piece(self.film, self.start + start, self.start + end)

    def shots(self) -> list[Piece]:
        inner = [cut for cut in self.film.cuts if self.start < cut < self.end]
        edges = [self.start, *inner, self.end]
        return [Piece(self.film, a, b) for a, b in pairwise(edges)]

    def is_still(self) -> bool:
        """Whether it changes too little for any of its frames to be told from another."""
        graph = f"{self.trimmed(0)},scale=16:9:flags=area,format=gray"
        pixels = subprocess.run(
            [*FFMPEG, *self.as_input(), "-filter_complex", graph, "-f", "rawvideo", "-"],
            capture_output=True,
            check=True,
        ).stdout
        changes = [abs(a - b) for a, b in zip(pixels, pixels[3 * 16 * 9 :], strict=False)]
        return sum(changes) < 0.1 * len(changes)

    def as_input(self) -> list[str]:
        start = max(0.0, (self.start - 0.25) / FPS)
        return ["-ss", f"{start:.3f}", "-t", f"{self.frames / FPS + 0.2:.3f}", "-i", str(self.film.path)]

    def trimmed(self, index: int) -> str:
        return f"[{index}:v]trim=end_frame={self.frames},setpts=N/{FPS}/TB"


def length(pieces: Sequence[Piece]) -> int:
    return sum(piece.frames for piece in pieces)


def origins(pieces: Sequence[Piece]) -> list[list[str | float]]:
    """Where a file of these pieces comes from. Each row is a range of the file, a film, and a range of that film.

    A trial records this for every file, so that a fit can tell a right alignment from a wrong one.
    """
    starts = accumulate((piece.frames for piece in pieces), initial=0)
    return [
        [at / FPS, (at + piece.frames) / FPS, piece.film.path.stem, piece.start / FPS, piece.end / FPS]
        for at, piece in zip(starts, pieces, strict=False)
    ]


def render(
    pieces: Sequence[Piece],
    out: Path,
    *,
    effect: str = "null",
    backdrop: Piece | None = None,
    sound: bool = False,
    crf: int = 26,
) -> None:
    """Join `pieces` and pass them through `effect`, in which `[back]` names the backdrop."""
    inputs = [word for piece in pieces for word in piece.as_input()]
    graph, joined = [], ""
    for i, piece in enumerate(pieces):
        graph.append(f"{piece.trimmed(i)}[v{i}]")
        joined += f"[v{i}]"
        if sound:
            graph.append(f"[{i}:a]asetpts=PTS-STARTPTS,apad,atrim=end={piece.frames / FPS}[a{i}]")
            joined += f"[a{i}]"
    graph.append(f"{joined}concat=n={len(pieces)}:v=1:a={int(sound)}[joined]{'[sound]' if sound else ''}")
    if backdrop:
        inputs += backdrop.as_input()
        graph.append(f"{backdrop.trimmed(len(pieces))}[back]")
    graph.append(f"[joined]setpts=N/{FPS}/TB,fps={FPS},{effect},setsar=1,format=yuv420p[picture]")
    encoder = ["-c:v", "libx264", "-preset", "veryfast", "-crf", str(crf)]
    audio = ["-map", "[sound]", "-c:a", "aac", "-b:a", "48k"] if sound else []
    subprocess.run(
        [*FFMPEG, *inputs, "-filter_complex", ";".join(graph), "-map", "[picture]", *audio, *encoder, str(out)],
        check=True,
    )
