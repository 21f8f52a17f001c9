"""What alignment compares: how each frame changes, and what it looks like."""

from dataclasses import dataclass
from functools import cache, cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from clipmatch_services.matching.config import ALIGN, FINGERPRINT
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.transform import Floats, SpatialTransform

Ticks = NDArray[np.intp]


@dataclass(frozen=True)
class Signals:
    cells: Floats  # (ticks, rows, columns), in grey levels
    step: float  # seconds a tick
    pace: float = 1.0  # below 1 for slowed footage, whose change has to be measured over as much longer
    robust: bool = False  # every cell that changes counts alike, so that an overlay which moves cannot outvote the rest
    held_ticks: Ticks | None = None  # at a low frame rate, the tick whose moment each tick shows

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def reach(self) -> int:
        """The ticks on each side of a frame over which its change is measured."""
        return max(1, round(ALIGN.change_seconds / self.pace / self.step))

    @cached_property
    def change(self) -> Floats:
        """Without what a fade does: any fade darkens like any other, and hides the motion under it."""
        rows = self.cells.reshape(len(self), -1)
        rows = rows - rows.mean(axis=1, keepdims=True)
        padded = rows.take(np.arange(-self.reach, len(rows) + self.reach), axis=0, mode="clip")
        before, after = padded[: -2 * self.reach], padded[2 * self.reach :]
        change, picture = after - before, after + before
        gain = np.vecdot(change, picture) / (np.vecdot(picture, picture) + rows.shape[1])
        picture *= gain[:, None]
        change -= picture
        return np.asarray(change)

    @cached_property
    def motion(self) -> Floats:
        """A row a tick: of nearly unit length where anything moves, and short where nothing does."""
        change = self.change
        if self.robust:
            change = change - np.median(change, axis=1, keepdims=True)
            return normalised(change / (np.abs(change) + 1), FINGERPRINT.noise_floor)
        return normalised(soften(change), FINGERPRINT.noise_floor)

    @cached_property
    def activity(self) -> Floats:
        """From 0 for a frozen picture to 1 for a clearly moving one."""
        return np.asarray(np.vecdot(self.motion, self.motion))

    @cached_property
    def appearance(self) -> Floats:
        """A row a tick: the picture's pattern of light and dark, whatever its brightness and contrast."""
        return normalised(soften(detail(self.cells)), 2 * FINGERPRINT.noise_floor)

    @cached_property
    def steps(self) -> Floats:
        """The grey levels by which each tick differs from the one before, in the mean cell."""
        rows = self.cells.reshape(len(self), -1)
        steps = np.zeros(len(self), np.float32)
        steps[1:] = np.abs(rows[1:] - rows[:-1]).mean(axis=1)
        return steps

    @cached_property
    def jumps(self) -> Ticks:
        """Ticks that differ from the one before far more than their neighbours do: cuts, however slight."""
        near = [1] * round(2 * FINGERPRINT.edge_tolerance / self.step)  # far enough to span a frame that is held
        beside = cv2.dilate(self.steps, np.array([*near, 0, *near], np.uint8), borderValue=0).ravel()
        return np.flatnonzero(self.steps > 2 * (beside + FINGERPRINT.noise_floor))

    def is_plain(self, tick: int) -> bool:
        """Whether half of the frame is one shade, as when it is black under a logo."""
        shades = np.sort(self.cells[tick], axis=None)
        half = len(shades) // 2
        return bool((shades[half : 2 * half] - shades[:half]).min() < ALIGN.plain_spread)


def registered(
    transform: SpatialTransform, query: FingerprintWindow, ref: FingerprintWindow
) -> tuple[Signals, Signals]:
    """Both tracks on their shared grid, without what lies over or around the footage on either side."""
    clear = transform.clear(query.clear, ref.clear)
    sides = transform.shared(query.track, ref.track, (query.tick_times, ref.tick_times))
    query_cells, ref_cells = (uncovered(*_trimmed(side, clear)) for side in sides)
    return (
        Signals(query_cells, query.step, held_ticks=query.held_ticks),
        Signals(ref_cells, ref.step, held_ticks=ref.held_ticks),
    )


