"""What the network makes of a picture when it is used as it was trained, up to the layer before its classes."""

from pathlib import Path

import cv2
import numpy as np
from safetensors.numpy import load_file

from clipmatch_services.common.pictures import Picture
from clipmatch_services.common.vectors import Vector, unit
from clipmatch_services.features.model.head import Head
from clipmatch_services.features.model.network import Network

SIZE = 1024
_SIDE, _STRIDE = 256, 32  # a picture keeps its shape, and gets the area of a square of this side
MAX_ASPECT = 3.0
_MEAN, _DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32) * 255  # ImageNet's


class Embedder:
    def __init__(self, weights: Path) -> None:
        self._network = Network(weights)
        self._head = Head(load_file(weights))

    def embed(self, picture: Picture) -> Vector:
        scale = np.sqrt(np.clip(picture.shape[1] / picture.shape[0], 1 / MAX_ASPECT, MAX_ASPECT))
        size = [round(_SIDE * factor / _STRIDE) * _STRIDE for factor in (scale, 1 / scale)]
        planes = ((cv2.resize(picture, size)[..., ::-1] - _MEAN) / _DEVIATION).transpose(2, 0, 1)
        pooled = self._network.feature_maps(np.ascontiguousarray(planes[None], np.float32))[-1].mean(axis=(0, 2, 3))
        hidden = self._head.embedding(pooled)
        return unit(hidden - hidden.mean())
