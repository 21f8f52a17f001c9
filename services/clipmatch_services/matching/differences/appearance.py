"""What was done to the whole picture: its framing and its colour."""

import math

import cv2
import numpy as np

from clipmatch_services.common.pictures import Box, decode_jpeg
from clipmatch_services.matching.config import FINGERPRINT
from clipmatch_services.matching.differences.geometry import jacobian, magnification, mapped
from clipmatch_services.matching.differences.keyframes import KeyframePair
from clipmatch_services.matching.differences.overlay import Overlay, Side
from clipmatch_services.matching.findings import Colour, Framing, PictureChange

_MIN_DEGREES = 1.0
_MIN_ZOOM = 0.04
_MIN_MARGIN = 0.008  # of the frame
_MAX_BORDER_SPREAD = 10  # grey levels
_MAX_LETTERBOXED_AREA = 0.97
_MAX_GREY_CHROMA = 2
_MIN_COLOUR_CHROMA = 6
_SAMPLED_KEYFRAMES = 4


def framing(overlay: Overlay) -> Framing:
    matrix = overlay.query_to_ref(0)
    linear = jacobian(matrix) * np.array([[overlay.ref.window.aspect], [1]]) / (overlay.query.window.aspect, 1)
    mirrored = bool(np.linalg.det(linear) < 0)
    (a, b), (c, d) = linear * (-1 if mirrored else 1, 1)
    degrees = math.degrees(math.atan2(b - c, a + d))  # anticlockwise, since y runs down
    turns = round(degrees / 90)
    rotation = degrees - 90 * turns
    zoom = magnification(overlay.query_to_ref(0.5)) / magnification(overlay.query_to_ref(-0.5)) - 1
    region, query_region = (_snapped(mapped(each, Box())) for each in (matrix, np.linalg.inv(matrix)))
    borders = _has_only_borders(overlay.ref, region) and _has_only_borders(overlay.query, query_region)
    return Framing(
        mirrored=mirrored,
        quarter_turns=turns % 4,
        rotation=round(rotation, 1) if abs(rotation) >= _MIN_DEGREES else 0,
        zoom=round(zoom, 2) if abs(zoom) >= _MIN_ZOOM else 0,
        region=region,
        query_region=query_region,
        letterboxed=borders and min(region.area, query_region.area) < _MAX_LETTERBOXED_AREA,
    )


def _snapped(box: Box) -> Box:
    return Box(*(round(edge) if abs(edge - round(edge)) < _MIN_MARGIN else edge for edge in box))


def _has_only_borders(side: Side, shared: Box) -> bool:
    """Whether all that lies outside the shared picture has one shade, in some keyframes."""
    if shared == Box():
        return True
    keyframes = [key for key in side.window.keyframes if key.jpeg and side.span.holds(key.time)]
    for keyframe in keyframes[:: 1 + len(keyframes) // _SAMPLED_KEYFRAMES]:
        picture = decode_jpeg(keyframe.jpeg, cv2.IMREAD_GRAYSCALE)
        inside = np.zeros_like(picture)
        shared.cut(inside)[:] = 1
        outside = np.sort(picture[cv2.dilate(inside, np.ones((5, 5), np.uint8)) == 0])
        if len(outside) and outside[-1 - len(outside) // 50] - outside[len(outside) // 50] > _MAX_BORDER_SPREAD:
            return False
    return bool(keyframes)


def is_motionless(overlay: Overlay) -> bool:
    return all(np.ptp(side.frames, axis=0).max() <= FINGERPRINT.still_spread for side in (overlay.query, overlay.ref))


def colour(overlay: Overlay, pairs: list[KeyframePair], changes: list[PictureChange]) -> Colour:
    """One side must be grey in every pair of keyframes, and the other must have colour in the shared picture."""
    # A coloured banner does not make a film a colour film.
    pairs = [p for p in pairs if not any(c.span.holds(time) for c in changes for time in p.times)] or pairs
    chosen = pairs[:: 1 + len(pairs) // _SAMPLED_KEYFRAMES]
    shared = mapped(np.linalg.inv(overlay.warp.middle), Box()), mapped(overlay.warp.middle, Box())
    fixed = moving = 0.0
    for pair in chosen:
        fixed = max(fixed, _chroma(pair.fixed.jpeg, shared[0]))
        moving = max(moving, _chroma(pair.moving.jpeg, shared[1]))
        if min(fixed, moving) > _MAX_GREY_CHROMA:
            return Colour.SAME
    if max(fixed, moving) < _MIN_COLOUR_CHROMA:
        return Colour.SAME
    return Colour.LOST if (fixed < moving) == overlay.ref_is_fixed else Colour.ADDED


def _chroma(jpeg: bytes, box: Box) -> float:
    """How far from grey the more colourful parts of a picture are."""
    small = cv2.cvtColor(decode_jpeg(jpeg, cv2.IMREAD_REDUCED_COLOR_8), cv2.COLOR_BGR2YCrCb)
    distances = np.sort(np.abs(box.cut(small)[..., 1:].astype(np.int16) - 128).max(axis=2), axis=None)
    return float(distances[len(distances) * 9 // 10]) if len(distances) else 0
