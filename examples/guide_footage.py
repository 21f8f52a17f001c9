"""Draws the files that the guides in docs/guides name, so that you can follow them without footage of your own.

python -m examples.guide_footage FOLDER
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
from tests import footage

from examples.demo import cropped


def write(path: Path, frames: np.ndarray | None = None, **options) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    footage.write(path, frames, **options)


def draw(folder: Path) -> None:
    spot, programme, film = footage.clip([1, 2, 3]), footage.clip([4, 5, 6]), footage.clip([7, 8, 9])
    theme, street = footage.tune(1, 6), footage.tune(2, 6)

    # For the ad monitor: the spot airs whole, and later without its last shot.
    write(folder / "spots/soap.mp4", spot)
    evening = np.concatenate([programme[:100], spot, programme[100:], spot[:100], film[:50]])
    recording, an_hour_ago = folder / "tv/one/20260302-200000.ts", time.time() - 3600
    write(recording, evening)
    os.utime(recording, (an_hour_ago, an_hour_ago))  # `watch` would wait for a fresh file to grow

    # For the rights owner: one upload takes the film's pictures, and another takes its music.
    write(folder / "ours/film.mp4", film, sound=theme)
    write(folder / "ours/theme.wav", sound=theme, sound_codec="pcm_s16le")
    write(folder / "uploads/repost.mp4", np.concatenate([spot[:50], cropped(film[:, :, ::-1], 0.8)]))
    write(folder / "uploads/vlog.mp4", programme, sound=theme)

    # For the archivist: a film with subtitles, a smaller copy of it, and something else.
    write(folder / "films/harbour.mp4", film, sound=theme)
    write(folder / "films/harbour-small.mp4", film[:, ::2, ::2], sound=theme)
    write(folder / "films/market.mp4", programme, sound=street)
    (folder / "films/harbour.srt").write_text("1\n00:00:02,000 --> 00:00:04,000\nThe ferry leaves at noon.\n")

    # For the editor: a shot from each of two cameras, around one that neither has.
    write(folder / "rushes/camera-a.mp4", film, sound=theme)
    write(folder / "rushes/camera-b.mp4", programme, sound=street)
    write(folder / "offline.mov", np.concatenate([programme[100:], spot[:50], film[50:100]]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    draw(parser.parse_args().folder)
