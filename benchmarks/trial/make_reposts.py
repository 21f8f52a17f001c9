"""Build two trials from the edits in `reposts.py`: one with the edit in the query, and one with it in the library.

Each edited clip is eight seconds of a film. In OUT/queries-edited it is the query, and the library is the first four
fifths of each film. In OUT/library-edited it is a library video, and the query is its middle five seconds, unedited.
The last fifth of each film supplies backdrops, and the queries that must find nothing.
"""

import argparse
import json
import shutil
import subprocess
from itertools import cycle, pairwise
from pathlib import Path

import numpy as np

from benchmarks.trial.footage import FFMPEG, FPS, HEIGHT, WIDTH, Film, Piece, origins, render
from benchmarks.trial.reposts import PICTURE_EDITS, TIME_EDITS

FRAMES, MARGIN = 8 * FPS, 3 * FPS // 2
FAMILIES = [*PICTURE_EDITS, *TIME_EDITS]


def frames_of(piece: Piece) -> np.ndarray:
    graph = f"{piece.trimmed(0)},scale={WIDTH}:{HEIGHT},format=bgr24"
    command = [*FFMPEG, *piece.as_input(), "-filter_complex", graph, "-f", "rawvideo", "-"]
    pixels = subprocess.run(command, capture_output=True, check=True).stdout
    return np.frombuffer(pixels, np.uint8).reshape(-1, HEIGHT, WIDTH, 3)


def write(frames: np.ndarray, path: Path) -> None:
    raw = ["-f", "rawvideo", "-pix_fmt", "bgr24", "-s", f"{frames.shape[2]}x{frames.shape[1]}", "-r", str(FPS)]
    encoder = ["-pix_fmt", "yuv420p", "-preset", "superfast", "-crf", "29"]
    subprocess.run([*FFMPEG, *raw, "-i", "-", *encoder, str(path)], input=frames.tobytes(), check=True)


def edit(clip: Piece, stranger: Piece, family: str, rng: np.random.Generator, path: Path) -> np.ndarray:
    """Writes the edited clip, and returns the clip's frame that each of its frames shows."""
    frames, shown = frames_of(clip), np.arange(FRAMES)
    if family in TIME_EDITS:
        shown = TIME_EDITS[family](FRAMES, rng).astype(int)
        write(frames[shown], path)
    else:
        write(PICTURE_EDITS[family](frames, frames_of(stranger), rng), path)
    return shown


def edited_origins(clip: Piece, shown: np.ndarray) -> list[list[str | float]]:
    knots = [*range(0, len(shown) - 1, 5), len(shown) - 1]
    times = [(knot / FPS, (clip.start + int(shown[knot])) / FPS) for knot in knots]
    return [[a[0], b[0], clip.film.path.stem, a[1], b[1]] for a, b in pairwise(times)]


def clips_in(part: Piece, rng: np.random.Generator) -> list[Piece]:
    """Clips that do not overlap, in random order."""
    starts = range(int(rng.integers(FRAMES // 2)), part.frames - FRAMES, FRAMES + FPS)
    return [part.part(start, start + FRAMES) for start in rng.permutation(starts).tolist()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("films", type=Path, nargs="+", help="25 fps MP4 files with sound")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=10, help="clips of each family")
    args = parser.parse_args()
    rng, films = np.random.default_rng(args.seed), list(map(Film.read, args.films))
    folders = forward, inverse = args.out / "queries-edited", args.out / "library-edited"
    truths = {folder: {"search": {}, "origins": {}} for folder in folders}
    for folder in folders:
        for part in ("library", "queries"):
            (folder / part).mkdir(parents=True, exist_ok=True)

    held = [Piece(film, 0, film.frames * 4 // 5) for film in films]
    for part in held:
        copy = ["-t", str(part.frames / FPS), "-c", "copy", str(forward / "library" / part.film.path.name)]
        subprocess.run([*FFMPEG, "-i", str(part.film.path), *copy], check=True)
        truths[forward]["origins"][f"library/{part.film.path.name}"] = origins([part])
    clips = [clip for part in held for clip in clips_in(part, rng)]
    moving = (clips[index] for index in rng.permutation(len(clips)) if not clips[index].is_still())
    rest = [clip for part in held for clip in clips_in(Piece(part.film, part.end + FPS, part.film.frames - 2), rng)]
    plans = [(family, clip, True) for family, clip in zip(FAMILIES * args.count, moving, strict=False)]
    plans += [(family, rest[index], False) for family, index in zip(cycle(FAMILIES), rng.permutation(len(rest))[:34])]

    for number, (family, clip, is_held) in enumerate(plans):
        name, middle = f"{number:03}.mp4", clip.part(MARGIN, FRAMES - MARGIN)
        strangers = [other for other in rest if other.film != clip.film]
        shown = edit(clip, strangers[rng.integers(len(strangers))], family, rng, forward / "queries" / name)
        place = {"video": clip.film.path.name, "start": clip.start / FPS, "end": clip.end / FPS}
        truths[forward]["search"][name] = {"family": family if is_held else "absent", "occurrences": [place][:is_held]}
        truths[forward]["origins"][f"queries/{name}"] = edited_origins(clip, shown)
        if is_held:
            shutil.copy(forward / "queries" / name, inverse / "library")
            render([middle], inverse / "queries" / name)
            inside = np.flatnonzero((shown >= MARGIN) & (shown < FRAMES - MARGIN))
            place = {"video": name, "start": inside[0] / FPS, "end": (inside[-1] + 1) / FPS}
            truths[inverse]["search"][name] = {"family": family, "occurrences": [place]}
            truths[inverse]["origins"] |= {
                f"library/{name}": edited_origins(clip, shown),
                f"queries/{name}": origins([middle]),
            }
    for folder, truth in truths.items():
        (folder / "truth.json").write_text(json.dumps(truth, indent=1))


if __name__ == "__main__":
    main()
