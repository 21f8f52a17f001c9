"""Finds when a change of the picture starts and ends.

Other lettering may leave the shade of its cells almost as it was, so the difference of the tracks gives only a first
estimate. Keyframes that show the change, and keyframes that do not, then bracket each end. Within the bracket, the end
is where something appears or vanishes in that place alone.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clipmatch_services.matching.differences.geometry import Floats
from clipmatch_services.matching.differences.keyframes import MIN_PIXELS, MIN_SUPPORTED_SCORE, Comparison, KeyframePair
from clipmatch_services.matching.differences.masks import Mask, widened
from clipmatch_services.matching.differences.residuals import MIN_TRACK_NOISE, MIN_TRACK_SCORE, Residuals

_MAX_STILL_DRIFT = 2.0  # grey levels
_MIN_STEP_RATIO = 2.5  # of a step in the track, to the steps just before it, just after it and around it


def lifetime(residuals: Residuals, cells: Mask, sample: int) -> tuple[int, int]:
    """The first and last sample at which some cells differ as they do at one sample, or go on showing the same."""
    errors = residuals.errors[:, cells]
    persists = errors @ errors[sample] > 0.5 * (errors[sample] ** 2).sum()
    drifts = [np.abs(levels[:, cells] - levels[sample, cells]).max(axis=1) for levels in residuals.levels]
    holds = residuals.lasting(persists | (np.maximum(*drifts) < _MAX_STILL_DRIFT))
    return lengthened(residuals, cells, *_run_around(holds, sample, sample))


def lengthened(residuals: Residuals, cells: Mask, first: int, last: int) -> tuple[int, int]:
    """Lengthens a change for as long as its cells differ more than they do at other times."""
    levels = _size(residuals.errors[:, cells])
    elsewhere = np.concatenate([levels[:first], levels[last + 1 :]])
    during = float(np.median(levels[first : last + 1]))
    usual = float(np.quantile(elsewhere, 0.3)) if len(elsewhere) else during
    return _run_around(residuals.lasting(levels > max((during * usual) ** 0.5, 2 * usual, during / 4)), first, last)


@dataclass
class Timing:
    """Of one change. An edge is the number of the first sample after it."""

    residuals: Residuals
    pairs: list[KeyframePair]
    comparison: Callable[[int], Comparison]
    cells: Mask
    estimate: tuple[int, int]  # the start and the end

    def edges(self) -> tuple[int, int]:
        return self._edge(self.estimate[0], -1), self._edge(self.estimate[1], 1)

    @property
    def is_unfounded(self) -> bool:
        """Whether neither the tracks nor any keyframes from its time show the change plainly."""
        return not self.example and self._is_faint

    @property
    def is_refuted(self) -> bool:
        """Whether keyframes could show the change, and do not."""
        return not self.example and any(map(self._is_steady, self._within))

    @cached_property
    def example(self) -> tuple[int, Mask] | None:
        """A pair of keyframes from the middle of the change that shows it, and the pixels in which it does."""
        for number in self._within[:2]:
            if np.count_nonzero(unlike := self._unlike(number)) >= MIN_PIXELS:
                return number, unlike
        return None

    def _edge(self, estimate: int, direction: int) -> int:
        inner, outer = self._bracket(estimate, direction)
        allowed = np.arange(min(inner, outer), max(inner, outer) + 1)
        suddenness, locality = self._step_ratios
        just_inside = slice(estimate, estimate + 3) if direction < 0 else slice(max(estimate - 3, 0), estimate)
        is_trusted = estimate in allowed and not self._is_faint_in(just_inside)
        near = slice(max(estimate - 1, 0), estimate + 2)
        is_at_cut = suddenness[near].max() > _MIN_STEP_RATIO >= locality[near].max()
        if is_trusted and not is_at_cut:
            return estimate
        further = allowed[direction * (allowed - estimate) >= 0]
        # Beyond a cut the tracks may lose sight of a change, but only a very plain step overrules them.
        steps, min_ratio = (further, _MIN_STEP_RATIO**2) if is_trusted else (allowed, _MIN_STEP_RATIO)
        if locality[steps].max() > min_ratio:
            return int(steps[locality[steps].argmax()])
        # Nothing comes or goes without a trace, unless at a cut.
        cuts = further[(suddenness[further] > _MIN_STEP_RATIO) | (further % len(self.residuals.times) == 0)]
        if len(cuts) and not is_trusted:
            return int(cuts[np.abs(cuts - estimate).argmin()])
        return estimate if estimate in allowed else (inner + outer) // 2

    def _bracket(self, estimate: int, direction: int) -> tuple[int, int]:
        """The innermost and the outermost edge that the keyframes allow."""
        if not self.example:
            return estimate, estimate
        order = range(self.example[0], len(self.pairs) if direction > 0 else -1, direction)
        beyond = [max(self._samples[number]) + 1 if direction > 0 else min(self._samples[number]) for number in order]
        last = max(at for at, edge in enumerate(beyond) if direction * (edge - estimate) <= 0)
        refusals = (False, None) if self._is_faint else (False,)  # the tracks speak where the keyframes cannot
        while last and self._shows(order[last]) in refusals:
            last -= 1
        for at in range(last + 1, len(order)):
            if (shows := self._shows(order[at])) is False:
                return beyond[last], beyond[at] - direction
            last = at if shows else last
        return beyond[last], len(self.residuals.times) if direction > 0 else 0

    def _shows(self, number: int) -> bool | None:
        """Whether a pair of keyframes shows the change, or None if it cannot tell."""
        assert self.example
        comparison, (example, pixels) = self.comparison(number), self.example
        repeats = self.pairs[number].is_close and comparison.repeats(self.comparison(example), pixels)
        if not repeats and np.count_nonzero(self._unlike(number)) < MIN_PIXELS:
            return False
        return repeats or self._is_steady(number) or None

    def _unlike(self, number: int) -> Mask:
        comparison = self.comparison(number)
        return comparison.unlike(MIN_SUPPORTED_SCORE, comparison.pixels_of(self.cells))

    def _is_steady(self, number: int) -> bool:
        return bool(self.pairs[number].steady[self.cells].all())

    @cached_property
    def _within(self) -> list[int]:
        """The pairs of keyframes that lie in the estimate, the most telling first."""
        first, stop = self.estimate
        within = [number for number, (early, late) in enumerate(self._samples) if first <= early and late < stop]
        within.sort(key=lambda number: abs(sum(self._samples[number]) - first - stop))
        return sorted(within, key=lambda number: (not self._is_steady(number), not self.pairs[number].is_close))

    @cached_property
    def _samples(self) -> list[list[int]]:
        return [sorted(map(self.residuals.sample_at, pair.times)) for pair in self.pairs]

    @cached_property
    def _is_faint(self) -> bool:
        return self._is_faint_in(slice(*self.estimate))

    def _is_faint_in(self, samples: slice) -> bool:
        scores = self.residuals.scores[samples, self.cells]
        return bool(np.median(scores.max(axis=1)) < MIN_TRACK_SCORE)

    @cached_property
    def _step_ratios(self) -> tuple[Floats, Floats]:
        """At each edge, how the cells' step compares with those before and after, and with those around as well."""
        around = widened(widened(self.cells)) & ~widened(self.cells) & self.residuals.inside
        sudden, local = [], []
        for levels in self.residuals.levels:
            steps = np.diff(levels, axis=0, prepend=levels[:1], append=levels[-1:])
            own = _size(steps[:, self.cells])
            padded = np.pad(own, 2)
            beside = np.maximum(padded[:-4], padded[4:]) + MIN_TRACK_NOISE
            sudden.append(own / beside)
            local.append(own / np.maximum(beside, _size(steps[:, around])))
        return np.maximum(*sudden), np.maximum(*local)


def _size(values: Floats) -> Floats:
    """The root mean square of each row."""
    return np.asarray(np.sqrt((values**2).sum(axis=1) / max(values.shape[1], 1)))


def _run_around(holds: Mask, first: int, last: int) -> tuple[int, int]:
    ends = np.flatnonzero(~holds)
    return int(ends[ends < first].max(initial=-1)) + 1, int(ends[ends > last].min(initial=len(holds))) - 1
