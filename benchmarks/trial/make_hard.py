"""Build a trial of still pictures and of hard negatives, which the other trials lack.

    python -m benchmarks.trial.make_hard OUT --films FILM... --photos FOLDER --actions FOLDER --cards BREAK.mp4

Stills are frames of the films, photos and drawn slides, as images or as frozen video. Each has an edited copy, which
must find it, and a sibling, which must not: a frame from a moment later, a photo of the same class, or the next slide.
Fixed cameras are frames of the films with sensor noise and small passers-by, and their sibling is another day.
`--actions` has clips named class_group_clip, of which those of one group share a set. `--cards` is a recording with a
JSON file beside it, which lists sponsors' cards on one background.
"""

import argparse
import json
import shutil
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np

from benchmarks.trial.effects import CAPTIONS
from benchmarks.trial.fixed_camera import SECONDS, FixedCamera
from benchmarks.trial.footage import FPS, HEIGHT, WIDTH, Film, Piece, origins, render
from benchmarks.trial.make_reposts import frames_of, write
from benchmarks.trial.reposts import captions, perspective, resized

APART = 1000.0  # seconds between the made-up origins of two stills, so that no two count as the same footage
Siblings = tuple[str, np.ndarray, np.ndarray]  # their film, the picture, and one that only resembles it


