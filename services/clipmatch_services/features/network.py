"""Runs the network on pictures, and pools its feature maps."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
from numpy.typing import NDArray
from safetensors.numpy import load_file

from clipmatch_services.common.pictures import Picture
from clipmatch_services.features import graph

SIDE = 128  # 160 costs half as much again, and finds edited copies no better
_BATCH = 4  # larger batches fall out of the processor's cache
_LEAST_CONTRAST = 2.0  # grey levels; stretching a flatter picture only shows its noise


class Network:
    def __init__(self, weights: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # calls run side by side instead, which wastes no time spinning
        self._session = onnxruntime.InferenceSession(graph.build(load_file(weights)), options, ["CPUExecutionProvider"])

    def feature_maps(self, batch: NDArray[np.float32]) -> list[NDArray[np.float32]]:
        """The last four stages' outputs for a (pictures, 3, height, width) batch."""
        return list(self._session.run(None, {"pictures": batch}))

    def features(self, pictures: Sequence[Picture]) -> NDArray[np.float32]:
        """A row of pooled features for each picture. No pool tells left from right, so a mirror changes little."""
        return self.pools(pictures)[0]

    def pools(self, pictures: Sequence[Picture]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The features, and from the same run the last stage's plain means, which the classifier takes."""
        features, means = [], []
        for first in range(0, len(pictures), _BATCH):
            maps = self.feature_maps(_prepare(pictures[first : first + _BATCH]))
            features.append(_pool(maps))
            means.append(maps[-1].mean(axis=(2, 3)))
        return np.vstack(features), np.vstack(means)


def _prepare(pictures: Sequence[Picture]) -> NDArray[np.float32]:
    batch = np.empty((len(pictures), 3, SIDE, SIDE), np.float32)
    for planes, picture in zip(batch, pictures, strict=True):
        blue, green, red = cv2.split(cv2.resize(picture, (SIDE, SIDE)))
        rgb = np.vstack([red, green, blue])
        mean, deviation = (value.item() for value in cv2.meanStdDev(rgb))
        planes[:] = rgb.reshape(planes.shape)
        planes -= mean
        planes *= 1 / max(deviation, _LEAST_CONTRAST)
    return batch


def _pool(maps: Sequence[NDArray[np.float32]]) -> NDArray[np.float32]:
    maps = [np.copysign(np.sqrt(np.abs(stage)), stage) for stage in maps]  # a caption's few loud cells count less
    pools = [stage.mean(axis=(2, 3)) for stage in maps]
    for stage in maps[1:3]:
        half, margin = stage.shape[2] // 2, stage.shape[2] // 4
        pools.append((stage[:, :, :half] - stage[:, :, -half:]).mean(axis=(2, 3)))
        pools.append(stage[:, :, margin:-margin, margin:-margin].mean(axis=(2, 3)))
    return np.hstack(pools)
