"""Trains the shot classifier on generated transitions between real takes, and writes its weights."""

import argparse
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from threadpoolctl import threadpool_limits

from benchmarks.transitions_edits import OUTPUTS, generate
from benchmarks.transitions_takes import Take, read_takes
from clipmatch_services.segmentation.shots import classifier, slices
from clipmatch_services.segmentation.shots.classifier import DILATIONS, Layers, activations, probabilities, taps
from clipmatch_services.segmentation.shots.slices import Floats

WIDTH = 64
_RUNS, _RUN_LENGTH = 8, 256  # of a batch
_RATE, _DECAY = 3e-3, 0.05
_IMPORTANCE = np.array([4, 1, 0.3, 0.3, 0.3, 0.3], np.float32)
_PHOTO_SHARE = 0.3  # of the takes, at most


def examples(takes: list[Take], seeds: range) -> tuple[Floats, Floats]:
    """Measures and targets of many edits, end to end, each padded as the detector pads a video."""
    measures, targets = [], []
    for seed in seeds:
        edit = generate(np.random.default_rng(seed), takes)
        margin = slices.REACH + classifier.REACH
        measures.append(
            slices.seam_measures(np.pad(edit.frames, ((margin, margin), (0, 0), (0, 0)), "edge")).astype(np.float16)
        )
        targets.append(np.pad(edit.targets, ((classifier.REACH,) * 2, (0, 0)), constant_values=np.nan))
    return np.concatenate(measures), np.concatenate(targets)


def gradients(layers: Layers, measures: Floats, targets: Floats) -> list[Floats]:
    """Of the cross-entropy, for each weight and bias in order."""
    outputs = activations(measures, layers)
    error = np.nan_to_num(probabilities(outputs[-1]) - targets) * _IMPORTANCE / len(targets)
    found = [outputs[-2].T @ error, error.sum(axis=0)]
    error = error @ layers[-1][0].T
    for index, step in reversed(list(enumerate(DILATIONS))):
        hidden = outputs[index]
        active = error * (outputs[index + 1] > hidden[step:-step])
        found = [taps(hidden, step).T @ active, active.sum(axis=0), *found]
        earlier, same, later = np.hsplit(active @ layers[index + 1][0].T, 3)
        spread = np.zeros_like(hidden)
        spread[: -2 * step] = earlier
        spread[step:-step] += same + error
        spread[2 * step :] += later
        error = spread
    error *= outputs[0] > 0
    return [measures.T @ error, error.sum(axis=0), *found]


def fit(random: Generator, measures: Floats, targets: Floats, steps: int) -> Layers:
    """AdamW on standardised measures. The standardisation is then folded into the first layer."""
    some = measures[::7].astype(np.float32)
    mean, deviation = some.mean(axis=0), some.std(axis=0)
    shapes = [(measures.shape[1], WIDTH), *[(3 * WIDTH, WIDTH)] * len(DILATIONS), (WIDTH, OUTPUTS)]
    layers = [
        (random.standard_normal(shape, np.float32) * (0.5 / shape[0]) ** 0.5, np.zeros(shape[1], np.float32))
        for shape in shapes
    ]
    parameters = [array for layer in layers for array in layer]
    moments = [(np.zeros_like(array), np.zeros_like(array)) for array in parameters]
    for step in range(steps):
        rows = random.integers(len(measures) - _RUN_LENGTH, size=(_RUNS, 1)) + np.arange(_RUN_LENGTH)
        wanted = targets[rows]
        wanted[:, : classifier.REACH] = wanted[:, -classifier.REACH :] = np.nan  # these see the next run
        wanted = wanted.reshape(-1, OUTPUTS)[classifier.REACH : -classifier.REACH]
        found = gradients(layers, (measures[rows.ravel()] - mean) / deviation, wanted)
        rate = _RATE * min(step / 200, 1) * (1 - step / steps)
        for array, gradient, (first, second) in zip(parameters, found, moments, strict=True):
            first += 0.1 * (gradient - first)
            second += 0.01 * (gradient**2 - second)
            array -= rate * (first / (np.sqrt(second) + 1e-7) + _DECAY * array)
    weights, biases = layers[0]
    return [(weights / deviation[:, None], biases - (mean / deviation) @ weights), *layers[1:]]


def gather_takes(paths: list[Path]) -> list[Take]:
    files = [file for path in paths for file in (sorted(path.iterdir()) if path.is_dir() else [path])]
    takes = [take for file in files for take in read_takes(file)]
    moving, photos = [take for take in takes if len(take) > 1], [take for take in takes if len(take) == 1]
    return moving + photos[:: int(len(photos) * (1 - _PHOTO_SHARE) / (_PHOTO_SHARE * len(moving))) + 1]


def save(layers: Layers, path: Path) -> None:
    np.savez_compressed(path, *(array for layer in layers for array in layer))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", nargs="+", type=Path, help="videos and photos, or folders of them")
    parser.add_argument("--output", type=Path, default=Path(classifier.__file__).with_suffix(".npz"))
    parser.add_argument("--edits", type=int, default=5000, help="of about 20 s each")
    parser.add_argument("--steps", type=int, default=20000)
    arguments = parser.parse_args()
    cv2.setNumThreads(0)
    with threadpool_limits(1):
        measures, targets = examples(gather_takes(arguments.footage), range(arguments.edits))
        layers = fit(np.random.default_rng(1), measures, targets, arguments.steps)
    save(layers, arguments.output)


if __name__ == "__main__":
    main()
