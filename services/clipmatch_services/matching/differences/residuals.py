"""What is left of two overlaid motion tracks once one is taken from the other, beside what encoding explains."""

from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from clipmatch_services.matching.differences.geometry import Doubles, Floats
from clipmatch_services.matching.differences.overlay import SAMPLES_PER_SECOND, Indices, Overlay
from clipmatch_services.matching.differences.registration import usual_size

# The noise of a cell is the sum of a constant, a share of its contrast with its neighbours, and a share of its change
# from frame to frame. The three are fitted to each segment within these bounds, so that no change can pass for noise.
_MIN_NOISE = np.array([0.25, 0.004, 0.02])
_MAX_NOISE = np.array([4.0, 0.08, 0.5])
_FIT_STEPS = 3
_FIT_CELLS = 6000
_LASTING_SECONDS = 0.36  # a change must show for most of this time
MIN_TRACK_NOISE = 0.4  # grey levels
MIN_TRACK_SCORE = 7.0  # an error over the noise, for a cell to begin a change; half of it carries one on
_MIN_CONTRAST = 6.0  # grey levels; flat cells may be equal by chance


class Residuals:
    """Arrays of (sample, row, column), on the fixed side's cells and in the reference's order."""

    def __init__(self, overlay: Overlay, weights: Doubles | None = None) -> None:
        """The `weights` of the noise are fitted, unless they are given."""
        fixed, moving = overlay.pairs(round(overlay.ref.span.duration * SAMPLES_PER_SECOND))
        self.times = np.maximum(overlay.ref.times[fixed if overlay.ref_is_fixed else moving], overlay.ref.span.start)
        self._reach = min(round(_LASTING_SECONDS / 2 * len(fixed) / overlay.ref.span.duration), len(fixed))
        self.phases = overlay.phases(overlay.moving)[moving]
        self.inside = overlay.inside
        self.levels = overlay.fixed.frames[fixed], overlay.resampled[moving]
        self.errors = (self.levels[0] - self.levels[1]) * self.inside
        # Whatever only one side shows must not raise the noise that is expected there.
        contrast = np.minimum(*map(_contrast, self.levels))
        motion = np.maximum(frame_motion(overlay.fixed.frames, fixed), frame_motion(overlay.resampled, moving))
        causes = np.stack([np.ones_like(contrast), contrast, motion])
        if weights is None:
            weights = _noise_weights(self.errors[:, self.inside].ravel(), causes[:, :, self.inside].reshape(3, -1))
        self.weights, self._has_contrast = weights, (contrast > _MIN_CONTRAST) & self.inside
        self.is_noisy = bool(weights[0] >= _MAX_NOISE[0])
        self.noise = np.tensordot(weights.astype(np.float32), causes, 1)

    @cached_property
    def scores(self) -> Floats:
        return np.asarray(np.abs(self.errors) / np.maximum(self.noise, MIN_TRACK_NOISE))

    def sample_at(self, time: float) -> int:
        return int(np.abs(self.times - time).argmin())

    def lasting(self, exceeds: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Where something holds for most of a few samples in a row."""
        rows = exceeds.view(np.uint8).reshape(len(exceeds), -1)
        counts = cv2.boxFilter(rows, -1, (1, 2 * self._reach + 1), normalize=False)
        return np.asarray(counts > self._reach).reshape(exceeds.shape)

    def equal_shares(self) -> Doubles:
        """For each sample, the share of the cells that are equal within the noise."""
        return np.asarray((self._is_equal() & self.inside).sum(axis=(1, 2)) / max(self.inside.sum(), 1))

    def equal_contrast_share(self) -> float:
        """Of the cells with contrast on either side, the share that has it on both and is equal."""
        either = (np.maximum(*map(_contrast, self.levels)) > _MIN_CONTRAST) & self.inside
        return float((self._is_equal() & self._has_contrast).sum() / max(either.sum(), 1))

    def equal_motion(self, samples: slice) -> float:
        """The correlation of how the two sides change, in the cells that have contrast and stay equal.

        It is about 0 where those cells are only borders, a logo, or the empty parts of a fixed camera's view.
        """
        cells = ~self.lasting(~self._is_equal())[samples].any(axis=0) & (self._has_contrast[samples].mean(axis=0) > 0.5)
        own, theirs = (levels[samples, cells] - levels[samples, cells].mean(axis=0) for levels in self.levels)
        return float((own * theirs).sum() / np.sqrt((own**2).sum() * (theirs**2).sum() + 1))

    def _is_equal(self) -> NDArray[np.bool_]:
        return np.asarray(np.abs(self.errors) < 3 * self.noise + 1)


def _contrast(frames: Floats) -> Floats:
    padded = np.pad(frames, ((0, 0), (1, 1), (1, 1)), "edge").reshape(-1, frames.shape[2] + 2)
    spread = cv2.morphologyEx(padded, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return np.asarray(spread.reshape(len(frames), frames.shape[1] + 2, -1)[:, 1:-1, 1:-1] / 2, np.float32)


def frame_motion(frames: Floats, chosen: Indices) -> Floats:
    """How much each cell of some frames differs from the frames beside it."""
    before, after = frames[np.maximum(chosen - 1, 0)], frames[np.minimum(chosen + 1, len(frames) - 1)]
    return np.asarray((np.abs(frames[chosen] - before) + np.abs(frames[chosen] - after)) / 2)


def _noise_weights(errors: Floats, causes: Floats) -> NDArray[np.float64]:
    if not len(errors):
        return _MAX_NOISE
    stride = 1 + 2 * (len(errors) // (2 * _FIT_CELLS))  # odd, so that it visits every column
    errors, causes = errors[::stride], causes[:, ::stride]
    telling = causes[1] > 1
    weights = (_MIN_NOISE * usual_size(errors / (_MIN_NOISE @ causes), telling)).clip(_MIN_NOISE, _MAX_NOISE)
    for _ in range(_FIT_STEPS):
        noise = weights @ causes
        weighted = causes * ((np.abs(errors) < 4 * noise) & telling) / noise**2
        # The mean size of a normal error is 0.8 of its standard deviation.
        fitted = np.linalg.solve(weighted @ causes.T + 1e-3 * np.eye(3), weighted @ np.abs(errors) / 0.8)
        weights = fitted.clip(_MIN_NOISE, _MAX_NOISE)
    return np.asarray(weights)
