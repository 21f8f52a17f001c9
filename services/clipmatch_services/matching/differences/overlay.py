"""Lays the two motion tracks of a segment over each other: frame on frame, cell on cell and grey on grey."""

from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clipmatch_services.common.tracks import GRID, STEPS_PER_GREY
from clipmatch_services.matching.differences.geometry import (
    IDENTITY,
    Doubles,
    Floats,
    Resampler,
    Warp,
    magnification,
    steady,
    upright,
)
from clipmatch_services.matching.differences.registration import Tone, misfit, register
from clipmatch_services.matching.findings import Correspondence
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.spans import Span

Indices = NDArray[np.intp]

SAMPLES_PER_SECOND = 25
_REGISTERED_FRAMES = 16
_SAME_WARP_CELLS = 0.06
_PLAIN_ERROR = 0.35  # grey levels; tracks that agree so well need no fit
_MIN_TURN_CELLS = 0.1
_MIN_GAIN = 1.3  # by which a turn, a tilt or a zoom must lessen the error
_NEARBY_FRAMES = np.array([0, -1, 1, -2, 2])  # changes of frame rate and of speed drop and repeat frames
_MAX_CELL_ERROR = 8.0  # grey levels; a changed cell must not choose the frame


class Side(NamedTuple):
    """The frames that one side shows in a segment."""

    window: FingerprintWindow
    span: Span
    times: Doubles
    frames: Floats  # in grey levels

    @classmethod
    def of(cls, window: FingerprintWindow, span: Span) -> "Side":
        part = window.part(span)
        return cls(window, span, part.frame_times, part.frames.astype(np.float32) / STEPS_PER_GREY)

    def frame_at(self, time: float) -> int:
        return max(int(np.searchsorted(self.times, time + 1e-4)) - 1, 0)


class Overlay:
    """The side that shows the picture smaller is `fixed`. The other, `moving`, is resampled to its cells."""

    def __init__(
        self, place: Correspondence, query: FingerprintWindow, ref: FingerprintWindow, matrix: Doubles
    ) -> None:
        """`matrix` leads from the query's frame to the reference's."""
        self.place, self.ref_is_fixed = place, magnification(matrix) <= 1
        self.query, self.ref = Side.of(query, place.query), Side.of(ref, place.ref)
        self.fixed, self.moving = (self.ref, self.query) if self.ref_is_fixed else (self.query, self.ref)
        self.warp, self.tone = steady(np.linalg.inv(matrix) if self.ref_is_fixed else matrix), Tone()

    def register(self) -> None:
        """Better pairs of frames give a better warp, and that gives better pairs."""
        for _ in range(2):
            fixed, moving = self.pairs(_REGISTERED_FRAMES)
            if (
                self.warp.is_identity
                and np.abs(self.fixed.frames[fixed] - self.moving.frames[moving]).mean() < _PLAIN_ERROR
            ):
                return
            phases, before = self.phases(self.moving)[moving], self.warp
            warp, self.tone = register(self.fixed.frames[fixed], self.moving.frames[moving], phases, before, self.tone)
            self.adopt(warp)
            if self.warp is before:
                break
        # Between unlike pictures, such as two renders of a scene, a turn or a zoom always fits a little better.
        if not self.warp.is_identity and self.warp.distance(plain := upright(self.warp.middle)) >= _MIN_TURN_CELLS:
            frames = self.fixed.frames[fixed], self.moving.frames[moving], phases
            if misfit(*frames, plain, self.tone) < _MIN_GAIN * misfit(*frames, self.warp, self.tone):
                self.adopt(plain)

    def adopt(self, warp: Warp) -> None:
        if warp.distance(self.warp) >= _SAME_WARP_CELLS / (1 if self.warp.is_identity else 3):
            self.warp = IDENTITY if warp.distance(IDENTITY) < _SAME_WARP_CELLS else warp
            vars(self).pop("_untoned", None)
        vars(self).pop("resampled", None)

    def carried_on(self, span: Span) -> "Overlay":
        """A stretch of the query before or after this one, overlaid in the same way."""
        beyond = copy(self)
        beyond.place = Correspondence(span, Span(*map(self.place.ref_time, span)))
        beyond.query, beyond.ref = Side.of(self.query.window, span), Side.of(self.ref.window, beyond.place.ref)
        beyond.fixed, beyond.moving = (beyond.ref, beyond.query) if self.ref_is_fixed else (beyond.query, beyond.ref)
        beyond.warp = steady(self.warp.at(0.5 if span.middle > self.place.query.middle else -0.5))
        for name in ("_untoned", "resampled"):
            vars(beyond).pop(name, None)
        return beyond

    @cached_property
    def resampled(self) -> Floats:
        """The moving side's frames, on the fixed side's cells and in its grey levels."""
        return self.tone(self._untoned[0])

    @property
    def inside(self) -> NDArray[np.bool_]:
        """The cells that show the shared picture."""
        return self._untoned[1]

    @cached_property
    def _untoned(self) -> tuple[Floats, NDArray[np.bool_]]:
        frames, inside = self.moving.frames, self.warp.inside().reshape(GRID, GRID)
        if self.warp.is_identity:
            return frames, inside
        x, y, _ = self.warp.cells(self.phases(self.moving))
        return Resampler(frames, self.warp).read(x, y)[0].reshape(-1, GRID, GRID), inside

    def phases(self, side: Side) -> Doubles:
        """Of each frame's start, on the reference's clock."""
        times = self.place.ref_time(side.times.astype(np.float64)) if side is self.query else side.times
        return ((times - self.place.ref.middle) / self.place.ref.duration).clip(-0.5, 0.5)

    def query_to_ref(self, phase: float) -> Doubles:
        return np.asarray(np.linalg.inv(self.warp.at(phase))) if self.ref_is_fixed else self.warp.at(phase)

    def pairs(self, count: int) -> tuple[Indices, Indices]:
        """At most `count` evenly spread frames of the side that has fewer, each with its partner: fixed, moving."""
        side = min(self.fixed, self.moving, key=lambda side: len(side.times))
        frames = np.arange(0, len(side.times), max(1, round(len(side.times) / max(count, 1))))
        frames = frames[np.argsort(self.phases(side)[frames], kind="stable")]
        partners = self.partners(side, frames)
        return (frames, partners) if side is self.fixed else (partners, frames)

    def partners(self, side: Side, frames: Indices) -> Indices:
        """For some frames of one side, the most alike of the other side's frames at about that moment."""
        other = self.moving if side is self.fixed else self.fixed
        order = np.argsort(phases := self.phases(other), kind="stable")
        due = np.rint(np.interp(self.phases(side)[frames], phases[order], order)).astype(np.intp)
        nearby = (due[:, None] + _NEARBY_FRAMES).clip(0, len(phases) - 1)
        fixed, moving = (frames[:, None], nearby) if side is self.fixed else (nearby, frames[:, None])
        errors = np.minimum(np.abs(self.fixed.frames[fixed] - self.resampled[moving]), _MAX_CELL_ERROR)
        costs = (errors * self.inside).sum(axis=(2, 3)) * (1 + 0.02 * np.abs(_NEARBY_FRAMES))
        return np.asarray(nearby[np.arange(len(frames)), costs.argmin(axis=1)])
