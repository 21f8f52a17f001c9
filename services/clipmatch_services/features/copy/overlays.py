"""Finds what is laid over a picture, such as captions and banners, by its staying put from shot to shot."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from clipmatch_services.common.pictures import Box, Picture

_STEADY = 14  # grey levels by which compression changes an overlay
MIN_CHANGE = 40  # of the median pixel, for the pictures to count as different
_CLEAR_DETAIL = 15
MIN_STROKES = 0.004  # a share of the pixels; less is a logo, which the descriptor sees past
MAX_SHARE = 0.45  # of the picture; more is a set that stays
_EDGE = 3  # pixels
_BANNER = 0.25  # of the height, from the top or the bottom
_COARSE = 8  # pixels a side of the cells from which an overlay is painted over


@dataclass(frozen=True)
class Overlay:
    mask: Picture  # 1 where it lies
    free: Box  # the rows between any banners

    def removed_from(self, picture: Picture) -> Picture:
        """Paints it over with a blur of its surroundings."""
        size = picture.shape[1::-1]
        coarse = max(size[0] // _COARSE, 1), max(size[1] // _COARSE, 1)
        clear = 1 - self.mask
        sums, weights = (
            cv2.GaussianBlur(cv2.resize(each.astype(np.float32), coarse, interpolation=cv2.INTER_AREA), (0, 0), 1.2)
            for each in (picture * clear[..., None], clear)
        )
        paint = cv2.resize(cv2.convertScaleAbs(sums / (weights[..., None] + 1e-6)), size)
        return np.asarray(cv2.copyTo(paint, self.mask, picture.copy()), np.uint8)


def find_overlay(greys: Sequence[Picture], inside: Box) -> Overlay | None:
    """From keyframes of several shots, of one size. `inside` leaves their borders out."""
    cut = np.array([inside.cut(grey) for grey in greys])
    change = np.ptp(cut, axis=0)
    if np.median(change[::4, ::4]) < MIN_CHANGE:
        return None
    # Thin letters let the picture through, but their detail is in every frame.
    letters = np.min([cv2.absdiff(grey, cv2.blur(grey, (5, 5))) for grey in cut], axis=0) > _CLEAR_DETAIL
    letters[:_EDGE] = letters[-_EDGE:] = letters[:, :_EDGE] = letters[:, -_EDGE:] = False
    if np.count_nonzero(letters[:, 2:] & ~letters[:, :-2]) < MIN_STROKES * letters.size:
        return None
    solid = cv2.morphologyEx((change < _STEADY).view(np.uint8), cv2.MORPH_OPEN, np.ones((7, 7), np.uint8))
    covered = cv2.dilate(solid | letters, np.ones((7, 9), np.uint8))
    # A banner's text may scroll, but the middle shade of its rows stays.
    is_banner = np.ptp(np.median(cut[:, :, ::4], axis=2), axis=0) < _STEADY
    covered[is_banner] = 1
    if covered.mean() > MAX_SHARE:
        return None
    mask = np.zeros_like(greys[0])
    inside.cut(mask)[:] = covered
    rows = np.flatnonzero(is_banner) / len(is_banner)
    top, bottom = rows[rows < _BANNER].max(initial=0), rows[rows > 1 - _BANNER].min(initial=1)
    return Overlay(mask, inside.part(Box(0, float(top), 1, float(bottom))))
