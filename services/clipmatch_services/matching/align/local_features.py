"""Registers keyframes by their SIFT features, which needs no prior and sees past overlays, at any turn or size."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from clipmatch_services.common.pictures import Box, decode_jpeg
from clipmatch_services.matching.config import ALIGN
from clipmatch_services.matching.transform import Doubles, Floats, SpatialTransform, from_pixels, orientation, project

_MIRRORED_BINS = -np.arange(8) % 8


class Patch(NamedTuple):
    """A keyframe, and the part of it that looks like the other side."""

    jpeg: bytes
    region: Box = Box()

    @property
    def surroundings(self) -> Box:
        """A small region with half as much again around it. Features elsewhere are those of a backdrop."""
        return self.region.part(Box(-0.5, -0.5, 1.5, 1.5)) if self.region.area < 1 / 3 else Box()


class _Features(NamedTuple):
    points: Doubles  # in the unit square
    descriptors: Floats  # RootSIFT, of unit length
    size: tuple[int, int]  # of the picture

    def mirrored(self) -> "_Features":
        """Those of the mirrored picture. A descriptor's rows and its directions are reversed."""
        bins = self.descriptors.reshape(-1, 4, 4, 8)[:, ::-1, :, _MIRRORED_BINS]
        return self._replace(points=project(orientation(0, True), self.points), descriptors=bins.reshape(-1, 128))


def register_keyframes(pairs: Sequence[tuple[Patch, Patch]]) -> SpatialTransform | None:
    """The transform that the most features agree on, from similar keyframes of the query and the reference."""
    features = [_at_one_scale(query, ref) for query, ref in pairs if query.jpeg and ref.jpeg]
    best, most_inliers = None, ALIGN.min_inliers - 1
    for mirrored in (False, True) if features else ():
        matches = np.concatenate([_matches(query.mirrored() if mirrored else query, ref) for query, ref in features])
        if len(matches) > most_inliers:
            query_pixels, ref_pixels = (from_pixels(*side.size) for side in features[0])
            matrix, inliers = _fit(
                project(np.linalg.inv(query_pixels), matches[:, 0]), project(np.linalg.inv(ref_pixels), matches[:, 1])
            )
            if inliers > most_inliers:
                transform = SpatialTransform.of(
                    ref_pixels @ matrix @ np.linalg.inv(query_pixels) @ orientation(0, mirrored)
                )
                if transform.is_usable:
                    best, most_inliers = transform, inliers
    return best


def _at_one_scale(query: Patch, ref: Patch) -> tuple[_Features, _Features]:
    """If one side is a small inset, the other is halved in size, since the inset has lost the finest features."""
    halves = query.region.area > 3 * ref.region.area, ref.region.area > 3 * query.region.area
    return _features(query.jpeg, query.surroundings, halves[0]), _features(ref.jpeg, ref.surroundings, halves[1])


@lru_cache(64)
def _features(jpeg: bytes, within: Box, halved: bool) -> _Features:
    whole = decode_jpeg(jpeg, cv2.IMREAD_GRAYSCALE)
    size = whole.shape[1], whole.shape[0]
    left, top, right, bottom = np.rint(np.clip(within, 0, 1) * (size * 2)).astype(int).tolist()
    part = whole[top : max(bottom, top + 1), left : max(right, left + 1)]
    grey = cv2.createCLAHE(2, (2, 2)).apply(cv2.pyrDown(part) if halved else part)  # dark footage has features too
    keypoints, descriptors = cv2.SIFT.create(ALIGN.max_features).detectAndCompute(grey, None)
    if len(keypoints) < 2:
        return _Features(np.zeros((0, 2)), np.zeros((0, 128), np.float32), size)
    pixels = np.array([keypoint.pt for keypoint in keypoints]) * (1 + halved) + (left, top)
    roots = np.sqrt(descriptors / (descriptors.sum(axis=1, keepdims=True) + 1e-6))
    return _Features(project(from_pixels(*size), pixels), np.asarray(roots, np.float32), size)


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
        if not ALIGN.min_inliers / 2 < most < ALIGN.most * len(query):  # more freedom would not change the outcome
            break
    return best, most
