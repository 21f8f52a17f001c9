"""Finds where one slide replaces another while something small goes on moving, such as an inset of the speaker."""

import cv2
import numpy as np
from numpy.typing import NDArray

from clipmatch_services.segmentation.decode.pictures import THUMBNAIL, Grey

STILL_LEVELS, SLIDE_LEVELS = 5, 16  # the change of a pixel that is noise, and that is new content
_REACH = 32  # samples on either side for which the slide must stand still
_MAX_INSET_SHARE = 0.25  # of the picture
_MIN_CHANGED_SHARE = 0.01
_MIN_CHANGED_ROWS = THUMBNAIL // 5  # more than a caption, a clock or a score takes
_MIN_PAPER_SHARE = 0.5  # of a slide is one plain colour, unlike the view of a fixed camera


def changes_beside_inset(frames: Grey, steps: Grey, moved: NDArray[np.float64]) -> list[int]:
    """The samples that begin a slide. `steps` is each one's change, and `moved` the share of pixels that changed."""
    busy_samples = np.convolve(moved > _MAX_INSET_SHARE, np.ones(2 * _REACH + 1))[_REACH:-_REACH]
    is_calm = busy_samples == (moved > _MAX_INSET_SHARE)
    # The pixels that change with a slide are still before and after it, so more of them change than next to it.
    stands_out = moved - np.maximum(np.roll(moved, 1), np.roll(moved, -1)) > _MIN_CHANGED_SHARE / 2
    candidates = np.flatnonzero(is_calm & stands_out).tolist()
    return [at for at in candidates if _REACH <= at < len(frames) - _REACH and _is_new_slide(frames[at], steps, at)]


def _is_new_slide(frame: Grey, steps: Grey, at: int) -> bool:
    around = np.maximum(steps[at - _REACH : at].max(axis=0), steps[at + 1 : at + _REACH + 1].max(axis=0))
    is_still = np.asarray(cv2.dilate(around, np.ones((3, 3), np.uint8))) <= STILL_LEVELS
    changed = is_still & (steps[at] >= SLIDE_LEVELS)
    if is_still.mean() < 1 - _MAX_INSET_SHARE or changed.mean() < _MIN_CHANGED_SHARE:
        return False
    paper = np.abs(frame[is_still] - np.median(frame[is_still])) <= SLIDE_LEVELS
    return bool(changed.any(axis=1).sum() >= _MIN_CHANGED_ROWS and paper.mean() >= _MIN_PAPER_SHARE)
