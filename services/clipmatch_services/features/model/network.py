"""Runs the network on pictures, and pools its feature maps."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from clipmatch._util.cpu import usable_cores
from clipmatch_services.common.pictures import Picture
from clipmatch_services.features.model.weights import model

SIDE = 128  # 160 costs half as much again, and finds edited copies no better
_BATCH = 4  # larger batches fall out of the processor's cache
MIN_CONTRAST = 2.0  # grey levels; stretching a flatter picture only shows its noise


class Network:
    def __init__(self, weights: Path) -> None:
        import onnxruntime  # sound files have no use for it

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # calls run side by side instead, which wastes no time spinning
        self._session = onnxruntime.InferenceSession(model(weights), options, ["CPUExecutionProvider"])
        self._threads = ThreadPoolExecutor(usable_cores())

    def feature_maps(self, batch: NDArray[np.float32]) -> list[NDArray[np.float32]]:
        """The last four stages' outputs for a (pictures, 3, height, width) batch."""
        return list(self._session.run(None, {"pictures": batch}))

    def features(self, pictures: Sequence[Picture]) -> NDArray[np.float32]:
        """A row of pooled features for each picture. No pool tells left from right, so a mirror changes little."""
        return self.pools(pictures)[0]

    def pools(
        self, pictures: Sequence[Picture], hurry: bool = False
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The features, and from the same run the last stage's plain means, which the classifier takes.

        `hurry` uses every core, at the cost of a little more processor time.
        """
        batches = [pictures[first : first + _BATCH] for first in range(0, len(pictures), _BATCH)]
        pooled = self._threads.map(self._pools, batches) if hurry else map(self._pools, batches)
        features, means = zip(*pooled, strict=True)
        return np.vstack(features), np.vstack(means)

    def _pools(self, batch: Sequence[Picture]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        maps = self.feature_maps(_prepare(batch))
        return _pool(maps), _weighted(maps[-1], 1)[:, :, 0]


def _prepare(pictures: Sequence[Picture]) -> NDArray[np.float32]:
    batch = np.empty((len(pictures), 3, SIDE, SIDE), np.float32)
    rgb = np.empty((3, SIDE, SIDE), np.uint8)
    stacked = rgb.reshape(-1, SIDE)
    for planes, picture in zip(batch, pictures, strict=True):
        cv2.split(cv2.resize(picture, (SIDE, SIDE)), list(rgb[::-1]))
        mean, deviation = (value.item() for value in cv2.meanStdDev(stacked))
        gain = 1 / max(deviation, MIN_CONTRAST)
        cv2.addWeighted(stacked, gain, stacked, 0, -mean * gain, planes.reshape(-1, SIDE), cv2.CV_32F)  # in one pass
    return batch


def _pool(maps: Sequence[NDArray[np.float32]]) -> NDArray[np.float32]:
    rooted = (np.copysign(np.sqrt(np.abs(stage)), stage) for stage in maps)  # a caption's few loud cells count less
    pools = [_weighted(stage, count) for stage, count in zip(rooted, (1, 3, 3, 1), strict=True)]
    return np.hstack([pool[:, :, 0] for pool in pools] + [pool[:, :, kind] for pool in pools[1:3] for kind in (1, 2)])


def _weighted(stage: NDArray[np.float32], count: int) -> NDArray[np.float32]:
    """(pictures, channels, count): the first `count` kinds of pool, as one product."""
    pictures, channels, side, _ = stage.shape
    return (stage.reshape(-1, side * side) @ _cell_weights(side)[:count].T).reshape(pictures, channels, count)


@cache
def _cell_weights(side: int) -> NDArray[np.float32]:
    """For the mean of all cells, of the top half less the bottom half, and of the centre."""
    half, margin = side // 2, side // 4
    weights = np.zeros((3, side, side), np.float32)
    weights[0] = 1 / side**2
    weights[1, :half], weights[1, -half:] = 1 / (half * side), -1 / (half * side)
    weights[2, margin:-margin, margin:-margin] = 1 / (side - 2 * margin) ** 2
    return weights.reshape(3, -1)
