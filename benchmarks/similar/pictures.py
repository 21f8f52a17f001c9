"""Brodatz and Corel-1000, with a user who marks all of the top 16 rightly in each round.

Under every method, what was marked wrong is not shown again, and what was marked right has to earn its place.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np

import clipmatch
from benchmarks.similar import baselines
from benchmarks.similar.common import heading, library_of, row, vectors_of
from clipmatch.looks import FEEDBACK, LookAlike

ROUNDS = ("at first", "round 1", "round 2", "round 3")
TOP = 16
_WIDTHS = (0.3, 0.4, 0.5, 0.6, 0.8)  # for EDLS and OLS; the chapter's is 0.8

Ask = Callable[[int, list[int], list[int], int], list[int]]  # the query, the liked, the unliked and the count


def precision(ask: Ask, classes: np.ndarray, queries: Sequence[int], top: int, rounds: int = len(ROUNDS)) -> np.ndarray:
    """The mean share of right results in each round."""
    right = np.zeros(rounds)
    for query in queries:
        shown: set[int] = set()
        for turn in range(rounds):
            liked = sorted(item for item in shown if classes[item] == classes[query])
            found = ask(query, liked, sorted(shown.difference(liked)), top)
            right[turn] += np.count_nonzero(classes[found] == classes[query])
            shown.update(found)
    return right / (top * len(queries))


class Ours:
    def __init__(self, library: clipmatch.Library, files: Sequence[Path], by: str) -> None:
        self._library, self._numbers = library, {str(file): number for number, file in enumerate(files)}
        self.first = cache(lambda query: library.similar(clipmatch.InLibrary(str(files[query])), by=by, top=TOP))
        self._seen: dict[int, LookAlike] = {}

    def ask(self, query: int, liked: list[int], unliked: list[int], top: int, **options: object) -> list[int]:
        like, unlike = ([self._seen[item] for item in items] for items in (liked, unliked))
        results = self.first(query)
        if like or unlike or options.get("auto"):
            results = self._library.similar(results.profile, top=top, like=like, unlike=unlike, **options)
        found = {self._numbers[result.video]: result for result in results[:top]}
        self._seen |= found
        return list(found)


def theirs(vectors: np.ndarray, learner: Callable[..., np.ndarray]) -> Ask:
    def ask(query: int, liked: list[int], unliked: list[int], top: int) -> list[int]:
        scores = learner(vectors, vectors[[query, *liked]], vectors[unliked])
        scores[[query, *unliked]] = -np.inf
        return np.argsort(-scores)[:top].tolist()

    return ask


def brodatz(footage: Path, work: Path) -> None:
    tiles = _tiles(footage / "brodatz", work / "tiles")
    classes, queries = np.arange(len(tiles)) // TOP, range(0, len(tiles), 7)

    def recall(name: str, ask: Ask) -> None:
        row(name, *(1 + (TOP - 1) * precision(ask, classes, queries, TOP - 1)) / TOP)

    heading(f"Brodatz: recall in the top 16, the query among them; {len(queries)} of {len(tiles)} tiles", *ROUNDS)
    moments = [baselines.wavelet_moments(cv2.imread(str(tile), cv2.IMREAD_GRAYSCALE)) for tile in tiles]
    recall("baseline: wavelet moments", theirs(baselines.standardised(moments), baselines.query_modification))
    with library_of(tiles, work / "brodatz") as library:
        texture = Ours(library, tiles, "texture")
        for method in FEEDBACK:
            recall(f"texture, {method}", partial(texture.ask, feedback=method))
        recall("neural, arbfn", Ours(library, tiles, "neural").ask)


def corel(footage: Path, work: Path) -> None:
    photos = sorted((footage / "corel").iterdir())
    classes, everyone = np.array([photo.name[0] for photo in photos]), range(len(photos))
    title = "Corel-1000: precision in the top 16, without the query"
    with library_of(photos, work / "corel") as library:
        neural, classic = Ours(library, photos, "neural"), Ours(library, photos, "classic")
        heading(f"{title}; every photograph", *ROUNDS[:2])
        row("neural, arbfn", *precision(neural.ask, classes, everyone, TOP, rounds=2))
        row("neural, --auto", *precision(partial(neural.ask, auto=True), classes, everyone, TOP, rounds=1))
        heading(f"{title}; every second photograph", *ROUNDS)
        score = partial(precision, classes=classes, queries=everyone[::2], top=TOP)
        for method in FEEDBACK:
            row(f"classic, {method}", *score(partial(classic.ask, feedback=method)))
        row("classic, --auto", *score(partial(classic.ask, auto=True), rounds=1))
        vectors = vectors_of([classic.first(photo).profile for photo in everyone])
    for name, learner in (("EDLS", baselines.edls), ("OLS", baselines.ols)):
        scores = {width: score(theirs(vectors, partial(learner, width=width))) for width in _WIDTHS}
        best = max(scores, key=lambda width: scores[width].sum())
        row(f"baseline: classic, {name}, width 0.8", *scores[0.8])
        row(f"baseline: classic, {name}, best in hindsight: {best}", *scores[best])


def _tiles(plates: Path, folder: Path) -> list[Path]:
    folder.mkdir(exist_ok=True)
    paths = []
    for plate in sorted(plates.iterdir()):
        strips = np.array_split(cv2.imread(str(plate), cv2.IMREAD_GRAYSCALE), 4)
        for number, tile in enumerate(tile for strip in strips for tile in np.array_split(strip, 4, axis=1)):
            paths.append(folder / f"{plate.stem}-{number}.png")
            if not paths[-1].exists():
                cv2.imwrite(str(paths[-1]), tile)
    return paths
