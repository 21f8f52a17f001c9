"""A trial's files as fingerprints in memory, so that the matcher can be run many times with no decoding."""

import hashlib
import zipfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from clipmatch.v1.media_pb2 import Part
from clipmatch.v1.segmentation_pb2 import SegmentOptions
from clipmatch_services.common.pictures import Picture
from clipmatch_services.features import servicer as features
from clipmatch_services.features.model import weights
from clipmatch_services.segmentation.fingerprint import fingerprint


def fingerprint_of(path: Path, as_query: bool, cache_folder: Path) -> list[Part]:
    """A file's described parts. They are kept in `cache_folder`, which must be emptied when the descriptor changes."""
    stored = cache_folder / f"{hashlib.sha256(path.read_bytes()).hexdigest()}-{'query' if as_query else 'ref'}.zip"
    if not stored.exists():
        _store(_described(path, as_query), stored)
    with zipfile.ZipFile(stored) as archive:
        return [Part.FromString(archive.read(name)) for name in archive.namelist()]


@cache
def models():
    return features._load(weights.fetch(None))


def describe(pictures: Sequence[Picture]) -> np.ndarray:
    return models()[0].describe(pictures)[0]


def _described(path: Path, as_query: bool) -> list[Part]:
    parts = list(fingerprint(path, SegmentOptions(hash_content=True)))
    for part in parts[1:-1]:
        features.describe(part.chunk.keyframes, *models(), as_query)
    return parts


def _store(parts: Sequence[Part], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(draft := path.with_suffix(".draft"), "w") as archive:
        for number, part in enumerate(parts):
            archive.writestr(str(number), part.SerializeToString())
    draft.replace(path)
