"""Colour templates, learned by competition: python -m clipmatch_services.features.similar.templates PHOTOS"""

import argparse
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from clipmatch_services.common.pictures import Box, Picture
from clipmatch_services.common.vectors import Vector, Vectors

COUNT = 2000
_FILE = Path(__file__).with_name("templates.npy")
_CROPS = 40  # of each photograph
_PASSES = 3


def hsv_histogram(picture: Picture, bins: tuple[int, int, int] = (8, 3, 2)) -> Vector:
    """The square root of each bin's share, so that a plain background does not drown the rest."""
    counts = cv2.calcHist([cv2.cvtColor(picture, cv2.COLOR_BGR2HSV)], [0, 1, 2], None, bins, [0, 180, 0, 256, 0, 256])
    return np.asarray(np.sqrt(counts.ravel() / counts.sum()), np.float32)


@cache
def learned() -> Vectors:
    return np.asarray(np.load(_FILE) / 255, np.float32)


def compete(samples: Vectors, count: int, random: np.random.Generator) -> Vectors:
    """Each sample in turn pulls the nearest template toward it, by less each time that the template wins."""
    templates, wins = random.choice(samples, count, replace=False), np.ones(count)
    for _ in range(_PASSES):
        for sample in random.permutation(samples):
            winner = np.argmin(np.square(templates - sample).sum(axis=1))
            wins[winner] += 1
            templates[winner] += (sample - templates[winner]) / wins[winner]
    return templates


def _variation(photo: Picture, random: np.random.Generator) -> Picture:
    """A crop under other light, since footage is often darker, paler or more tinted than photographs."""
    crop = Box(*random.uniform(0, 0.4, 2), *random.uniform(0.6, 1, 2)).cut(photo)[::2, ::2].astype(np.float32)
    grey = crop.mean(axis=2, keepdims=True)
    tinted = (grey + (crop - grey) * random.uniform(0.3, 1.3)) * random.uniform(0.9, 1.1, 3) * random.uniform(0.4, 1.3)
    channels = random.permutation(3) if random.random() < 0.3 else np.arange(3)
    return np.ascontiguousarray(np.clip(tinted[..., channels], 0, 255), np.uint8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of some hundreds of photographs")
    random = np.random.default_rng(0)
    photos = (np.asarray(cv2.imread(str(path)), np.uint8) for path in sorted(parser.parse_args().photos.iterdir()))
    samples = np.array([hsv_histogram(_variation(photo, random)) for photo in photos for _ in range(_CROPS)])
    np.save(_FILE, np.rint(255 * compete(samples, COUNT, random)).astype(np.uint8))


if __name__ == "__main__":
    main()