def _trimmed(frames: Floats, clear: Floats) -> tuple[Floats, Floats]:
    """The frames and their clear cells, without the borders of either side."""
    rows, columns = (np.flatnonzero(clear.max(axis=axis) > 0.5) for axis in (1, 0))
    if min(len(rows), len(columns)) < ALIGN.min_cells:
        return frames, clear
    down, across = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
    return np.ascontiguousarray(frames[:, down, across]), clear[down, across]


def uncovered(frames: Floats, clear: Floats) -> Floats:
    """The frames with what is not clear painted in their own mean shade."""
    if clear.min() > 1 - 1e-3 or clear.mean() < ALIGN.min_clear:
        return frames
    means = (frames.reshape(len(frames), -1) @ (clear / clear.sum()).ravel())[:, None, None]
    return np.asarray((frames - means) * clear + means)


@cache
def detail_filter(cells: int) -> Floats:
    """Takes the broad shading out of a line of cells."""
    blur = np.exp(-0.5 * (np.subtract.outer(np.arange(cells), np.arange(cells)) / ALIGN.detail_cells) ** 2)
    return np.asarray(np.eye(cells) - blur / blur.sum(axis=1, keepdims=True), np.float32)


def detail(cells: Floats) -> Floats:
    """A row for each frame of (..., rows, columns), without its broad shading."""
    rows, columns = cells.shape[-2:]
    across = (cells.reshape(-1, columns) @ detail_filter(columns).T).reshape(cells.shape)
    return np.asarray(detail_filter(rows) @ across).reshape(*cells.shape[:-2], -1)


def gradients(cells: Floats) -> tuple[Floats, Floats]:
    """Of (frames, rows, columns), downwards and across."""
    return _derivative(cells.shape[1]) @ cells, cells @ _derivative(cells.shape[2]).T


@cache
def _derivative(cells: int) -> Floats:
    """Differentiates a line of cells through its cosine series. Differences of neighbours are too crude for cells."""
    frequencies = np.pi * np.arange(cells) / cells
    phases = np.outer(np.arange(cells) + 0.5, frequencies)
    return np.asarray(-frequencies * np.sin(phases) @ np.linalg.inv(np.cos(phases)), np.float32)


def band_pass(picture: Floats, side: int) -> Floats:
    """The detail finer than `side` pixels, with strong edges held down so that a caption does not outweigh the rest."""
    fine = picture - cv2.blur(picture, (side, side))
    return np.asarray(np.tanh(fine / (2 * np.abs(fine).mean() + 1e-3)), np.float32)


def soften(values: Floats) -> Floats:
    """Linear up to a grey level and a square root beyond, so that a few bright cells do not outvote the rest."""
    scale = np.abs(values)
    scale += 1
    return np.divide(values, np.sqrt(scale, out=scale), out=scale)


def normalised(rows: Floats, floor: float) -> Floats:
    """Scales each row, in place, to nearly unit length if it stands well above the floor."""
    rows /= np.sqrt(np.vecdot(rows, rows) + rows.shape[1] * floor**2)[:, None]
    return rows


def cell_sums(query: Floats, ref: Floats) -> tuple[Floats, Floats]:
    """For each cell, how far the two moved together and how far they could have.

    A cell under a caption or a logo does not move on one side, so it counts neither for nor against.
    """
    energies = np.einsum("tc,tc->c", query, query) * np.einsum("tc,tc->c", ref, ref)
    return np.einsum("tc,tc->c", query, ref), np.sqrt(energies)


def correlation(query: Floats, ref: Floats) -> float:
    together, possible = cell_sums(query, ref)
    return float(together.sum() / (possible.sum() + 1e-6))


def sampled(ticks: Ticks) -> Ticks:
    """A few dozen of the ticks, evenly spread."""
    return ticks[:: 1 + (len(ticks) - 1) // ALIGN.max_frames] if len(ticks) else ticks
