"""Turns a stream's own colours into those of an ordinary screen: by its matrix, and tone-mapped if it is HDR."""

from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

# By the codes of ITU-T H.273, which FFmpeg uses. A stream that names no matrix is taken as BT.601, as FFmpeg takes it.
_RED_AND_BLUE_WEIGHTS = {1: (0.2126, 0.0722), 7: (0.212, 0.087), 9: (0.2627, 0.0593), 10: (0.2627, 0.0593)}
_BT601_WEIGHTS = 0.299, 0.114
HDR_TRANSFERS = {16: "PQ", 18: "HLG"}
_BT709_PRIMARIES = 1
_BT2020_TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])

_WHITE_NITS = 203.0  # where HDR puts the white of an SDR picture (ITU-R BT.2408)
_HLG_PEAK_NITS, _HLG_GAMMA = 1000.0, 1.2  # of the reference display (ITU-R BT.2100)
_SDR_GAMMA = 2.4
_KNEE = 0.6  # of white; darker light is kept as it is, and brighter light is compressed into what remains
_TABLE_STEPS = 1023


class ColourSpace(NamedTuple):
    """How the samples of a frame stand for colours."""

    depth: int = 8
    full_range: bool = True
    matrix: int = 0
    primaries: int = 0
    hdr: str = ""

    def grey(self, luma: NDArray[Any]) -> NDArray[np.uint8]:
        """Eight bits over the full range."""
        if self.hdr:
            return _grey_table(self.hdr)[_table_index(self._signal(luma, is_luma=True))]
        return self._levels(luma, is_luma=True)

    def bgr(self, luma: NDArray[Any], blue: NDArray[Any], red: NDArray[Any]) -> NDArray[Any]:
        """A picture for OpenCV, from three planes of one size."""
        to_rgb = _ycbcr_to_rgb(self.matrix)
        if not self.hdr:
            planes = cv2.merge([self._levels(luma, True), self._levels(blue, False), self._levels(red, False)])
            return cv2.transform(planes, np.column_stack([to_rgb, to_rgb @ (0, -128, -128)])[::-1])
        planes = cv2.merge([self._signal(luma, True), self._signal(blue, False), self._signal(red, False)])
        light = _light_table(self.hdr)[_table_index(cv2.transform(planes, to_rgb))]
        if self.hdr == "HLG":  # its display brightens all three colours alike, by their luminance
            light *= np.maximum(light @ _luma_weights(9), 1e-6)[..., None] ** (_HLG_GAMMA - 1)
            light *= _HLG_PEAK_NITS / _WHITE_NITS
        if self.primaries != _BT709_PRIMARIES:
            light = np.asarray(cv2.transform(light, _BT2020_TO_BT709), np.float32)
        return _tone_map(light)[..., ::-1]

    def _levels(self, plane: NDArray[Any], is_luma: bool) -> NDArray[np.uint8]:
        if self.full_range and self.depth == 8:
            return plane
        gain, offset = self._gain_and_offset(is_luma)
        return np.asarray(cv2.addWeighted(plane, gain, plane, 0, offset, dtype=cv2.CV_8U), np.uint8)

    def _signal(self, plane: NDArray[Any], is_luma: bool) -> Floats:
        """Luma from 0 to 1, or chroma about 0. HDR needs more than eight bits until it is tone-mapped."""
        gain, offset = self._gain_and_offset(is_luma)
        return np.asarray((plane * np.float32(gain) + (offset if is_luma else offset - 128)) / 255, np.float32)

    def _gain_and_offset(self, is_luma: bool) -> tuple[float, float]:
        limited = (255 / 219, -16 * 255 / 219) if is_luma else (255 / 224, -17.7)
        gain, offset = (1.0, 0.0) if self.full_range else limited
        return gain / (1 << (self.depth - 8)), offset


def _luma_weights(matrix: int) -> Floats:
    red, blue = _RED_AND_BLUE_WEIGHTS.get(matrix, _BT601_WEIGHTS)
    return np.array([red, 1 - red - blue, blue], np.float32)


@cache
def _ycbcr_to_rgb(matrix: int) -> NDArray[Any]:
    luma = _luma_weights(matrix)
    red, _, blue = np.eye(3)
    return np.linalg.inv([luma, (blue - luma) / (2 - 2 * luma[2]), (red - luma) / (2 - 2 * luma[0])])


def _table_index(signal: NDArray[Any]) -> NDArray[np.intp]:
    return np.asarray(np.clip(signal, 0, 1) * _TABLE_STEPS + 0.5, np.intp)


@cache
def _light_table(transfer: str) -> Floats:
    """The curves of ITU-R BT.2100: for PQ, light as a share of white; for HLG, the scene's light from 0 to 1."""
    signal = np.linspace(0, 1, _TABLE_STEPS + 1)
    if transfer == "PQ":
        root = signal ** (32 / 2523)
        light = (np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)) ** (8192 / 1305)
        return np.asarray(light * 10_000 / _WHITE_NITS, np.float32)
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.asarray(np.where(signal <= 0.5, signal**2 / 3, bright), np.float32)


@cache
def _grey_table(transfer: str) -> NDArray[np.uint8]:
    light = _light_table(transfer)
    return _tone_map(light if transfer == "PQ" else light**_HLG_GAMMA * (_HLG_PEAK_NITS / _WHITE_NITS))


def _tone_map(light: Floats) -> NDArray[np.uint8]:
    """One curve for every frame and file, so that equal footage gives equal pictures whatever surrounds it."""
    excess = np.maximum(light - _KNEE, 0)
    shown = np.clip(light, 0, _KNEE) + (1 - _KNEE) * excess / (excess + 1 - _KNEE)
    return np.asarray(255 * shown ** (1 / _SDR_GAMMA) + 0.5, np.uint8)
