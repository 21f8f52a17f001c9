"""Compares the keyframes of aligned footage: for footage that hardly moves, and for small changes such as a price."""

from contextlib import suppress
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from clipmatch_services.common.pictures import Picture, decode_jpeg
from clipmatch_services.common.tracks import GRID
from clipmatch_services.matching.fingerprint import FingerprintWindow, Keyframe
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.transform import SpatialTransform

_SIMULTANEOUS = 0.03  # seconds
_STEADY = 0.6  # grey levels of the motion track
_NOISE = 2.0  # grey levels of fine detail

Grey = NDArray[np.float32]


@dataclass(frozen=True)
class KeyframePair:
    query: Keyframe
    ref: Keyframe
    drift: NDArray[np.float32]  # how much each cell of the video changes between the two keyframes' moments

    @property
    def steady(self) -> NDArray[np.bool_]:
        return np.asarray(cv2.dilate(self.drift, np.ones((3, 3))) < _STEADY)


def keyframe_pairs(segment: MatchedSegment, query: FingerprintWindow, ref: FingerprintWindow) -> list[KeyframePair]:
    """Each of the stretch's query keyframes, with the video's keyframe most like that moment; best first."""
    pairs = []
    for own in query.keyframes:
        if segment.query.start <= own.time < segment.query.end and own.views and own.jpeg:
            moment = segment.ref_time(own.time)
            near = [key for key in ref.keyframes if abs(key.time - moment) <= 3]
            drifts = np.abs(ref.thumbnails([key.time for key in near]) - ref.thumbnails([moment]))
            if near:
                best = int(np.argmin(drifts.mean(axis=(1, 2)) + [1e-3 * abs(key.time - moment) for key in near]))
                pairs.append(
                    KeyframePair(own, near[best], drifts[best] * (abs(near[best].time - moment) > _SIMULTANEOUS))
                )
    return sorted(pairs, key=lambda pair: float(pair.drift.mean()))


class Comparison:
    """Two keyframes, registered on the part of the picture that they share."""

    def __init__(self, pair: KeyframePair, transform: SpatialTransform, clear: NDArray[np.float32]) -> None:
        own = np.ascontiguousarray(transform.orient(grey(pair.query)), np.uint8)
        own = transform.oriented_query_region.cut(own)
        self._time, self._region = pair.ref.time, transform.ref_region
        theirs = self._region.cut(grey(pair.ref))
        size = np.maximum(np.minimum(own.shape, theirs.shape), 8)[::-1].tolist()
        first, second = (cv2.resize(p, size, interpolation=cv2.INTER_AREA).astype(np.float32) for p in (own, theirs))
        if transform.is_reframed or pair.drift.mean() > _STEADY:
            first = _registered(first, second)
        first, second = detail(first), detail(second)
        first *= np.clip((np.abs(second).mean() + 0.1) / (np.abs(first).mean() + 0.1), 0.3, 3)
        self._energy = cv2.blur(first * first + second * second, (5, 5)) / 2
        self._agreement = (cv2.blur(first * second, (5, 5)) + _NOISE**2) / (self._energy + _NOISE**2)
        self._weights = self._energy / (self._energy + (2 * _NOISE) ** 2) * cv2.resize(clear, size)
        steady = cv2.resize(pair.steady.view(np.uint8), (4 * GRID, 4 * GRID), interpolation=cv2.INTER_NEAREST)
        self._steady = cv2.resize(self._region.cut(np.asarray(steady)), size, interpolation=cv2.INTER_NEAREST) > 0

    @property
    def agreement(self) -> float:
        """The share of the detail in either picture that is in both."""
        return float((self._weights * (self._agreement > 0.6)).sum() / (self._weights.sum() + 1e-6))


def grey(keyframe: Keyframe) -> Picture:
    return decode_jpeg(keyframe.jpeg, cv2.IMREAD_GRAYSCALE)


def detail(picture: Picture | Grey) -> Grey:
    shades = picture.astype(np.float32, copy=False)
    return np.asarray(cv2.GaussianBlur(shades, (0, 0), 0.7) - cv2.blur(shades, (7, 7)), np.float32)


def _registered(picture: Grey, target: Grey) -> Grey:
    """The motion tracks fix the framing to a few pixels; this takes it to a fraction of one."""
    warp = np.eye(2, 3, dtype=np.float32)
    criteria = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 1e-3
    halves = [np.asarray(cv2.pyrDown(p), np.float32) for p in (target, picture)]
    whole = np.ones(halves[0].shape, np.uint8)
    for blur in (5, 1):
        fixed, moving = (np.tanh((half - cv2.blur(half, (2 * blur + 5,) * 2)) / 8) for half in halves)
        with suppress(cv2.error):  # it fails to converge on unlike pictures, which then compare as unlike
            warp = np.asarray(
                cv2.findTransformECC(fixed, moving, warp.copy(), cv2.MOTION_AFFINE, criteria, whole, blur)[1]
            )
    warp[:, 2] *= 2
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(picture, warp, target.shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE))
