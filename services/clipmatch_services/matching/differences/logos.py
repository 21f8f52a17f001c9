"""Tells a channel's logo from a change to the clip: the logo is there before and after the clip too."""

from functools import cached_property

import cv2
import numpy as np

from clipmatch_services.common.pictures import Picture, decode_jpeg
from clipmatch_services.matching.differences.keyframes import detail
from clipmatch_services.matching.fingerprint import FingerprintWindow, Keyframe
from clipmatch_services.matching.spans import Span

_WITNESSES = 3  # keyframes from the clip, and as many from around it
_MIN_DETAIL = 6.0  # grey levels
_MIN_PIXELS = 4
_MAX_LASTING = 0.03  # of the picture; more is a set that stays, and not something laid over it
_MAX_SHARE_OF_DETAIL = 0.5  # more is a card that stays on show for longer than the clip
_REACH = 13  # pixels: a half-transparent logo lasts only in its lettering


class Logos:
    """What lies over one side's picture, within a clip and around it alike."""

    def __init__(self, side: FingerprintWindow, clip: Span) -> None:
        self._side, self._clip = side, clip

    @cached_property
    def mask(self) -> Picture | None:
        """255 on and around each logo, if there is any."""
        inside, outside = map(self._witnesses, (True, False))
        if not (inside and outside):
            return None
        pictures = [detail(decode_jpeg(keyframe.jpeg, cv2.IMREAD_GRAYSCALE)) for keyframe in inside + outside]
        if len({picture.shape for picture in pictures}) > 1:
            return None
        lasting = (np.min(pictures, axis=0) > _MIN_DETAIL) | (np.max(pictures, axis=0) < -_MIN_DETAIL)
        busiest = (np.abs(pictures) > _MIN_DETAIL).mean(axis=(1, 2)).max()
        if not 0 < lasting.mean() <= min(_MAX_LASTING, _MAX_SHARE_OF_DETAIL * busiest):
            return None
        nearby = cv2.boxFilter(lasting.view(np.uint8), -1, (_REACH, _REACH), normalize=False)
        return np.asarray(255 * (nearby >= _MIN_PIXELS), np.uint8)

    def _witnesses(self, inside: bool) -> list[Keyframe]:
        keyframes = [key for key in self._side.keyframes if key.jpeg and self._clip.holds(key.time) == inside]
        return [keyframes[round(at)] for at in np.linspace(0, len(keyframes) - 1, min(len(keyframes), _WITNESSES))]
