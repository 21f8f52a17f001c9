"""Adaptive video indexing: each keyframe votes for the colour templates nearest to it, and the votes add up."""

import numpy as np

from clipmatch_services.common.vectors import Vector
from clipmatch_services.features.similar import templates
from clipmatch_services.features.similar.descriptor import Descriptor, Segment

_VOTES = 200  # the chapter's eta. It has every frame to vote, and a library keeps only a few of each shot.


def _rows(segment: Segment) -> list[Vector]:
    return [_votes(templates.hsv_histogram(picture)) for picture in segment.pictures or segment.frames]


def _votes(histogram: Vector) -> Vector:
    """Nearer templates get larger votes, so that two frames with the same templates can still be told apart."""
    distances = np.linalg.norm(templates.learned() - histogram, axis=1)
    votes = np.maximum(np.partition(distances, _VOTES)[_VOTES] - distances, 0) ** 2
    return np.asarray(votes / np.linalg.norm(votes), np.float32)


DESCRIPTOR = Descriptor(version=1, size=templates.COUNT, rows=_rows, bandwidth=1.15)
