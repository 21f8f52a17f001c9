"""What the proof compares: how each frame changes, and what it looks like."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from clipmatch_services.matching.transform import MIN_CELLS, Floats, SpatialTransform, detail_filter, resample

_REACH_SECONDS = 0.08  # change is measured from this long before a frame to this long after it
_MOTION_FLOOR = 0.15  # grey levels: about what a codec does to a picture that stands still
_DETAIL_FLOOR = 0.3
_PLAIN_SPREAD = 4.0


@dataclass(frozen=True)
class Signals:
    cells: Floats  # (ticks, rows, columns), in grey levels
    step: float
    pace: float = 1.0  # for slowed footage, whose change has to be measured over as much longer

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def reach(self) -> int:
        return max(1, round(_REACH_SECONDS / self.pace / self.step))

    @cached_property
    def change(self) -> Floats:
        """Without what a fade does: any fade darkens like any other, and hides the motion under it."""
        rows = self.cells.reshape(len(self), -1)
        rows = rows - rows.mean(axis=1, keepdims=True)
        padded = rows.take(np.arange(-self.reach, len(rows) + self.reach), axis=0, mode="clip")
        before, after = padded[: -2 * self.reach], padded[2 * self.reach :]
        change, picture = after - before, after + before
        gain = np.einsum("tc,tc->t", change, picture) / (np.einsum("tc,tc->t", picture, picture) + rows.shape[1])
        picture *= gain[:, None]
        change -= picture
        return soften(change).reshape(self.cells.shape)

    @cached_property
    def motion(self) -> Floats:
        """A row a tick: of nearly unit length where anything moves, and short where nothing does."""
        return _normalised(self.change, _MOTION_FLOOR)

    @cached_property
    def activity(self) -> Floats:
        """From 0 for a frozen picture to 1 for a clearly moving one."""
        return np.asarray(np.einsum("tc,tc->t", self.motion, self.motion))

    @cached_property
    def look(self) -> Floats:
        """A row a tick: the picture's pattern of light and dark, whatever its brightness and contrast."""
        _, rows, columns = self.cells.shape
        return _normalised(soften(resample(self.cells, detail_filter(rows), detail_filter(columns))), _DETAIL_FLOOR)

    @cached_property
    def jumps(self) -> NDArray[np.intp]:
        """Ticks that differ from the one before far more than their neighbours do: cuts, however slight."""
        steps = np.abs(np.diff(self.cells, axis=0, prepend=self.cells[:1])).mean(axis=(1, 2))
        beside = cv2.dilate(steps, np.array([1, 1, 1, 0, 1, 1, 1], np.uint8), borderValue=0).ravel()
        return np.flatnonzero(steps > 2 * beside + 0.3)

    def is_plain(self, tick: int) -> bool:
        """Whether half of the frame is one shade, as when it is black under a logo."""
        shades = np.sort(self.cells[tick], axis=None)
        half = len(shades) // 2
        return bool((shades[half : 2 * half] - shades[:half]).min() < _PLAIN_SPREAD)


def on_one_grid(transform: SpatialTransform, query: Floats, ref: Floats, clear: Floats) -> tuple[Floats, Floats]:
    """The cells that two tracks share, without what lies over or around the footage on either side."""
    own, theirs = (uncovered(*_trimmed(side, clear)) for side in transform.shared(query, ref))
    return own, theirs


def _trimmed(frames: Floats, clear: Floats) -> tuple[Floats, Floats]:
    """The frames and their clear cells, without the borders of either side."""
    rows, columns = (np.flatnonzero(clear.max(axis=axis) > 0.5) for axis in (1, 0))
    if min(len(rows), len(columns)) < MIN_CELLS:
        return frames, clear
    down, across = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
    return np.ascontiguousarray(frames[:, down, across]), clear[down, across]


def uncovered(frames: Floats, clear: Floats) -> Floats:
    """The frames with what is not clear painted in their own mean shade."""
    if clear.min() > 0.99 or clear.mean() < 0.25:
        return frames
    means = (frames.reshape(len(frames), -1) @ (clear / clear.sum()).ravel())[:, None, None]
    return np.asarray((frames - means) * clear + means)


def soften(values: Floats) -> Floats:
    """Linear up to a grey level and a square root beyond, so that a few bright cells do not outvote the rest."""
    scale = np.abs(values)
    scale += 1
    return np.divide(values, np.sqrt(scale, out=scale), out=scale)


def _normalised(frames: Floats, floor: float) -> Floats:
    rows = frames.reshape(len(frames), -1)
    return np.asarray(rows / np.sqrt(np.einsum("tc,tc->t", rows, rows) + rows.shape[1] * floor**2)[:, None])
