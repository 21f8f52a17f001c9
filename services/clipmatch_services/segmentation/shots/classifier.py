"""A small temporal convolution network over the seam measures. `python -m benchmarks.transitions_fit` trains it."""

from functools import cache
from importlib.resources import files

import numpy as np

from clipmatch.v1 import media_pb2
from clipmatch_services.segmentation.shots.slices import Floats

DILATIONS = (1, 1, 2, 4, 8)
REACH = sum(DILATIONS)

# The outputs: a cut before this frame; the middle of a gradual transition; anywhere in one; and then its kind.
CUT, MIDDLE, INSIDE, FIRST_KIND = range(4)
KINDS = (media_pb2.TRANSITION_DISSOLVE, media_pb2.TRANSITION_FADE, media_pb2.TRANSITION_WIPE)

Layers = list[tuple[Floats, Floats]]  # weights and biases


@cache
def trained_layers() -> Layers:
    with files(__package__).joinpath("classifier.npz").open("rb") as file, np.load(file) as stored:
        arrays = list(stored.values())
    return list(zip(arrays[::2], arrays[1::2], strict=True))


def taps(hidden: Floats, dilation: int) -> Floats:
    return np.hstack([hidden[: -2 * dilation], hidden[dilation:-dilation], hidden[2 * dilation :]])


def activations(measures: Floats, layers: Layers) -> list[Floats]:
    """Each layer's output. The last holds the logits of every row of `measures` but the first and last REACH."""
    outputs = [np.maximum(measures @ layers[0][0] + layers[0][1], 0)]
    for dilation, (weights, biases) in zip(DILATIONS, layers[1:-1], strict=True):
        hidden = outputs[-1]
        outputs.append(hidden[dilation:-dilation] + np.maximum(taps(hidden, dilation) @ weights + biases, 0))
    return [*outputs, outputs[-1] @ layers[-1][0] + layers[-1][1]]


def probabilities(logits: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2), np.float32)
