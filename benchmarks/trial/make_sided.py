"""Build a trial in which every edit is on one side: in the library, with clean queries, or the other way round.

Each film's first four fifths are cut into separate clips. Each clip goes into a library video of its own, between two
pieces of the films' ninth tenths. The last tenths are the backdrops of insets.
"""

import argparse
import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

from benchmarks.trial.effects import EFFECTS
from benchmarks.trial.footage import FPS, Film, Piece, render
from benchmarks.trial.more_effects import MORE_EFFECTS


def clips_of(film: Film, rng: Random) -> list[Piece]:
    clips, start = [], 0
    while (end := start + rng.randint(5 * FPS, 12 * FPS)) < 0.8 * film.frames:
        clips.append(Piece(film, start, end))
        start = end
    return clips


def filler(films: list[Film], frames: int, tenth: int, rng: Random) -> Piece:
    """A piece of one tenth of some film."""
    film = rng.choice([film for film in films if film.frames // 10 > frames])
    start = rng.randrange(tenth * film.frames // 10, (tenth + 1) * film.frames // 10 - frames)
    return Piece(film, start, start + frames)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("films", type=Path, help="folder of 640x360, 25 fps MP4 files with sound")
    parser.add_argument("out", type=Path)
    parser.add_argument("--edited", choices=["library", "queries"], default="library")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=6, help="clips of each family")
    args = parser.parse_args()
    rng, truth, jobs = Random(args.seed), {}, []
    families = EFFECTS | MORE_EFFECTS if args.edited == "library" else MORE_EFFECTS
    for folder in ("library", "queries"):
        (args.out / folder).mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(2) as pool:
        films = list(pool.map(Film.read, sorted(args.films.glob("*.mp4"))))
        clips = [clip for film in films for clip in clips_of(film, rng)]
        for number, clip in enumerate(rng.sample(clips, len(families) * args.count)):
            family, name = list(families)[number % len(families)], f"{number:03}.mp4"
            before, after = (filler(films, rng.randint(2 * FPS, 5 * FPS), 8, rng) for _ in range(2))
            effect, speed = families[family](rng), 1.0
            for folder, pieces in (("library", [before, clip, after]), ("queries", [clip])):
                edit = {}
                if folder == args.edited:
                    backdrop = (
                        filler(films, sum(piece.frames for piece in pieces), 9, rng) if "[back]" in effect else None
                    )
                    edit = {"effect": effect, "backdrop": backdrop, "crf": 36 if family == "degraded" else 28}
                jobs.append(pool.submit(render, pieces, args.out / folder / name, **edit))
            if args.edited == "library" and (retimed := re.search(r"setpts=PTS/([\d.]+)", effect)):
                speed = float(retimed[1])
            start, end = before.frames / FPS / speed, (before.frames + clip.frames) / FPS / speed
            truth[name] = {"family": family, "occurrences": [{"video": name, "start": start, "end": end}]}
        for job in jobs:
            job.result()
    (args.out / "truth.json").write_text(json.dumps({"search": truth}, indent=1))


if __name__ == "__main__":
    main()