def bursts(films: list[Film], count: int, rng: np.random.Generator) -> Iterator[Siblings]:
    for film in films * count:
        start = int(rng.integers(film.frames - 2 * FPS))
        frames = frames_of(Piece(film, start, start + int(rng.integers(FPS // 2, 3 * FPS // 2))))
        if frames[0].std() > 10 and (cv2.absdiff(frames[0], frames[-1]) > 40).mean() > 0.01:
            yield film.path.stem, frames[0], frames[-1]


def photos(folder: Path, count: int, rng: np.random.Generator) -> Iterator[Siblings]:
    paths = sorted(folder.iterdir())
    for number in rng.choice(len(paths) // 2, count, replace=False).tolist():
        pair = [cv2.imread(str(path)) for path in paths[2 * number : 2 * number + 2]]
        yield f"photos-{paths[2 * number].name[0]}", *resized(pair, WIDTH, HEIGHT)


def slides(count: int, rng: np.random.Generator) -> Iterator[Siblings]:
    words = " ".join(CAPTIONS).lower().split()
    for number in range(count):
        lines = [" ".join(rng.choice(words, 3)) + f" {rng.integers(10)}" for _ in range(rng.integers(1, 6))]
        changed = [*lines[:-1], rng.choice([lines[-1][:-1] + "x", " ".join(rng.choice(words, 4))])]
        paper, size = rng.integers(0, 50, 3) + rng.choice([0, 205]), rng.uniform(0.9, 1.8)
        pair = np.full((2, HEIGHT, WIDTH, 3), paper, np.uint8)
        for picture, text in zip(pair, (lines, changed), strict=True):
            for row, line in enumerate(text):
                cv2.putText(picture, line, (40, 80 + 60 * row), 0, size, (255 - paper).tolist(), 2, cv2.LINE_AA)
        yield f"slides-{number}", *pair


def edited(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    left, top = (rng.uniform(0, 0.2, 2) * (WIDTH, HEIGHT)).astype(int)
    edits = [
        lambda: picture,
        lambda: picture[::2, ::2],
        lambda: resized([picture], 192, 108)[0],
        lambda: resized([picture[top : top + HEIGHT * 4 // 5, left : left + WIDTH * 4 // 5]], 480, 270)[0],
        lambda: (255 * (picture[:, ::-1, [1, 1, 2]] / 255) ** rng.uniform(0.6, 1.5)).astype(np.uint8),
        lambda: np.pad(resized([picture], 480, 270)[0], ((45, 45), (80, 80), (0, 0))),
        lambda: captions(picture[None], picture, rng)[0],
        lambda: perspective(picture[None], picture, rng)[0],
    ]
    return edits[rng.choice(len(edits), p=np.array([3, 2, 2, 3, 2, 2, 1, 1]) / 16)]()


class Builder:
    def __init__(self, out: Path, rng: np.random.Generator) -> None:
        self.out, self.rng, self.truth = out, rng, {"search": {}, "origins": {}}
        for part in ("library", "queries"):
            (out / part).mkdir(parents=True, exist_ok=True)

    def note(self, file: str, rows: list, family: str = "", occurrences: tuple = ()) -> None:
        self.truth["origins"][file] = rows
        if family:
            self.truth["search"][Path(file).name] = {"family": family, "occurrences": list(occurrences)}

    def still(self, stem: str, picture: np.ndarray, frozen: bool) -> str:
        if frozen:
            write(np.broadcast_to(picture, (2 * FPS, *picture.shape)), self.out / f"{stem}.mp4")
        else:
            cv2.imwrite(
                str(self.out / f"{stem}.jpg"), picture, [cv2.IMWRITE_JPEG_QUALITY, int(self.rng.integers(30, 95))]
            )
        return f"{stem}.{'mp4' if frozen else 'jpg'}"

    def stills(self, siblings: list[Siblings]) -> None:
        for number, (film, picture, other) in enumerate(siblings):
            frozen, at = self.rng.random() < 0.5, 2 * APART * (number + 1)
            held = self.still(f"library/{number:03}", picture, frozen)
            self.note(held, [[0, 2, film, at, at]])
            place = {"video": Path(held).name, "start": 0, "end": 2 if frozen else 1 / FPS}
            copy = self.still(f"queries/{number:03}", edited(picture, self.rng), frozen)
            self.note(copy, [[0, 2, film, at, at]], "still", (place,))
            sibling = self.still(f"queries/{number:03}-sibling", edited(other, self.rng), frozen)
            self.note(sibling, [[0, 2, film, at + APART, at + APART]], "sibling")

    def fixed_cameras(self, films: list[Film]) -> None:
        for number, film in enumerate(films):
            camera, name, at = FixedCamera.drawn(film, self.rng), f"camera-{number:03}", -2 * APART * (number + 1)
            day, other_day = camera.recording(self.rng), camera.recording(self.rng)
            place = {"video": f"{name}.mp4", "start": 0, "end": SECONDS}
            for file, frames, start, family, places in (
                (f"library/{name}.mp4", day, at, "", ()),
                (f"queries/{name}.mp4", day, at, "camera", (place,)),
                (f"queries/{name}-sibling.mp4", other_day, at + APART, "other day", ()),
            ):
                scale = self.rng.choice([1, 0.8, 0.6]) if family else 1
                write(resized(frames, round(160 * scale) * 2, round(90 * scale) * 2), self.out / file)
                self.note(file, [[0, SECONDS, film.path.stem, start, start + SECONDS]], family, places)

    def actions(self, folder: Path) -> None:
        for group, clips in groupby(sorted(folder.iterdir()), lambda path: path.stem.rpartition("_")[0]):
            for number, path in enumerate(clips):
                file = f"{'queries' if number else 'library'}/{path.name}"
                shutil.copy(path, self.out / file)
                self.note(file, [[0, 5, group, APART * number, APART * number + 5]], "action" if number else "")

    def cards(self, path: Path) -> None:
        film, notes = Film.read(path), json.loads(path.with_suffix(".json").read_text())
        cards = notes["other_sponsors_on_the_same_background"][0]
        ours, theirs = (Piece(film, round(a * FPS), round(b * FPS)) for a, b in (cards["query"], *cards["not_a_copy"]))
        render([theirs], self.out / "library/cards.mp4")
        self.note("library/cards.mp4", origins([theirs]))
        for start in range(0, ours.frames - 2 * FPS, FPS):
            render([card := ours.part(start, start + 2 * FPS)], self.out / f"queries/card-{start}.mp4")
            self.note(f"queries/card-{start}.mp4", origins([card]), "card")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--films", type=Path, nargs="+", required=True)
    for name in ("photos", "actions", "cards"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    builder = Builder(args.out, rng := np.random.default_rng(args.seed))
    films = list(map(Film.read, args.films))
    builder.stills([*bursts(films, 6, rng), *photos(args.photos, 50, rng), *slides(40, rng)])
    builder.actions(args.actions)
    builder.cards(args.cards)
    builder.fixed_cameras(films * 4)
    (args.out / "truth.json").write_text(json.dumps(builder.truth, indent=1))


if __name__ == "__main__":
    main()
