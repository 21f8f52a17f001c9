"""Fits the codebook of the sound index by spherical k-means: python -m benchmarks.sound.codebook SOURCE...

Libraries make their codes again, from their stored tracks, when the codebook changes.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.sound.edits import read_sources, track_of
from clipmatch_services.common import sound

PAIRS = 127  # each direction comes with its opposite, so that unrelated sound scores 0 on average


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", type=Path, nargs="+")
    rows = np.concatenate([sound.rhythm(track_of(each)) for each in read_sources(parser.parse_args().sources).values()])
    rows = np.random.default_rng(0).permutation(rows[rows.any(axis=1)])[:40_000]
    words = rows[:PAIRS]
    for _ in range(10):
        scores = rows @ (words / np.linalg.norm(words, axis=1, keepdims=True)).T
        nearest, words = np.abs(scores).argmax(axis=1), np.zeros_like(words)
        np.add.at(words, nearest, rows * np.sign(np.take_along_axis(scores, nearest[:, None], 1)))
    words /= np.linalg.norm(words, axis=1, keepdims=True)
    nothing = np.zeros_like(words[:2])
    np.save(Path(sound.__file__).with_name("sound_codebook.npy"), np.vstack([nothing, words, -words]).astype("<f2"))


if __name__ == "__main__":
    main()
