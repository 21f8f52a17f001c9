"""Finds the parts of the picture that were changed, with the start, the end and the place of each.

The motion tracks see every frame, but coarsely. The keyframes see detail, but only now and then, and not always at the
same moment on both sides. So a change is either a lasting difference of the tracks that no pair of keyframes refutes,
or a difference of two keyframes in a place where nothing moved between them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from clipmatch_services.common.pictures import Box, Picture
from clipmatch_services.common.tracks import GRID
from clipmatch_services.matching.differences.geometry import mapped
from clipmatch_services.matching.differences.keyframes import (
    MIN_PIXELS,
    MIN_SUPPORTED_SCORE,
    Comparison,
    KeyframePair,
    warped,
)
from clipmatch_services.matching.differences.logos import Logos
from clipmatch_services.matching.differences.masks import Mask, bounds, cells_in, components, widened
from clipmatch_services.matching.differences.overlay import Overlay
from clipmatch_services.matching.differences.residuals import MIN_TRACK_SCORE, Residuals
from clipmatch_services.matching.differences.timing import Timing, lengthened, lifetime
from clipmatch_services.matching.findings import PictureChange, joined
from clipmatch_services.matching.spans import Span

# A score is an error over the noise that is expected there.
_MIN_UNSUPPORTED_TRACK_SCORE = 10.0  # where no keyframes can tell
_MIN_KEYFRAME_SCORE = 5.0
_SURE_ERROR = 30.0  # grey levels; no change of colour space and no decoder's blotch moves a cell so far
_MIN_SHARE_OF_PEAK = 0.3
_MIN_SECONDS = 0.3
_MIN_STEADY_SHARE = 0.1  # of a pair of keyframes, for it to be worth decoding
_SPOT_CHECK_SECONDS = 1.5

_MAX_CAPTION_HEIGHT = 0.3
_MIN_CAPTION_WIDTH = 0.25
_MIN_CAPTION_ASPECT = 5.0  # of its lettering: a price or a single word is no caption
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
        self._comparison = cache(lambda number: Comparison(self.pairs[number], self.overlay))
        self._min_seconds = min(_MIN_SECONDS, self.overlay.ref.span.duration / 2)
        self._sizes, self._scores = np.abs(self.residuals.errors), self.residuals.scores
        self._stray = self.residuals.lasting(self._scores > MIN_TRACK_SCORE / 2)  # may be a part of a change

    def changes(self) -> list[PictureChange]:
        lasting = list(self._in_tracks())
        found = joined(filter(None, map(self._completed, joined([*lasting, *self._in_keyframes(lasting)]))))
        # One frame of a rough copy may be badly coded. A change stays, unless there is nothing else to see.
        return [change for change in found if change.span.duration >= self._min_seconds]

    def _in_tracks(self) -> Iterator[PictureChange]:
        residuals, sizes = self.residuals, self._sizes
        seeds = residuals.lasting(self._scores > MIN_TRACK_SCORE)
        if not seeds.any():
            return
        logos = widened(self._logo_mask([GRID, GRID]))
        labels = components(self._stray & ~logos)
        for label in np.unique(labels[seeds & (labels > 0)]):
            # The bells of the cells spread a change beyond its edges, and noise may lead on from it.
            within = labels == label
            peak = np.quantile(sizes[seeds & within], 0.8)
            core = within & residuals.lasting(sizes > _MIN_SHARE_OF_PEAK * peak)
            core = self._confirmed(core)
            if len(samples := np.flatnonzero(core.any(axis=(1, 2)))):
                cells = np.asarray(core.any(axis=0))
                span = self._span(*lengthened(residuals, cells, samples[0], samples[-1]))
                if span.duration >= self._min_seconds:
                    yield PictureChange(span, self._in_ref(bounds(cells), samples[len(samples) // 2]))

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
        if size > _SURE_ERROR and score > MIN_TRACK_SCORE:
            return core
        verdicts, seen = [], []
        for number, pair in enumerate(self.pairs):
            cells = np.logical_and(*(core[self.residuals.sample_at(time)] for time in pair.times))
            if cells.any():
                comparison, is_steady = self._comparison(number), bool(pair.steady[cells].all())
                errors = comparison.errors if is_steady else comparison.errors_beyond_motion
                unlike = (errors > MIN_SUPPORTED_SCORE) & comparison.pixels_of(widened(cells))
                if np.count_nonzero(unlike) < MIN_PIXELS:
                    verdicts.append(False)
                elif is_steady:
                    verdicts.append(True)
                    seen.append(cv2.resize(unlike.astype(np.float32), (GRID, GRID), interpolation=cv2.INTER_AREA) > 0)
        if verdicts and np.mean(verdicts) >= 0.5:
            near = np.zeros((GRID, GRID), np.bool_)
            bounds(np.asarray(np.any(seen, axis=0))).cut(near)[:] = True
            return core & widened(near)
        levels = self._sizes[:, core.any(axis=0)].max(axis=1)
        is_sudden = samples[0] < 3 or levels[samples[0] : samples[0] + 3].max() - levels[samples[0] - 3] > size / 2
        is_deblocked = self.overlay.query.window.is_deblocked and self.overlay.ref.window.is_deblocked
        return core & (not verdicts and is_deblocked and is_sudden and score > _MIN_UNSUPPORTED_TRACK_SCORE)

    def _in_keyframes(self, known: list[PictureChange]) -> Iterator[PictureChange]:
        due = 0.0
        for number, pair in enumerate(self.pairs):
            sample = self.residuals.sample_at(pair.times[0])
            # Few changes leave every cell's shade as it was, so where the tracks agree, some keyframes will do.
            is_wanted = self._stray[sample].any() or (pair.is_close and pair.times[0] >= due)
            is_telling = pair.is_close or pair.steady.mean() >= _MIN_STEADY_SHARE
            if not (is_wanted and is_telling) or pair.fixed.jpeg == pair.moving.jpeg:
                continue
            due = pair.times[0] + _SPOT_CHECK_SECONDS
            for box in map(bounds, self._changed_parts(number, sample)):
                region = self._in_ref(box, sample)
                if any(c.region.touches(region) and any(map(c.span.widened(0.2).holds, pair.times)) for c in known):
                    continue
                yield PictureChange(self._span(*lifetime(self.residuals, cells_in(box), sample)), region)

    def _changed_parts(self, number: int, sample: int) -> Iterator[Mask]:
        """Where two keyframes differ although nothing moved there, or differ just as the next two do."""
        pair, comparison = self.pairs[number], self._comparison(number)
        steady = comparison.steady
        if not pair.is_simultaneous:  # a cell's shade can stay while its detail moves
            steady = steady & comparison.pixels_of(widened(self._stray[sample]))
        changed = comparison.unlike(_MIN_KEYFRAME_SCORE, comparison.inside if pair.is_close else steady)
        if np.count_nonzero(changed) < MIN_PIXELS:
            return
        changed &= ~self._logo_mask(list(changed.shape[::-1]))
        others = [
            other
            for other in (number - 1, number + 1)
            if 0 <= other < len(self.pairs) and self.pairs[other].is_close and not pair.shares_one(self.pairs[other])
        ]
        count, labels = cv2.connectedComponents(cv2.dilate(changed.view(np.uint8), np.ones((5, 9), np.uint8)))
        for label in np.flatnonzero(np.bincount(labels[changed], minlength=count) >= MIN_PIXELS):
            part = changed & (labels == label)
            if np.count_nonzero(part & steady) >= MIN_PIXELS:
                yield part & steady
            elif any(self._recurs(comparison, part, self._comparison(other)) for other in others):
                yield part

    @staticmethod
    def _recurs(first: Comparison, part: Mask, again: Comparison) -> bool:
        if again.inside.shape != part.shape or not again.repeats(first, part):
            return False
        return bool(np.count_nonzero(again.unlike(MIN_SUPPORTED_SCORE, part)) >= MIN_PIXELS)

    def _completed(self, change: PictureChange) -> PictureChange | None:
        """With its exact times and its kind, unless it is no change after all."""
        first, stop = np.searchsorted(self.residuals.times, np.array(change.span) - 1e-4).tolist()
        first = min(first, len(self.residuals.times) - 1)
        stop = max(stop, first + 1)
        cells = cells_in(self._in_fixed(change.region, (first + stop) // 2))
        timing = Timing(self.residuals, self.pairs, self._comparison, cells, (first, stop))
        # A resampled track can err by much at a hard edge, so there the keyframes have the last word.
        if timing.is_unfounded or (timing.is_refuted and not self.overlay.warp.is_identity):
            return None
        first, stop = timing.edges()
        return PictureChange(self._span(first, stop - 1), change.region, self._is_caption(change.region, timing))

    def _is_caption(self, box: Box, timing: Timing) -> bool:
        """A centred change near the top or the bottom that has the shape of a line, and the strokes of writing."""
        is_centred = abs(box.left + box.right - 1) <= 2 * _MAX_CAPTION_SHIFT
        is_near_edge = abs(box.top + box.bottom - 1) >= 1 - 2 * _CAPTION_ZONE
        is_low_and_wide = box.bottom - box.top <= _MAX_CAPTION_HEIGHT and box.right - box.left >= _MIN_CAPTION_WIDTH
        if not (is_centred and is_near_edge and is_low_and_wide and timing.example):
            return False
        number, pixels = timing.example
        comparison = self._comparison(number)
        down, across = np.ptp(np.quantile(np.nonzero(pixels), [0.2, 0.8], axis=1), axis=0).tolist()
        pictures = (bounds(pixels).cut(picture[..., 0]) for picture in (comparison.fixed, comparison.moving))
        return across >= _MIN_CAPTION_ASPECT * down and any(map(_has_strokes, pictures))

    def _logo_mask(self, size: list[int]) -> Mask:
        masks = zip((logos.mask for logos in self.logos), (np.eye(3), self.overlay.warp.middle), strict=True)
        found = [warped(mask, matrix, size, cv2.BORDER_CONSTANT) > 64 for mask, matrix in masks if mask is not None]
        return np.asarray(np.any([np.zeros(size[::-1], np.bool_), *found], axis=0))

    def _span(self, first: int, last: int) -> Span:
        times, whole = self.residuals.times, self.overlay.ref.span
        start = float(times[first]) if first else whole.start
        return Span(start, max(start, float(times[last + 1])) if last + 1 < len(times) else whole.end)

    def _in_fixed(self, box: Box, sample: int) -> Box:
        matrix = self.overlay.warp.at(self.residuals.phases[sample])
        return box if self.overlay.ref_is_fixed else mapped(np.linalg.inv(matrix), box)

    def _in_ref(self, box: Box, sample: int) -> Box:
        return box if self.overlay.ref_is_fixed else mapped(self.overlay.warp.at(self.residuals.phases[sample]), box)


def _has_strokes(grey: Picture) -> bool:
    steps = np.abs(grey[:, 2:].astype(np.int16) - grey[:, :-2]) > _MIN_STROKE_CONTRAST
    return bool(steps.size) and bool(steps.mean(axis=1).max() >= _MIN_STROKE_SHARE)
