"""Finds one keyframe inside another by template matching, for insets too small or too smooth to have features."""

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike

from clipmatch_services.common.pictures import Box, decode_jpeg
from clipmatch_services.common.tracks import GRID
from clipmatch_services.matching.align.local_features import Patch
from clipmatch_services.matching.align.signals import band_pass
from clipmatch_services.matching.config import ALIGN
from clipmatch_services.matching.evidence import fisher
from clipmatch_services.matching.transform import Doubles, Floats, SpatialTransform, onto_box, orientation


def register_templates(pairs: Sequence[tuple[Patch, Patch]]) -> SpatialTransform | None:
    """The best fit, unless chance could explain it. The side with the smaller region has the other as an inset."""
    best, highest = None, ALIGN.distinct_significance
    for query, ref in (pair for pair in pairs if all(patch.jpeg for patch in pair)):
        is_in_query = query.region.area <= ref.region.area
        for significance, matrix in _fits(*((ref, query) if is_in_query else (query, ref))):
            if significance > highest:
                best, highest = SpatialTransform.of(np.linalg.inv(matrix) if is_in_query else matrix), significance
    return best if best and best.is_usable else None


def _fits(inner: Patch, outer: Patch) -> Iterator[tuple[float, Doubles]]:
    """At each size near the one that the regions imply, the best place: its significance, and the map into `outer`."""
    template, picture = (decode_jpeg(patch.jpeg, cv2.IMREAD_GRAYSCALE) for patch in (inner, outer))
    picture = np.asarray(cv2.pyrDown(picture), np.uint8)
    implied = math.sqrt(outer.region.area * picture.size / (inner.region.area * template.size))
    scene, frame = _detail(picture), np.array(picture.shape[::-1])
    for scale in implied * np.geomspace(1 / ALIGN.max_zoom, ALIGN.max_zoom, ALIGN.rate_steps):
        wanted = np.rint(scale * np.array(template.shape[::-1]))
        size = np.minimum(wanted, frame)
        if (size < frame * (ALIGN.min_cells - 1) / GRID).any() or (size < ALIGN.most * wanted).any():
            continue
        shrunk = _detail(cv2.resize(template, size.astype(int).tolist(), interpolation=cv2.INTER_AREA))
        for mirrored in (False, True):
            scores = cv2.matchTemplate(scene, cv2.flip(shrunk, 1) if mirrored else shrunk, cv2.TM_CCORR_NORMED)
            _, correlation, _, corner = cv2.minMaxLoc(scores)
            box = Box(*(corner / frame), *((corner + size) / frame))
            degrees_of_freedom = size.prod() / ALIGN.correlated_cells
            yield fisher(correlation) * math.sqrt(degrees_of_freedom), onto_box(box) @ orientation(0, mirrored)


def _detail(grey: ArrayLike) -> Floats:
    return band_pass(np.asarray(grey, np.float32), 9)
