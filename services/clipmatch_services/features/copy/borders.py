"""Tells a picture from what surrounds it: plain borders, and frames that hold no picture at all."""

from math import ceil, floor

import cv2
import numpy as np

from clipmatch_services.common.pictures import Box, Picture

_TOLERANCE = 0.2  # of the picture's deviation, so that a dark picture is not taken for its own border
_PLAIN_SHARE = 0.85  # of a border's line; the rest may be a channel's logo
_SMALLEST_SIDE = 0.2
_PATCHWORK_RANK = 4  # enough for colour bars, and for a flat picture between borders
_FAINTEST_DETAIL = 2.5  # grey levels
_RINGING = 0.07  # of the deviation: what compression leaves along the edges of bars


def is_blank(grey: Picture) -> bool:
    """Whether a frame is flat, or a patchwork of flat bars. Such frames look alike wherever they come from."""
    small = cv2.resize(grey, (32, 32), interpolation=cv2.INTER_AREA).astype(np.float32)
    if np.count_nonzero(np.abs(np.diff(np.diff(small, axis=0), axis=1)) > 2 * _FAINTEST_DETAIL) > small.size // 8:
        return False
    left, strengths, right = np.linalg.svd(small)
    detail = (left[:, _PATCHWORK_RANK:] * strengths[_PATCHWORK_RANK:]) @ right[_PATCHWORK_RANK:]
    return bool(np.abs(detail).max() < max(_FAINTEST_DETAIL, _RINGING * small.std()))


def without_borders(grey: Picture) -> Box:
    """The part of a frame inside its plain borders, of any colour."""
    tolerance = min(6.0, _TOLERANCE * cv2.meanStdDev(grey)[1].item())
    height, width = grey.shape
    top, bottom = _inner_lines(grey, tolerance)
    left, right = _inner_lines(grey[top:bottom].T, tolerance)
    return Box(left / width, top / height, right / width, bottom / height)


def _inner_lines(lines: Picture, tolerance: float) -> tuple[int, int]:
    first, last = _border_depth(lines, tolerance), len(lines) - _border_depth(lines[::-1], tolerance)
    return (first, last) if last - first >= _SMALLEST_SIDE * len(lines) else (0, len(lines))


def _border_depth(lines: Picture, tolerance: float) -> int:
    edge = np.sort(lines[0]).astype(np.int16)
    shade, enough = int(edge[len(edge) // 2]), _PLAIN_SHARE * len(edge)
    if np.count_nonzero(np.abs(edge - shade) <= tolerance) < enough:
        return 0
    near = cv2.inRange(lines, np.array([ceil(shade - tolerance)]), np.array([floor(shade + tolerance)]))
    plain = cv2.reduce(near, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel() >= 255 * enough
    return len(lines) if plain.all() else int(plain.argmin())
