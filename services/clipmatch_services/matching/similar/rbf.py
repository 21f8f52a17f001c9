"""A network of radial basis functions: the one form that a query takes, with feedback or without."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from clipmatch.errors import InvalidInputError
from clipmatch.v1.looks_pb2 import RbfNetwork
from clipmatch_services.common.vectors import Vector, Vectors, pack, unpack

MAX_CENTRES = 2000

Scores = NDArray[np.float64]


def width_of(bandwidth: float) -> float:
    """The width at which a Gaussian is 0.5 at this distance."""
    return bandwidth / math.sqrt(2 * math.log(2))


def squared_distances(these: Vectors, those: Vectors) -> Scores:
    lengths = np.square(these).sum(axis=1)[:, None] + np.square(those).sum(axis=1)
    return np.asarray(np.maximum(lengths - 2 * these @ those.T, 0), np.float64)


@dataclass(frozen=True)
class RadialNetwork:
    centres: Vectors
    widths: Scores
    heights: Scores
    relevance: Vector  # multiplies each dimension
    separable: bool = False

    @classmethod
    def around(cls, centres: Vectors, bandwidth: float) -> Self:
        count, dimensions = centres.shape
        return cls(centres, np.full(count, width_of(bandwidth)), np.ones(count), np.ones(dimensions, np.float32))

    def responses(self, vectors: Vectors) -> Scores:
        """Of each function, in a column, to each vector."""
        points, centres = vectors * self.relevance, self.centres * self.relevance
        if self.separable:
            each = np.exp(-0.5 * np.square((points - centres[0]) / self.widths[0]))
            return np.asarray(each.mean(axis=1, keepdims=True), np.float64)
        return np.exp(-0.5 * squared_distances(points, centres) / np.square(self.widths))

    def scores(self, vectors: Vectors) -> Scores:
        return self.responses(vectors) @ self.heights

    def message(self) -> RbfNetwork:
        return RbfNetwork(
            centres=pack(self.centres),
            widths=self.widths.tolist(),
            heights=self.heights.tolist(),
            relevance=pack(self.relevance),
            separable=self.separable,
        )

    @classmethod
    def of(cls, message: RbfNetwork, dimensions: int) -> Self:
        centres, relevance = unpack(message.centres, dimensions), unpack(message.relevance, dimensions)
        widths, heights = np.array(message.widths), np.array(message.heights)
        most = 1 if message.separable else MAX_CENTRES
        fits = len(relevance) == 1 and 0 < len(centres) == len(widths) == len(heights) <= most
        if not (fits and np.isfinite([widths, heights]).all() and widths.min() > 0):
            raise InvalidInputError("The profile is damaged. Give the query itself.", "BAD_PROFILE")
        return cls(centres, widths, heights, relevance[0], message.separable)
