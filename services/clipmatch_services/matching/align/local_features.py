"""Registers keyframes by their SIFT features, which needs no prior and sees past overlays, at any turn or size."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from clipmatch_services.common.pictures import decode_jpeg
from clipmatch_services.common.tracks import GRID
from clipmatch_services.matching.config import ALIGN
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.transform import Doubles, Floats, SpatialTransform, from_pixels, orientation, project

_MIRRORED_BINS = -np.arange(8) % 8


class _Features(NamedTuple):
    points: Doubles  # in the unit square
    descriptors: Floats  # RootSIFT, of unit length
    size: tuple[int, int]  # of the picture

    def mirrored(self) -> "_Features":
        """Those of the mirrored picture. A descriptor's rows and its directions are reversed."""
        bins = self.descriptors.reshape(-1, 4, 4, 8)[:, ::-1, :, _MIRRORED_BINS]
        return self._replace(points=project(orientation(0, True), self.points), descriptors=bins.reshape(-1, 128))


def register_keyframes(
    pairs: Sequence[tuple[bytes, bytes]], mirrors: Sequence[bool] = (False, True)
) -> SpatialTransform | None:
    """The transform that the most features agree on, from JPEGs of similar keyframes of the query and the reference."""
    features = [(_features(query), _features(ref)) for query, ref in pairs if query and ref]
    best, most = None, ALIGN.min_inliers - 1
    for mirrored in mirrors if features else ():
        matches = np.concatenate([_matches(query.mirrored() if mirrored else query, ref) for query, ref in features])
        if len(matches) > most:
            query_pixels, ref_pixels = (from_pixels(*side.size) for side in features[0])
            matrix, inliers = _fit(
                project(np.linalg.inv(query_pixels), matches[:, 0]), project(np.linalg.inv(ref_pixels), matches[:, 1])
            )
            if inliers > most:
                transform = SpatialTransform.of(
                    ref_pixels @ matrix @ np.linalg.inv(query_pixels) @ orientation(0, mirrored)
                )
                best, most = (transform, inliers) if transform.is_usable else (best, most)
    return best


def register_along(
    query: FingerprintWindow, ref: FingerprintWindow, offset: float, start: SpatialTransform
) -> SpatialTransform | None:
    """A transform that drifts from keyframe to keyframe, if the reference is about `offset` seconds ahead."""
    knots, keyframes = [], [keyframe for keyframe in query.keyframes if ref.span.holds(keyframe.time + offset)]
    for keyframe in keyframes[:: 1 + len(keyframes) // ALIGN.min_inliers] if ref.keyframes else ():
        other = min(ref.keyframes, key=lambda each: abs(each.time - keyframe.time - offset))
        found = register_keyframes([(keyframe.jpeg, other.jpeg)], [start.mirrored])
        if found and found.resembles(start, GRID / 2):
            knots.append((keyframe.time, keyframe.time + offset, found.matrix))
    return SpatialTransform.drifting(knots) if len(knots) > 1 else None


@lru_cache(64)
def _features(jpeg: bytes) -> _Features:
    grey = cv2.createCLAHE(2, (2, 2)).apply(decode_jpeg(jpeg, cv2.IMREAD_GRAYSCALE))  # dark footage has features too
    keypoints, descriptors = cv2.SIFT.create(ALIGN.max_features).detectAndCompute(grey, None)
    size = grey.shape[1], grey.shape[0]
    if len(keypoints) < 2:
        return _Features(np.zeros((0, 2)), np.zeros((0, 128), np.float32), size)
    points = project(from_pixels(*size), np.array([keypoint.pt for keypoint in keypoints]))
    return _Features(
        points, np.asarray(np.sqrt(descriptors / (descriptors.sum(axis=1, keepdims=True) + 1e-6)), np.float32), size
    )


def _matches(query: _Features, ref: _Features) -> Doubles:
    """(matches, side, point) for features that are each other's nearest, and pass Lowe's ratio test."""
    if not (len(query.points) and len(ref.points)):
        return np.zeros((0, 2, 2))
    products = query.descriptors @ ref.descriptors.T
    nearest, (second, first) = products.argmax(axis=1), 1 - np.partition(products, -2, axis=1)[:, -2:].T
    kept = (first < ALIGN.most * second) & (products.argmax(axis=0)[nearest] == np.arange(len(nearest)))
    return np.unique(np.stack([query.points[kept], ref.points[nearest[kept]]], axis=1), axis=0)


def _fit(query: Doubles, ref: Doubles) -> tuple[Doubles, int]:
    """A similarity between pixels, and its inliers. An affine map or a homography must have clearly more."""
    query, ref = np.ascontiguousarray(query, np.float32), np.ascontiguousarray(ref, np.float32)
    best, most = np.eye(3), 0
    for estimate in (cv2.estimateAffinePartial2D, cv2.estimateAffine2D, cv2.findHomography):
        matrix, inliers = estimate(query, ref, method=cv2.RANSAC, maxIters=300)
        if matrix is not None and inliers.sum() > most / ALIGN.most + 2 * bool(most):
            best, most = np.vstack([matrix, [0, 0, 1]])[:3], int(inliers.sum())
    return best, most
