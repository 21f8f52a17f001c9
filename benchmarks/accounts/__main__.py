"""Checks what `search` says about how an airing differs from its query, on airings whose changes are known.

    python -m benchmarks.accounts WORK FILM... [--seed N] [--count N]

Each case is eight seconds of a film at 25 frames a second, with a sound track. An account is true if it names the
change that was made, with the right times and amounts, and no other. It needs the ffmpeg program.
"""

import argparse
import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from random import Random
from typing import NamedTuple

import av
import numpy as np

import clipmatch
from benchmarks.accounts.cases import CASES, SECONDS, Case
from benchmarks.accounts.score import Tally, remarks_of
from benchmarks.trial.footage import FFMPEG, FPS, Film, Piece, render

_PIECES_PER_FILM = 2
_MIN_SATURATION = 4  # mean distance of the chroma from grey, below which there is no colour to lose


class Trial(NamedTuple):
    case: Case
    query: Path
    airing: Path


def draw_sources(films: list[Path], work: Path, seed: int) -> Iterator[Path]:
    """Pieces that move."""
    for path in films:
        with av.open(path) as container:
            film = Film(path, container.streams.video[0].frames, ())
        for number in range(_PIECES_PER_FILM):
            source, rng = work / f"{path.stem}-{number}.mp4", Random(f"{seed} {path.stem} {number}")
            while not source.exists():
                piece = Piece(film, start := rng.randrange(film.frames - SECONDS * FPS), start + SECONDS * FPS)
                if not piece.is_still():
                    render([piece], source, sound=True, crf=18)
            yield source


def _decoded(source: Path, *options: str) -> np.ndarray:
    done = subprocess.run([*FFMPEG, "-i", source, *options, "-"], capture_output=True, check=True)
    return np.frombuffer(done.stdout, np.uint8).astype(int)


@cache
def has_sound(source: Path) -> bool:
    return bool((np.abs(_decoded(source, "-vn", "-ar", "2000", "-f", "u8") - 128) > 2).mean() > 0.25)


@cache
def has_colour(source: Path) -> bool:
    planes = _decoded(source, "-vf", "fps=1,scale=16:16", "-pix_fmt", "yuv444p", "-f", "rawvideo").reshape(-1, 3, 256)
    return bool(np.abs(planes[:, 1:] - 128).mean() > _MIN_SATURATION)


def draw_trials(sources: list[Path], seed: int, count: int) -> Iterator[Trial]:
    audible = list(filter(has_sound, sources))
    for family, draw in CASES.items():
        rng = Random(f"{seed} {family}")
        example = draw(rng)
        fitting = audible if example.needs_sound else sources
        fitting = list(filter(has_colour, fitting)) if "colour" in example.truth else fitting
        for source in Random(f"{seed} {family} sources").sample(fitting, len(fitting))[:count]:
            case, name = draw(rng), f"{source.stem}-{family.replace(' ', '-')}"
            other = rng.choice([each for each in audible if each.stem[:-2] != source.stem[:-2]])
            query = source.with_stem(f"{source.stem if case.query_picture == 'null' else name}-query")
            airing = source.with_name(name + case.suffix)
            _encode(query, "-i", source, "-vf", case.query_picture)
            sound = ["-filter_complex", "[0:a]" + case.sound.replace("[other]", "[1:a]")]
            sound = [] if "-an" in case.options else sound
            picture = ["-filter_complex", f"[0:v]{case.picture}", "-crf", case.crf]
            _encode(airing, "-i", source, "-i", other, *picture, *sound, *case.options)
            yield Trial(case, query, airing)


def _encode(out: Path, *arguments: object) -> None:
    if not out.exists():
        draft = out.with_stem("draft")
        subprocess.run([*FFMPEG, *map(str, arguments), "-preset", "veryfast", "-threads", "1", draft], check=True)
        draft.rename(out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path, help="the files are kept here, and used again")
    parser.add_argument("films", type=Path, nargs="+")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=5, help="cases of each kind of change")
    args = parser.parse_args()
    work = args.work.absolute() / f"seed-{args.seed}"
    work.mkdir(parents=True, exist_ok=True)
    tally = Tally()
    with clipmatch.open(work / "library") as library:
        for case, query, airing in draw_trials(list(draw_sources(args.films, work, args.seed)), args.seed, args.count):
            library.add(airing)
            matches = list(library.search(query, where=clipmatch.Filter(airing.name)))
            said = remarks_of(matches[0], matches[0].video_info.has_sound) if matches else None
            if said is not None and len(matches) > 1:
                said["second result"] = True
            if not tally.count(said, case.truth):
                print(f"{airing.name}: said {said}, but the truth is {case.truth}", flush=True)
    print(tally.table())


if __name__ == "__main__":
    main()
