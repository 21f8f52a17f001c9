"""Tells a channel's logo from a change to the clip: the logo is there before and after the clip too."""

from functools import cached_property

import cv2
import numpy as np

from clipmatch_services.common.pictures import Box, Picture
from clipmatch_services.matching.differences.pictures import detail, grey
from clipmatch_services.matching.fingerprint import FingerprintWindow, Keyframe
from clipmatch_services.matching.spans import Span

_WITNESSES = 3  # keyframes from the clip, and as many from around it
_CLEAR_DETAIL = 6.0  # grey levels
_MIN_PIXELS = 4
_MAX_LASTING = 0.02  # of the picture; more is a set that stays, and not something laid over it
_REACH = 13  # pixels: a half-transparent logo lasts only in its lettering


class Logos:
    """What lies over one side's picture, within a clip and around it alike."""

    def __init__(self, side: FingerprintWindow, clip: Span) -> None:
        self._side, self._clip = side, clip

    def cover(self, region: Box) -> bool:
        return self._mask is not None and region.cut(self._mask).mean() > 0.5

    @cached_property
    def _mask(self) -> Picture | None:
        inside, outside = map(self._witnesses, (True, False))
        pictures = [detail(grey(keyframe)) for keyframe in inside + outside]
        if not (inside and outside) or len({picture.shape for picture in pictures}) > 1:
            return None
        lasting = (np.min(pictures, axis=0) > _CLEAR_DETAIL) | (np.max(pictures, axis=0) < -_CLEAR_DETAIL)
        if lasting.mean() > _MAX_LASTING:
            return None
        nearby = cv2.boxFilter(lasting.view(np.uint8), -1, (_REACH, _REACH), normalize=False)
        return np.asarray(nearby >= _MIN_PIXELS, np.uint8)

    def _witnesses(self, inside: bool) -> list[Keyframe]:
        keyframes = [key for key in self._side.keyframes if key.jpeg and self._clip.holds(key.time) == inside]
        return [keyframes[round(at)] for at in np.linspace(0, len(keyframes) - 1, min(len(keyframes), _WITNESSES))]
