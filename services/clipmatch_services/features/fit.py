"""Fits the descriptor's projection: python -m clipmatch_services.features.fit PHOTOS OUTPUT.npz

Learned whitening. Directions in which an edit moves the features are shrunk, by whitening with the covariance of
(edited - original); of what remains, the directions in which photos differ most are kept.
"""

import argparse
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from clipmatch_services.common.pictures import Box, Picture
from clipmatch_services.common.projection import DIMENSIONS
from clipmatch_services.features.augmentations import edited
from clipmatch_services.features.model import weights
from clipmatch_services.features.model.network import Network

_EDITS = 11
_KEYFRAME_SIZE = 256, 144
_RIDGE = 0.005  # keeps directions that these photos happen not to use from being blown up
_FLATTENING = 0.3  # partly evens out the kept directions, so that a few broad ones do not decide the cosine

Matrix = NDArray[np.floating]


def fit(features: Matrix) -> tuple[Matrix, Matrix]:
    """The matrix and offset, from features of shape (pictures, the original and then its edits, width)."""
    width = features.shape[2]
    rows = features.reshape(-1, width).astype(np.float64)
    mean, deviation = rows.mean(axis=0), rows.std(axis=0) + 1e-6
    changes = ((features[:, 1:] - features[:, :1]) / deviation).reshape(-1, width)
    noise, axes = np.linalg.eigh(changes.T @ changes / len(changes))
    whitening = axes / np.sqrt(noise + _RIDGE * noise.mean())
    spread, directions = np.linalg.eigh(np.cov((rows - mean) / deviation @ whitening, rowvar=False))
    kept = (directions * spread.clip(1e-9) ** -_FLATTENING)[:, ::-1][:, :DIMENSIONS]
    matrix = whitening @ kept / deviation[:, None]
    return matrix, -mean @ matrix


def edited_features(photos: Iterable[Picture], network: Network, rng: np.random.Generator) -> Matrix:
    """Features of each photo, of two close-ups and of an upright part of it, each with its edits."""
    groups: list[Matrix] = []
    for photo in photos:
        wide, close, closer = (_close_up(photo, share, rng) for share in (1, 0.5, 0.25))
        left = rng.uniform(0, 0.65)
        originals = wide, close, closer, Box(left, 0, left + 0.35, 1).cut(wide)
        groups += (network.features([one, *(edited(one, rng) for _ in range(_EDITS))]) for one in originals)
    return np.stack(groups)


def _close_up(photo: Picture, share: float, rng: np.random.Generator) -> Picture:
    left, top = rng.uniform(0, 1 - share, 2)
    part = Box(left, top, left + share, top + share).cut(photo)
    return np.asarray(cv2.resize(part, _KEYFRAME_SIZE, interpolation=cv2.INTER_AREA), np.uint8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of about 1,000 varied JPEG photos")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    photos = (np.asarray(cv2.imread(path), np.uint8) for path in sorted(arguments.photos.rglob("*.jpg")))
    matrix, offset = fit(edited_features(photos, Network(weights.fetch()), np.random.default_rng(0)))
    np.savez(arguments.output, matrix=matrix.astype(np.float16), offset=offset.astype(np.float32))


if __name__ == "__main__":
    main()
