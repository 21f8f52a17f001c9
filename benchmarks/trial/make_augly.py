"""Build a trial whose edits are AugLy's: Meta's library of what people do to videos that they post again.

It needs a virtual environment of its own, and two system packages:

    pip install augly ffmpeg-python vidgear==0.2.4 'opencv-python-headless<4.11' 'pillow<10' 'numpy<1.24'
    apt-get install ffmpeg libmagic1

The library is the films themselves, less two, which supply backgrounds and the queries that must find nothing.
Each query is six silent seconds under one edit, or under a chain of two or three.
"""

from __future__ import annotations

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from random import Random
from unittest.mock import MagicMock

from benchmarks.trial.footage import FFMPEG, FPS, Film, Piece, origins, render

for unused in ("torch", "torchaudio", "librosa", "soundfile"):  # only AugLy's edits of sound need them
    sys.modules[unused] = MagicMock()
import augly.video as augly  # noqa: E402

FRAMES = 6 * FPS
Edit = Callable[[str, str, str, Random], object]  # the clip, the output, a stranger's clip
LOOK: dict[str, Edit] = {
    "noise": lambda a, b, _, r: augly.add_noise(a, b, level=r.randint(25, 60)),
    "blur": lambda a, b, _, r: augly.blur(a, b, sigma=r.uniform(2, 6)),
    "colour": lambda a, b, _, r: augly.color_jitter(a, b, r.uniform(-0.2, 0.3), r.uniform(0.6, 1.8), r.uniform(0, 2.5)),
    "quality": lambda a, b, _, r: augly.encoding_quality(a, b, quality=r.randint(38, 46)),
    "pixels": lambda a, b, _, r: augly.pixelization(a, b, ratio=r.choice([0.1, 0.2, 0.25])),
}
COVER: dict[str, Edit] = {
    "dots": lambda a, b, _, r: augly.overlay_dots(a, b, dot_type=r.choice(["colored", "blur"])),
    "emoji": lambda a, b, _, r: augly.overlay_emoji(
        a, b, x_factor=r.uniform(0.1, 0.6), y_factor=r.uniform(0.1, 0.5), emoji_size=r.uniform(0.25, 0.5)
    ),
    "shapes": lambda a, b, _, r: augly.overlay_shapes(a, b, num_shapes=r.randint(1, 3)),
    "text": lambda a, b, _, r: augly.overlay_text(a, b, text_len=r.randint(10, 20), text_change_nth=FPS),
    "covered": lambda a, b, other, r: augly.overlay(
        a, other, b, r.uniform(0.3, 0.5), r.uniform(0, 0.5), r.uniform(0, 0.5)
    ),
    "blend": lambda a, b, other, r: augly.blend_videos(
        a, other, b, opacity=r.uniform(0.25, 0.5), use_second_audio=False
    ),
}
SHAPE: dict[str, Edit] = {
    "crop": lambda a, b, _, r: augly.crop(a, b, x := r.uniform(0, 0.4), y := r.uniform(0, 0.4), x + 0.6, y + 0.6),
    "aspect": lambda a, b, _, r: augly.change_aspect_ratio(a, b, ratio=r.choice([0.5625, 1.0, 2.4])),
    "upside-down": lambda a, b, _, r: augly.vflip(a, b),
    "rotate": lambda a, b, _, r: augly.rotate(a, b, degrees=r.choice([-1, 1]) * r.uniform(5, 30)),
    "pad": lambda a, b, _, r: augly.pad(a, b, 0.25, 0.25, color=tuple(r.randrange(256) for _ in "rgb")),
    "shift": lambda a, b, _, r: augly.shift(a, b, r.uniform(0.1, 0.3), r.uniform(0.1, 0.3)),
    "perspective": lambda a, b, _, r: augly.perspective_transform_and_shake(
        a, b, 30, r.uniform(0, 8), r.randrange(999)
    ),
    "meme": lambda a, b, _, r: augly.meme_format(a, b, text="WAIT FOR IT", caption_height=r.choice([100, 160, 250])),
    "screenshot": lambda a, b, _, r: augly.overlay_onto_screenshot(a, b, max_image_size_pixels=500_000),
    "inset": lambda a, b, other, r: augly.overlay_onto_background_video(
        a, other, b, r.uniform(0.35, 0.7), r.uniform(0, 0.3), r.uniform(0, 0.3)
    ),
    "stack": lambda a, b, other, r: r.choice([augly.hstack, augly.vstack])(a, other, b),
}
SPEEDS, SHOWN_SHARE, DROPPED_SHARES = (0.4, 0.75, 1.3, 2.0, 3.0), 0.2, (0.3, 0.9)
TIME: dict[str, Edit] = {
    "fps": lambda a, b, _, r: augly.fps(a, b, fps=r.choice([5, 8, 12])),
    "speed": lambda a, b, _, r: augly.change_video_speed(a, b, factor=r.choice(SPEEDS)),
    "decimate": lambda a, b, _, r: augly.time_decimate(a, b, SHOWN_SHARE, r.uniform(*DROPPED_SHARES)),
}
EDITS = LOOK | COVER | SHAPE | TIME


