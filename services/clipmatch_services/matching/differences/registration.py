"""Refines the warp between two tracks and the curve between their grey levels, undisturbed by what was changed."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clipmatch_services.matching.differences.geometry import CELLS, Doubles, Floats, Resampler, Warp

_MAX_STEPS = 12
_TONE_STEPS = 3
_CONVERGED_CELLS = 0.02
_UNCHANGED_SHARE = 0.3  # at least this much of the picture is taken to be the same on both sides
_MIN_ERROR = 0.3  # grey levels
_MIN_SLOPE = 16  # grey levels across the frame
_MAX_COUNTED_ERROR = 16.0  # grey levels
_TONE_PRIOR = 1e-3
_WARP_PRIOR = 0.05  # of the frame: how far the given warp may be out, which matters where the picture is flat


def _step_basis() -> tuple[Doubles, Doubles]:
    """Eight ways for a homography to change about the frame's middle, and three for its drift: a zoom and two pans."""
    centring = np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]])
    entries = np.eye(9).reshape(9, 3, 3)
    zoom_and_pans = np.stack([entries[0] + entries[4], entries[2], entries[5]])
    return np.linalg.inv(centring) @ entries[:8] @ centring, np.linalg.inv(centring) @ zoom_and_pans @ centring


_MIDDLE_BASIS, _DRIFT_BASIS = _step_basis()


class Tone(NamedTuple):
    """A cubic that is added to the moving side's grey levels to give the fixed side's."""

    weights: Floats = np.zeros(4, np.float32)
    seen: tuple[float, float] = (0, 255)  # the levels that it was fitted to; beyond them a cubic runs wild

    def __call__(self, levels: Floats) -> Floats:
        x, (constant, linear, square, cube) = levels.clip(*self.seen) / 128 - 1, self.weights
        return np.asarray(levels + constant + x * (linear + x * (square + x * cube)))


def fit_tone(fixed: Floats, moving: Floats, tone: Tone, steps: int = _TONE_STEPS) -> Tone:
    powers = _powers(moving)
    for _ in range(steps if len(fixed) else 0):
        weighted = powers * _weights(fixed - tone(moving), np.abs(moving - np.median(moving)) > 2)
        weights = np.linalg.solve(weighted @ powers.T + _TONE_PRIOR * np.eye(4), weighted @ (fixed - moving))
        tone = Tone(weights.astype(np.float32), (float(moving.min()), float(moving.max())))
    return tone


def register(fixed: Floats, moving: Floats, phases: Doubles, warp: Warp, tone: Tone) -> tuple[Warp, Tone]:
    """Gauss-Newton steps (Lucas and Kanade) on pairs of frames. The warp leads from `fixed` to `moving`."""
    resampler, target = Resampler(moving, warp), fixed.reshape(len(fixed), -1)
    directions = np.concatenate([_MIDDLE_BASIS, _DRIFT_BASIS]) @ CELLS
    taken = np.zeros(len(directions))
    for step in range(_MAX_STEPS):
        x, y, scale = warp.cells(phases)
        inside = np.broadcast_to(warp.inside(), x.shape)
        values, along_x, along_y = resampler.read(x, y)
        if inside.sum() < 3 * len(directions):
            break
        if not step:
            tone = fit_tone(target[inside], values[inside], tone)
        toned = tone(values)
        gain = (tone(values + 1) - toned) / scale
        slopes = np.stack([along_x, along_y, -along_x * x - along_y * y]) * gain
        columns = np.einsum("kic,itc->ktc", directions.astype(np.float32), slopes)
        columns[len(_MIDDLE_BASIS) :] *= phases[:, None]
        design = np.concatenate([columns[:, inside], _powers(values[inside])])
        errors = (target - toned)[inside]
        weighted = design * _weights(errors, (np.abs(along_x) + np.abs(along_y))[inside] > _MIN_SLOPE)
        # Neighbouring frames repeat each other's errors, so the prior weighs as much against many as against one.
        prior = np.append(np.full(len(taken), len(fixed) / _WARP_PRIOR**2), np.full(4, _TONE_PRIOR))
        pull = prior * np.append(taken, np.zeros(4))
        solution = np.linalg.solve(weighted @ design.T + np.diag(prior), weighted @ errors - pull)
        middle, drift, toning = np.split(solution, [len(_MIDDLE_BASIS), len(taken)])
        taken += solution[: len(taken)]
        before, tone = warp, tone._replace(weights=(tone.weights + toning).astype(np.float32))
        warp = Warp(
            warp.middle + np.tensordot(middle, _MIDDLE_BASIS, 1), warp.drift + np.tensordot(drift, _DRIFT_BASIS, 1)
        )
        if warp.distance(before) < _CONVERGED_CELLS:
            break
    return warp, tone


def misfit(fixed: Floats, moving: Floats, phases: Doubles, warp: Warp, tone: Tone) -> float:
    """The mean error that a warp leaves."""
    x, y, _ = warp.cells(phases)
    inside = np.broadcast_to(warp.inside(), x.shape)
    values = Resampler(moving, warp).read(x, y)[0]
    errors = (fixed.reshape(len(fixed), -1) - tone(values))[inside]
    return float(np.minimum(np.abs(errors), _MAX_COUNTED_ERROR).mean()) if len(errors) else np.inf


def usual_size(errors: Floats, telling: NDArray[np.bool_]) -> float:
    """The standard deviation of the errors in the unchanged part. Flat cells always agree, so they do not tell."""
    sizes = np.abs(errors[telling] if telling.any() else errors)
    rank = int(_UNCHANGED_SHARE * len(sizes))
    return float(np.partition(sizes, rank)[rank]) / 0.385  # that quantile of a half-normal distribution


def _weights(errors: Floats, telling: NDArray[np.bool_]) -> Floats:
    """Geman and McClure's, under which a large error has next to no say."""
    usual = max(usual_size(errors, telling), _MIN_ERROR)
    return np.asarray(1 / (usual * (1 + (errors / (3 * usual)) ** 2)) ** 2)


def _powers(levels: Floats) -> Floats:
    x = levels / 128 - 1
    return np.stack([np.ones_like(x), x, x * x, x * x * x])
