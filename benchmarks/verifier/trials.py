"""A trial in memory, and what is true of any two moments in it."""

import json
import math
import zlib
from collections import Counter
from pathlib import Path

from benchmarks.trial.fingerprints import fingerprint_of
from benchmarks.trial.memory_reference import MemoryReference
from clipmatch.v1.media_pb2 import Part

# The films of one production or broadcast share a fold. Any other film gets one by a hash of its name.
FOLDS = [
    {"bunny", "surf", "game", "news"},
    {"steel-opening", "steel-battle", "interviews", "motorway", "anime"},
    {"volcano", "festival", "screencast", "football"},
    {"campus", "car", "cricket", "break", "silent-film"},
    {"concert", "rainforest", "upright", "adverts"},
]


def fold_of(film: str) -> int:
    return next((number for number, films in enumerate(FOLDS) if film in films), zlib.crc32(film.encode()) % len(FOLDS))


def main_film(origins: list[list]) -> str:
    """The film that a file shows the most of."""
    seconds = Counter()
    for start, end, film, *_ in origins:
        seconds[film] += end - start
    return max(seconds, key=seconds.get)


class Trial:
    def __init__(self, folder: Path, cache: Path) -> None:
        self.folder, self._cache = folder, cache
        self.truth = json.loads((folder / "truth.json").read_text())
        self._durations: dict[str, float] = {}
        names = sorted(path.name for path in (folder / "library").iterdir())
        self.reference = MemoryReference({name: self.parts(f"library/{name}") for name in names})

    def parts(self, file: str) -> list[Part]:
        parts = fingerprint_of(self.folder / file, not file.startswith("library/"), self._cache)
        self._durations[file] = parts[-1].summary.duration
        return parts

    def origin(self, file: str, time: float) -> tuple[str, float]:
        """The film that a file shows at some time, and the time in that film."""
        rows = self.truth["origins"][file]
        if abs((speed := rows[-1][1] / max(self._durations[file], 1e-3)) - 1) > 0.03:  # the whole file was retimed
            time *= speed
        start, end, film, film_start, film_end = next((row for row in rows if time < row[1]), rows[-1])
        return film, film_start + (time - start) / (end - start) * (film_end - film_start)

    def error(self, query: str, query_time: float, video: str, time: float) -> float:
        """By how many seconds of the film two moments differ. Infinite if they are of two films."""
        (film, at), (other, other_at) = self.origin(query, query_time), self.origin(f"library/{video}", time)
        return abs(at - other_at) if film == other else math.inf