def chain(rng: Random, length: int) -> list[str]:
    """One edit from each of `length` kinds, in the order in which an editor would apply them."""
    kinds = [TIME, SHAPE, COVER, LOOK]
    return [rng.choice(list(kinds[kind])) for kind in sorted(rng.sample(range(len(kinds)), length))]


def moving_piece(films: list[Film], rng: Random) -> Piece:
    while True:
        film = rng.choice(films)
        start = rng.randrange(film.frames - FRAMES)
        if not (piece := Piece(film, start, start + FRAMES)).is_still():
            return piece


def build(piece: Piece, stranger: Piece, edits: list[str], seed: int, out: Path) -> bool:
    """Whether AugLy made it: a few chains leave a picture size that its encoder refuses."""
    rng = Random(seed)
    with tempfile.TemporaryDirectory() as folder:
        clip, other = Path(folder, "clip.mp4"), Path(folder, "other.mp4")
        render([piece], clip, sound=True, crf=20)
        render([stranger], other, sound=True)
        try:
            for name in edits:
                EDITS[name](str(clip), str(clip := Path(folder, f"{name}.mp4")), str(other), rng)
            even = "scale=trunc(iw/2)*2:trunc(ih/2)*2,format=yuv420p"
            subprocess.run(
                [*FFMPEG, "-i", clip, "-an", "-vf", even, "-preset", "veryfast", "-crf", "26", out], check=True
            )
        except Exception as error:
            print(f"left out {'+'.join(edits)}: {str(error)[:80]}", file=sys.stderr)
            out.unlink(missing_ok=True)
    return out.exists()


def edited_origins(piece: Piece, first_edit: str, seed: int, out: Path) -> list[list[str | float]]:
    """What a query shows when. An edit of time comes first in its chain, so it takes the seed's first number."""
    rng, seconds = Random(seed), FRAMES / FPS
    rows = [(0.0, seconds, 0.0, seconds)]
    if first_edit == "speed":
        rows = [(0.0, seconds / rng.choice(SPEEDS), 0.0, seconds)]
    elif first_edit == "decimate":
        shown = SHOWN_SHARE * seconds
        period = shown * (1 + rng.uniform(*DROPPED_SHARES))
        rows = [(n * shown, (n + 1) * shown, n * period, n * period + shown) for n in range(int(seconds / period))]
    _, end, _, last = rows[-1]
    if (duration := float(augly.helpers.get_video_info(str(out))["duration"])) > end + 0.2:
        rows.append((end, duration, last, last))  # its last frame is held beside a stranger's longer clip
    offset = piece.start / FPS
    return [[start, end, piece.film.path.stem, offset + first, offset + last] for start, end, first, last in rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("films", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=3, help="clips for each edit; there are ten times as many chains")
    parser.add_argument("--chains", type=int, help="make this many chains of three and no other query, for a fit")
    args = parser.parse_args()
    rng = Random(args.seed)
    films = [Film.read(path) for path in sorted(args.films.glob("*.mp4"))]
    rng.shuffle(films)
    strangers, held = films[:2], films[2:]
    for part in ("library", "queries"):
        (args.out / part).mkdir(parents=True, exist_ok=True)
    for film in held:
        shutil.copy(film.path, args.out / "library")

    plans = [(name, [name]) for name in EDITS for _ in range(args.count)]
    plans += [(f"chain of {length}", chain(rng, length)) for length in (2, 3) for _ in range(5 * args.count)]
    plans += [("absent", chain(rng, 1)) for _ in range(5 * args.count)]
    if args.chains:
        plans = [("chain of 3", chain(rng, 3)) for _ in range(args.chains)]
    truth, jobs, clips = {}, {}, {}
    sources = {f"library/{film.path.name}": origins([Piece(film, 0, film.frames)]) for film in held}
    with ProcessPoolExecutor(2) as pool:
        for number, (family, edits) in enumerate(plans):
            name, piece = f"{number:03}.mp4", moving_piece(strangers if family == "absent" else held, rng)
            place = {"video": piece.film.path.name, "start": piece.start / FPS, "end": piece.end / FPS}
            truth[name] = {"family": family, "edits": edits, "occurrences": [] if family == "absent" else [place]}
            clips[name] = piece, edits[0], number
            jobs[name] = pool.submit(
                build, piece, moving_piece(strangers, rng), edits, number, args.out / "queries" / name
            )
    made = {name: query for name, query in truth.items() if jobs[name].result()}
    sources |= {f"queries/{name}": edited_origins(*clips[name], args.out / "queries" / name) for name in made}
    (args.out / "truth.json").write_text(json.dumps({"search": made, "origins": sources}, indent=1))


if __name__ == "__main__":
    main()
