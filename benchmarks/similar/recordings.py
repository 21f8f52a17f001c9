"""Action clips and everyday sounds: mean average precision, where parts of one recording do not count as hits."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

import clipmatch
from benchmarks.similar import baselines
from benchmarks.similar.common import heading, library_of, row

Ranking = Callable[[int], Iterable[int]]


def mean_average_precision(ranking: Ranking, classes: np.ndarray, groups: np.ndarray) -> float:
    """An item that a ranking leaves out counts as never found."""
    averages = []
    for query in range(len(classes)):
        relevant = (classes == classes[query]) & (groups != groups[query])
        hits = relevant[[item for item in ranking(query) if groups[item] != groups[query]]]
        averages.append((np.cumsum(hits) / np.arange(1, len(hits) + 1))[hits].sum() / relevant.sum())
    return float(np.mean(averages))


def ours(library: clipmatch.Library, files: Sequence[Path], **options: object) -> Ranking:
    numbers = {str(file): number for number, file in enumerate(files)}
    return lambda query: [
        numbers[result.video]
        for result in library.similar(clipmatch.InLibrary(str(files[query])), whole=True, top=len(files), **options)
    ]


def city_block(vectors: np.ndarray) -> Ranking:
    return lambda query: np.argsort(np.abs(vectors - vectors[query]).sum(axis=1)).tolist()


def actions(footage: Path, work: Path) -> None:
    files = sorted((footage / "actions").iterdir())
    classes, groups = (np.array(["_".join(file.name.split("_")[:parts]) for file in files]) for parts in (1, 2))
    heading(f"Actions: {len(files)} clips, without hits from the query's group", "mAP")
    with library_of(files, work / "actions") as library:
        boards = (library.storyboard(clipmatch.InLibrary(str(file))) for file in files)
        histograms = np.array([baselines.colour_histogram(each.jpeg for each in board.keyframes) for board in boards])
        row("baseline: colour histograms", mean_average_precision(city_block(histograms), classes, groups))
        for by in ("neural", "neural+sound", "colour", "sound"):
            row(by, mean_average_precision(ours(library, files, by=by.split("+")), classes, groups))
        row("neural, --auto", mean_average_precision(ours(library, files, by="neural", auto=True), classes, groups))


def sounds(footage: Path, work: Path) -> None:
    files = sorted((footage / "sounds").iterdir())
    classes = np.array([file.name.split("_")[0] for file in files])
    groups = np.array([file.name.split("-")[-2] for file in files])
    heading(f"Sounds: {len(files)} of them, without hits from the query's recording", "mAP")
    waveforms = list(map(baselines.waveform, files))
    for name, describe in (("MFCC", baselines.mfcc), ("Laplacian mixture of the waveform", baselines.waveform_mixture)):
        vectors = baselines.standardised(list(map(describe, waveforms)))
        row(f"baseline: {name}", mean_average_precision(city_block(vectors), classes, groups))
    with library_of(files, work / "sounds") as library:
        row("sound", mean_average_precision(ours(library, files), classes, groups))
