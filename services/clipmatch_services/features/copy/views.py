"""Chooses the parts of each keyframe to describe, so that a cropped, turned or inset copy has one in common with it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from clipmatch_services.common.pictures import Box, Picture
from clipmatch_services.features.copy.borders import is_blank, without_borders
from clipmatch_services.features.copy.insets import Inset, find_insets, find_moving_inset
from clipmatch_services.features.copy.overlays import Overlay, find_overlay

_UPRIGHT_ASPECT = 9 / 16
_ZOOM_MARGIN = 0.13  # the middle of the picture is what a crop keeps, and what banners leave free
_INSET_KEYFRAMES = 5  # enough to tell an inset's edges from the scene's, few enough to catch a brief inset
_MANY_KEYFRAMES = 7  # of so many, turned views of every other one in a shot are enough for MM
_SAME_EDGE = 0.05
_ROTATIONS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}


@dataclass(frozen=True)
class View:
    region: Box
    query_only: bool = False
    quarter_turns: int = 0
    without: Overlay | None = None

    def of(self, picture: Picture) -> Picture:
        shown = self.without.removed_from(picture) if self.without else picture
        part = self.region.cut(shown)
        return np.asarray(cv2.rotate(part, _ROTATIONS[self.quarter_turns]), np.uint8) if self.quarter_turns else part


def choose_views(pictures: Sequence[Picture], shots: Sequence[int], as_query: bool) -> list[list[View]]:
    """The views of each of a run of keyframes; none for a blank one."""
    greys = [np.asarray(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), np.uint8) for picture in pictures]
    wholes = {index: without_borders(grey) for index, grey in enumerate(greys) if not is_blank(grey)}
    views: list[list[View]] = [[] for _ in pictures]
    overlay = _overlay(greys, wholes) if len({shots[index] for index in wholes}) > 1 else None
    for group in np.array_split(list(wholes), max(1, round(len(wholes) / _INSET_KEYFRAMES))) if wholes else []:
        for index, insets in _insets({index: greys[index] for index in group}, _hull([wholes[i] for i in group])):
            chosen = _views(greys[index], wholes[index], insets, index)
            if len(wholes) >= _MANY_KEYFRAMES and index % 2 and shots[index] == shots[index - 1]:
                chosen = [view for view in chosen if not view.quarter_turns]
            chosen += [View(overlay.free, without=overlay)] if overlay else []
            views[index] = [view for view in chosen if as_query or not view.query_only]
    return views


def _insets(greys: dict[int, Picture], inside: Box) -> Iterator[tuple[int, list[Inset]]]:
    """The insets of each keyframe. Borders have straight edges too, and clearer ones, so this looks inside them."""
    shape = next(iter(greys.values())).shape
    alike = {index: inside.cut(grey) for index, grey in greys.items() if grey.shape == shape}
    fixed = find_insets(list(alike.values()))
    moving = dict(zip(alike, find_moving_inset(list(alike.values())), strict=False))
    for index in greys:
        insets = [*fixed, Inset(moving[index], is_likely=True)] if index in moving else fixed
        yield index, [inset._replace(region=inside.part(inset.region)) for inset in insets]


def _hull(boxes: Sequence[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return Box(min(lefts), min(tops), max(rights), max(bottoms))


def _overlay(greys: Sequence[Picture], wholes: dict[int, Box]) -> Overlay | None:
    pictures = [greys[index] for index in wholes]
    is_one_size = len({picture.shape for picture in pictures}) == 1
    return find_overlay(pictures, _hull(list(wholes.values()))) if is_one_size else None


def _views(grey: Picture, whole: Box, insets: list[Inset], index: int) -> list[View]:
    middle = whole.part(Box(_ZOOM_MARGIN, _ZOOM_MARGIN, 1 - _ZOOM_MARGIN, 1 - _ZOOM_MARGIN))
    views = [View(whole), View(middle), *(View(whole, query_only=True, quarter_turns=turns) for turns in (1, 2, 3))]
    height, width = whole.cut(grey).shape
    if (share := height * _UPRIGHT_ASPECT / width) < 0.5:
        # An upright crop is seldom quite central: a query tries each side in turn.
        for position, query_only in ((0.5, False), (0.3 if index % 2 else 0.7, True)):
            left = position * (1 - share)
            views.append(View(whole.part(Box(left, 0, left + share, 1)), query_only))
    elif (share := width * _UPRIGHT_ASPECT / height) < 0.5:
        # A wide picture on a blur of itself.
        views.append(View(whole.part(Box(0, (1 - share) / 2, 1, (1 + share) / 2))))
    for region, is_likely in insets:
        is_new = all(
            np.abs(np.subtract(region, view.region)).max() > _SAME_EDGE for view in views if not view.query_only
        )
        if is_new and not is_blank(region.cut(grey)):
            views.append(View(region, query_only=not is_likely))
    return views
