"""Turns a description's vector into a query with a threshold. `python -m benchmarks.describe.fit` fits the numbers.

Some pictures, such as dark ones, are near to every description, and some descriptions are near to every picture. So
the default model's two sides are centred. For `seen:`, a description is also partly whitened, as in a linear
discriminant: what it shares with many others, such as being of an animal, counts for less than what sets it apart. That
keeps out near misses, but it ranks broad classes such as buildings worse, so a ranking goes without it.

A picture x scores unit(W (q - mean description)) . (x - mean picture) for a description q and the whitening W. That is
a cosine with x itself, less a constant, so the stored vectors stay as they are.
"""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from clipmatch.v1.descriptions_pb2 import TextQuery
from clipmatch_services.common.vectors import Vector, Vectors, pack, unit

FILE_NAME = "calibration.npz"
MIN_PROBE_COSINE = 0.995  # the same model, in another precision, gives nearly the same vector
_CLIP_COSINE, _CLIP_SLOPE = 0.27, 50.0  # only spread the scores of a model that gives no odds of its own


@dataclass(frozen=True)
class Calibration:
    probe: Vector  # of the empty description, by which the model is known under any name
    mean_description: Vector
    mean_picture: Vector
    common_axes: Vectors  # along which descriptions and pictures vary most, each scaled by how far it is damped
    min_score: float
    ranking_min_score: float
    ranking_slope: float
    min_logit: float  # for any other SigLIP model, whose own log-odds have to do

    def direction(self, descriptions: Vectors, for_ranking: bool) -> Vectors:
        """What pictures are compared with, for one description's vector or for several."""
        centred = descriptions - self.mean_description
        return unit(centred if for_ranking else centred - centred @ self.common_axes.T @ self.common_axes)


@cache
def fitted() -> Calibration:
    with files(__package__).joinpath(FILE_NAME).open("rb") as file:
        return Calibration(**{name: values[()] for name, values in np.load(file).items()})


def text_query(
    text: str, vector: Vector, probe: Vector, scale_and_bias: tuple[float, float] | None, for_ranking: bool
) -> TextQuery:
    """`scale_and_bias` are those by which a SigLIP model turns a cosine into log-odds."""
    own = fitted()
    if probe.shape == own.probe.shape and probe @ own.probe >= MIN_PROBE_COSINE:
        vector = own.direction(vector, for_ranking)
        min_score = own.ranking_min_score if for_ranking else own.min_score
        min_cosine, slope = min_score + float(vector @ own.mean_picture), own.ranking_slope
    elif scale_and_bias:
        slope, bias = scale_and_bias
        min_cosine = (own.min_logit - bias) / slope
    else:
        min_cosine, slope = _CLIP_COSINE, _CLIP_SLOPE
    return TextQuery(
        text=text, vector=pack(vector), min_cosine=min_cosine, slope=slope, calibrated=bool(scale_and_bias)
    )
