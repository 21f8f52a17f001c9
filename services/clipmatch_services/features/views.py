"""Chooses the parts of each keyframe to describe, so that a cropped, turned or inset copy has one in common with it."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from clipmatch_services.common.pictures import Box, Picture
from clipmatch_services.features.borders import is_blank, without_borders
from clipmatch_services.features.insets import find_inset

_UPRIGHT_ASPECT = 9 / 16
_ZOOM_MARGIN = 0.13  # the middle of the picture is what a crop keeps, and what banners leave free
_INSET_KEYFRAMES = 5  # enough to tell an inset's edges from the scene's, few enough to catch a brief inset


@dataclass(frozen=True)
class View:
    region: Box
    query_only: bool = False
    quarter_turns: int = 0

    def of(self, picture: Picture) -> Picture:
        return np.rot90(self.region.cut(picture), self.quarter_turns)


def choose_views(pictures: Sequence[Picture], as_query: bool) -> list[list[View]]:
    """The views of each of a run of keyframes; none for a blank one."""
    greys = [np.asarray(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), np.uint8) for picture in pictures]
    shown = [index for index, grey in enumerate(greys) if not is_blank(grey)]
    views: list[list[View]] = [[] for _ in pictures]
    for group in np.array_split(shown, max(1, round(len(shown) / _INSET_KEYFRAMES))) if shown else []:
        inset = find_inset([greys[index] for index in group if greys[index].shape == greys[group[0]].shape])
        for index in group:
            views[index] = [view for view in _views(greys[index], inset, index) if as_query or not view.query_only]
    return views


def _views(grey: Picture, inset: Box | None, index: int) -> list[View]:
    whole = without_borders(grey)
    across, down = _ZOOM_MARGIN * (whole.right - whole.left), _ZOOM_MARGIN * (whole.bottom - whole.top)
    middle = Box(whole.left + across, whole.top + down, whole.right - across, whole.bottom - down)
    views = [View(whole), View(middle), *(View(whole, query_only=True, quarter_turns=turns) for turns in (1, 2, 3))]
    if inset and max(abs(a - b) for a, b in zip(inset, whole, strict=True)) > 0.05:
        views.append(View(inset))
    width = (whole.bottom - whole.top) * grey.shape[0] * _UPRIGHT_ASPECT / grey.shape[1]
    if (slack := whole.right - whole.left - width) > width:
        # An upright crop is seldom quite central: a query tries each side in turn.
        for position, query_only in ((0.5, False), (0.3 if index % 2 else 0.7, True)):
            left = whole.left + position * slack
            views.append(View(Box(left, whole.top, left + width, whole.bottom), query_only))
    return views
