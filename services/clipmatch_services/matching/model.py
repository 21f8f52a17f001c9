"""A small fitted classifier, stored as JSON. `python -m benchmarks.verifier.fit` writes the files."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class Model:
    """Logistic regression with one hidden layer beside it. Inputs are held to the range that the fit saw."""

    inputs: Sequence[str]
    low: NDArray[np.float64]
    high: NDArray[np.float64]
    linear: NDArray[np.float64]
    hidden: NDArray[np.float64]  # (inputs, units)
    hidden_bias: NDArray[np.float64]
    output: NDArray[np.float64]
    bias: float

    @classmethod
    def parse(cls, text: str) -> Self:
        fields = json.loads(text)
        inputs, bias = tuple(fields.pop("inputs")), fields.pop("bias")
        return cls(inputs=inputs, bias=bias, **{name: np.array(values) for name, values in fields.items()})

    def log_odds(self, rows: ArrayLike) -> NDArray[np.float64]:
        values = np.asarray(rows, np.float64).reshape(-1, len(self.inputs)).clip(self.low, self.high)
        units = np.tanh(values @ self.hidden + self.hidden_bias)
        return np.asarray(values @ self.linear + units @ self.output + self.bias)

    def probabilities(self, rows: ArrayLike) -> list[float]:
        return list((0.5 + 0.5 * np.tanh(self.log_odds(rows) / 2)).tolist())


@dataclass(frozen=True)
class Models:
    boundaries: Model  # which sub-segments along an alignment agree, and so where a segment begins and ends
    verifier: Model  # whether a segment is the same footage


@cache
def stored_models() -> Models:
    folder = files(__package__)
    names = "align/boundaries.json", "verify/verifier.json"
    return Models(*(Model.parse(folder.joinpath(name).read_text()) for name in names))
