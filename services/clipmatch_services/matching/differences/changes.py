"""Finds the parts of the picture that were changed, with the start, the end and the place of each.

The motion tracks see every frame, but coarsely. The keyframes see detail, but only now and then, and not always at the
same moment on both sides. So a change is either a lasting difference of the tracks that no pair of keyframes refutes,
or a difference of two keyframes in a place where nothing moved between them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, takewhile

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from clipmatch_services.common.pictures import Box, Picture
from clipmatch_services.common.tracks import GRID
from clipmatch_services.matching.differences.geometry import mapped
from clipmatch_services.matching.differences.keyframes import Comparison, KeyframePair, Mask, warped
from clipmatch_services.matching.differences.logos import Logos
from clipmatch_services.matching.differences.overlay import Overlay
from clipmatch_services.matching.differences.residuals import Residuals
from clipmatch_services.matching.findings import PictureChange, joined
from clipmatch_services.matching.spans import Span, hull

# A score is an error over the noise that is expected there.
_MIN_TRACK_SCORE = 7.0  # for a cell to begin a change; half of it carries one on
_MIN_UNSUPPORTED_TRACK_SCORE = 10.0  # where no keyframes can tell
_MIN_KEYFRAME_SCORE = 5.0
_MIN_SUPPORTED_SCORE = 3.5  # of keyframes, where the tracks differ too
_MIN_TRACK_NOISE = 0.4  # grey levels
_SURE_ERROR = 30.0  # grey levels; no change of colour space moves a cell so far
_MIN_SHARE_OF_PEAK = 0.3
_MIN_SECONDS = 0.3
_MIN_PIXELS = 24  # of a keyframe
_MIN_STEADY_SHARE = 0.1  # of a pair of keyframes, for it to be worth decoding
_SPOT_CHECK_SECONDS = 1.5
_MAX_STILL_DRIFT = 2.0  # grey levels

_MAX_CAPTION_HEIGHT = 0.3
_MIN_CAPTION_WIDTH = 0.25
_MAX_CAPTION_SHIFT = 0.1  # of the width, from the middle
_CAPTION_ZONE = 0.3  # of the height, from the top or the bottom
_MIN_STROKE_CONTRAST = 40  # grey levels
_MIN_STROKE_SHARE = 0.15  # of the pixels in the busiest line


@dataclass
class ChangeFinder:
    overlay: Overlay
    residuals: Residuals
    pairs: list[KeyframePair]
    logos: tuple[Logos, Logos]  # of the fixed side and of the moving side

    def __post_init__(self) -> None:
        self._comparisons: dict[int, Comparison] = {}
        self._sizes = np.abs(self.residuals.errors)
        self._scores = self._sizes / np.maximum(self.residuals.noise, _MIN_TRACK_NOISE)
        self._stray = self.residuals.lasting(self._scores > _MIN_TRACK_SCORE / 2)  # may be a part of a change

    def changes(self) -> list[PictureChange]:
        lasting = list(self._in_tracks())
        found = joined(map(self._prolonged, joined([*lasting, *self._in_keyframes(lasting)])))
        return [change._replace(is_caption=self._is_caption(change)) for change in found]

    def _comparison(self, number: int) -> Comparison:
        if number not in self._comparisons:
            self._comparisons[number] = Comparison(self.pairs[number], self.overlay)
        return self._comparisons[number]

    def _in_tracks(self) -> Iterator[PictureChange]:
        residuals, sizes = self.residuals, self._sizes
        seeds = residuals.lasting(self._scores > _MIN_TRACK_SCORE)
        if not seeds.any():
            return
        logos = _widened(self._logo_mask([GRID, GRID]))
        labels = _components(self._stray & ~logos)
        for label in np.unique(labels[seeds & (labels > 0)]):
            # The bells of the cells spread a change beyond its edges, and noise may lead on from it.
            within = labels == label
            peak = np.quantile(sizes[seeds & within], 0.8)
            core = within & residuals.lasting(sizes > _MIN_SHARE_OF_PEAK * peak)
            core = self._confirmed(core)
            if len(samples := np.flatnonzero(core.any(axis=(1, 2)))):
                span = self._span(*self._run_of(cells := np.asarray(core.any(axis=0)), samples[0], samples[-1]))
                if span.duration >= min(_MIN_SECONDS, self.overlay.ref.span.duration / 2):
                    yield PictureChange(span, self._in_ref(_bounds(cells), samples[len(samples) // 2]))

    def _confirmed(self, core: Mask) -> Mask:
        """The part of a difference of the tracks that is a change.

        Another colour space or palette shifts the shades of some colours, and a decoder's errors build up into
        blotches. Neither alters the keyframes' detail.
        """
        if not len(samples := np.flatnonzero(core.any(axis=(1, 2)))):
            return core
        size, score = (
            float(np.median((each * core).max(axis=(1, 2))[samples])) for each in (self._sizes, self._scores)
        )
        if size > _SURE_ERROR and score > _MIN_TRACK_SCORE:
            return core
        verdicts, seen = [], []
        for number, pair in enumerate(self.pairs):
            cells = np.logical_and(*(core[self._sample_at(time)] for time in pair.times))
            if cells.any():
                comparison, is_steady = self._comparison(number), bool(pair.steady[cells].all())
                errors = comparison.errors if is_steady else comparison.errors_beyond_motion
                unlike = (errors > _MIN_SUPPORTED_SCORE) & comparison.pixels_of(_widened(cells))
                if np.count_nonzero(unlike) < _MIN_PIXELS:
                    verdicts.append(False)
                elif is_steady:
                    verdicts.append(True)
                    seen.append(cv2.resize(unlike.astype(np.float32), (GRID, GRID), interpolation=cv2.INTER_AREA) > 0)
        if verdicts and np.mean(verdicts) >= 0.5:
            near = np.zeros((GRID, GRID), np.bool_)
            _bounds(np.asarray(np.any(seen, axis=0))).cut(near)[:] = True
            return core & _widened(near)
        levels = self._sizes[:, core.any(axis=0)].max(axis=1)
        is_sudden = samples[0] < 3 or levels[samples[0] : samples[0] + 3].max() - levels[samples[0] - 3] > size / 2
        return core & (not verdicts and is_sudden and score > _MIN_UNSUPPORTED_TRACK_SCORE)

    def _run_of(self, cells: Mask, first: int, last: int) -> tuple[int, int]:
        """Lengthens a change for as long as its cells differ more than they do at other times.

        How much new lettering changes a cell's shade depends on what passes behind it, so it may fade for a while.
        """
        levels = np.sqrt((self.residuals.errors[:, cells] ** 2).mean(axis=1))
        elsewhere = np.concatenate([levels[:first], levels[last + 1 :]])
        during = float(np.median(levels[first : last + 1]))
        usual = float(np.quantile(elsewhere, 0.3)) if len(elsewhere) else during
        return _run_around(
            self.residuals.lasting(levels > max((during * usual) ** 0.5, 2 * usual, during / 4)), first, last
        )

    def _in_keyframes(self, known: list[PictureChange]) -> Iterator[PictureChange]:
        due = 0.0
        for number, pair in enumerate(self.pairs):
            sample = self._sample_at(pair.times[0])
            # Few changes leave every cell's shade as it was, so where the tracks agree, some keyframes will do.
            is_wanted = self._stray[sample].any() or (pair.is_simultaneous and pair.times[0] >= due)
            if not is_wanted or pair.fixed.jpeg == pair.moving.jpeg or pair.steady.mean() < _MIN_STEADY_SHARE:
                continue
            comparison, due = self._comparison(number), pair.times[0] + _SPOT_CHECK_SECONDS
            changed = (comparison.errors > _MIN_KEYFRAME_SCORE) & comparison.steady
            if np.count_nonzero(changed) < _MIN_PIXELS:
                continue
            changed &= ~self._logo_mask(list(changed.shape[::-1]))
            if not pair.is_simultaneous:  # a cell's shade can stay while its detail moves
                changed &= comparison.pixels_of(_widened(self._stray[sample]))
            if np.count_nonzero(changed) >= _MIN_PIXELS:
                changed &= comparison.errors_beyond_motion > _MIN_KEYFRAME_SCORE
            count, labels = cv2.connectedComponents(cv2.dilate(changed.view(np.uint8), np.ones((5, 9), np.uint8)))
            for label in np.flatnonzero(np.bincount(labels[changed], minlength=count) >= _MIN_PIXELS):
                box = _bounds(changed & (labels == label))
                region = self._in_ref(box, sample)
                if any(c.region.touches(region) and any(map(c.span.widened(0.2).holds, pair.times)) for c in known):
                    continue
                # One frame of a rough copy may be badly coded. A change stays, unless there is nothing else to see.
                if (span := self._lifetime(box, sample)).duration >= min(
                    _MIN_SECONDS, self.overlay.ref.span.duration / 2
                ):
                    yield PictureChange(span, region)

    def _lifetime(self, box: Box, sample: int) -> Span:
        """For how long a place goes on differing as it does at one sample, or goes on showing the same."""
        rows = slice(int(box.top * GRID), int(np.ceil(box.bottom * GRID)))
        place = np.s_[:, rows, int(box.left * GRID) : int(np.ceil(box.right * GRID))]
        errors = self.residuals.errors[place]
        persists = (errors * errors[sample]).sum(axis=(1, 2)) > 0.5 * (errors[sample] ** 2).sum()
        drifts = [
            np.abs(levels[place] - levels[sample][place[1:]]).max(axis=(1, 2)) for levels in self.residuals.levels
        ]
        holds = self.residuals.lasting(persists | (np.maximum(*drifts) < _MAX_STILL_DRIFT))
        cells = np.zeros((GRID, GRID), np.bool_)
        cells[place[1:]] = True
        return self._span(*self._run_of(cells, *_run_around(holds, sample, sample)))

    def _prolonged(self, change: PictureChange) -> PictureChange:
        """Takes in the keyframes before and after a change, for as long as they still show it."""
        before = [number for number, pair in enumerate(self.pairs) if max(pair.times) < change.span.start]
        after = [number for number, pair in enumerate(self.pairs) if min(pair.times) >= change.span.end]
        spans = [change.span]
        for number in chain(*(takewhile(partial(self._shows, change), each) for each in (before[::-1], after))):
            pair = self.pairs[number]
            spans.append(self._lifetime(self._in_fixed(change.region, pair), self._sample_at(pair.times[0])))
        return change._replace(span=hull(spans))

    def _shows(self, change: PictureChange, number: int) -> bool:
        comparison = self._comparison(number)
        unlike = (comparison.errors > _MIN_SUPPORTED_SCORE) & comparison.steady
        return bool(np.count_nonzero(self._in_fixed(change.region, comparison.pair).cut(unlike)) >= _MIN_PIXELS)

    def _is_caption(self, change: PictureChange) -> bool:
        """A low, wide and centred change near the top or the bottom, where one side has the strokes of writing."""
        box = change.region
        if box.bottom - box.top > _MAX_CAPTION_HEIGHT or box.right - box.left < _MIN_CAPTION_WIDTH:
            return False
        if (
            abs(box.left + box.right - 1) > 2 * _MAX_CAPTION_SHIFT
            or _CAPTION_ZONE < (box.top + box.bottom) / 2 < 1 - _CAPTION_ZONE
        ):
            return False
        for number, pair in enumerate(self.pairs):
            place, comparison = self._in_fixed(box, pair), self._comparison(number)
            for time, picture in zip(pair.times, (comparison.fixed, comparison.moving), strict=True):
                if change.span.holds(time) and _has_strokes(place.cut(picture[..., 0])):
                    return True
        return False

    def _logo_mask(self, size: list[int]) -> Mask:
        masks = zip((logos.mask for logos in self.logos), (np.eye(3), self.overlay.warp.middle), strict=True)
        found = [warped(mask, matrix, size, cv2.BORDER_CONSTANT) > 64 for mask, matrix in masks if mask is not None]
        return np.asarray(np.any([np.zeros(size[::-1], np.bool_), *found], axis=0))

    def _sample_at(self, time: float) -> int:
        return int(np.abs(self.residuals.times - time).argmin())

    def _span(self, first: int, last: int) -> Span:
        times, whole = self.residuals.times, self.overlay.ref.span
        start = float(times[first]) if first else whole.start
        return Span(start, max(start, float(times[last + 1])) if last + 1 < len(times) else whole.end)

    def _in_fixed(self, box: Box, pair: KeyframePair) -> Box:
        return box if self.overlay.ref_is_fixed else mapped(np.linalg.inv(self.overlay.warp.at(pair.phase)), box)

    def _in_ref(self, box: Box, sample: int) -> Box:
        return box if self.overlay.ref_is_fixed else mapped(self.overlay.warp.at(self.residuals.phases[sample]), box)


def _components(cells: Mask) -> NDArray[np.int32]:
    """Numbers the parts that are connected in time or space, from 1. Importing scipy.ndimage would slow a search."""
    numbers = np.arange(cells.size).reshape(cells.shape)
    ends = []
    for axis in range(cells.ndim):
        along, numbered = np.moveaxis(cells, axis, 0), np.moveaxis(numbers, axis, 0)
        touch = along[:-1] & along[1:]
        ends.append((numbered[:-1][touch], numbered[1:][touch]))
    first, second = np.concatenate(ends, axis=1)
    _, labels = connected_components(coo_array((np.ones(len(first)), (first, second)), (cells.size,) * 2), False)
    return np.asarray((labels.reshape(cells.shape) + 1) * cells)


def _run_around(holds: Mask, first: int, last: int) -> tuple[int, int]:
    ends = np.flatnonzero(~holds)
    return int(ends[ends < first].max(initial=-1)) + 1, int(ends[ends > last].min(initial=len(holds))) - 1


def _widened(cells: Mask) -> Mask:
    return np.asarray(cv2.dilate(cells.view(np.uint8), np.ones((3, 3), np.uint8)) > 0)


def _bounds(mask: Mask) -> Box:
    (height, width), (x, y, across, down) = mask.shape, cv2.boundingRect(mask.view(np.uint8))
    return Box(x / width, y / height, (x + across) / width, (y + down) / height)


def _has_strokes(grey: Picture) -> bool:
    steps = np.abs(grey[:, 2:].astype(np.int16) - grey[:, :-2]) > _MIN_STROKE_CONTRAST
    return bool(steps.size) and bool(steps.mean(axis=1).max() >= _MIN_STROKE_SHARE)
