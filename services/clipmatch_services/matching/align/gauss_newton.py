"""Refines a spatial transform on paired frames of the two motion tracks, to any homography, which may drift.

This is Lucas and Kanade's method. A drifting transform has a knot every half second, and a prior that keeps it smooth,
so that frames which are registered well pull their neighbours after them.
"""

import numpy as np

from clipmatch_services.matching.align.signals import Ticks, detail, gradients, uncovered
from clipmatch_services.matching.config import ALIGN, FINGERPRINT
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.transform import Doubles, Floats, Sampler, SpatialTransform, cell_centres

# Small changes of a homography, on coordinates from -1 to 1. Only the first four may drift.
_GENERATORS = np.array(
    [
        [[0, 0, 1], [0, 0, 0], [0, 0, 0]],  # pan
        [[0, 0, 0], [0, 0, 1], [0, 0, 0]],  # tilt
        [[1, 0, 0], [0, 1, 0], [0, 0, 0]],  # zoom
        [[0, -1, 0], [1, 0, 0], [0, 0, 0]],  # roll
        [[1, 0, 0], [0, -1, 0], [0, 0, 0]],  # stretch
        [[0, 1, 0], [1, 0, 0], [0, 0, 0]],  # shear
        [[0, 0, 0], [0, 0, 0], [1, 0, 0]],  # perspective
        [[0, 0, 0], [0, 0, 0], [0, 1, 0]],
    ],
    np.float64,
)
_STIFFNESS = np.array([0, 0, 0.5, 1, 0.5, 1, 1, 1])  # a first transform errs mostly in its place
_LIMITS = np.array([16, 16, 4, 2, 2, 2, 1, 1]) / 8  # these keep the homography far from folding over
_MAY_DRIFT = np.arange(len(_GENERATORS)) < 4
_CENTRED = np.array([[2, 0, -1], [0, 2, -1], [0, 0, 1]], np.float64)


def refined(
    transform: SpatialTransform,
    query: FingerprintWindow,
    ref: FingerprintWindow,
    ticks: tuple[Ticks, Ticks],
    drifting: bool,
) -> SpatialTransform:
    """The transform near the given one under which the frames at these ticks of each side agree best."""
    grid, sides = transform.grid, (query, ref)
    frames = [uncovered(side.track[at], side.clear) for side, at in zip(sides, ticks, strict=True)]
    query_times, ref_times = (side.tick_times[at] for side, at in zip(sides, ticks, strict=True))
    count = 2 + int(2 * (query_times[-1] - query_times[0])) if drifting else 1
    knot_times = np.linspace(query_times[0], query_times[-1], count)
    shares = np.stack([np.interp(query_times, knot_times, row) for row in np.eye(count)], axis=1)  # (frames, knots)

    # The grid stays put on one side, and moves on the other.
    matrices = transform.matrices_at(knot_times) if drifting else transform.matrix[None]
    fixed, (target, moving) = (grid.query, frames) if grid.lies_on_query else (grid.ref, frames[::-1])
    start = (matrices if grid.lies_on_query else np.linalg.inv(matrices)) @ fixed.matrix
    unit = 2 / np.sqrt(np.prod(grid.shape))  # it moves the picture's edge by about a cell
    generators = _GENERATORS * unit
    fit = _Fit(fixed.sample(target), transform.clear(query.clear, ref.clear), generators, drifting)
    parameters, prior = np.zeros((count, len(generators))), _prior(count)

    def current() -> Doubles:
        moved = start @ np.linalg.inv(_CENTRED) @ (np.eye(3) + np.tensordot(parameters, generators, 1)) @ _CENTRED
        return np.asarray(moved / moved[:, 2:, 2:])

    for _ in range(ALIGN.refine_steps * (1 + drifting)):
        placed = np.tensordot(shares, current(), 1) if drifting else current()[0]
        hessians, slopes = fit.normal_equations(Sampler(placed, grid.shape).sample(moving))
        scale = count / len(shares)
        hessian = np.tensordot(shares[:, :, None] * shares[:, None, :], hessians, (0, 0)).swapaxes(1, 2)
        gradient = scale * (shares.T @ slopes).ravel() - prior @ parameters.ravel()
        step = np.linalg.solve(scale * hessian.reshape(prior.shape) + prior, gradient).clip(-1, 1)
        parameters = (parameters + step.reshape(parameters.shape)).clip(-_LIMITS / unit, _LIMITS / unit)
        if np.abs(step).max() < ALIGN.shape_prior:
            break
    across = current() @ np.linalg.inv(fixed.matrix)
    matrices = across if grid.lies_on_query else np.linalg.inv(across)
    if not drifting:
        return SpatialTransform.of(matrices[0])
    ref_knot_times = np.interp(knot_times, query_times, ref_times)
    return SpatialTransform.drifting(zip(knot_times.tolist(), ref_knot_times.tolist(), matrices, strict=True))


class _Fit:
    """The least-squares problem of laying frames on a target, linearised for each frame."""

    def __init__(self, target: Floats, clear: Floats, generators: Doubles, drifting: bool) -> None:
        self._clear, self._drifting = clear.ravel(), drifting
        self._target = self._signal(target)
        points = np.column_stack([2 * cell_centres(target.shape[1:]) - 1, np.ones(clear.size)])
        moves = points @ generators.mT
        flows = (moves[..., :2] - points[:, :2] * moves[..., 2:]) * target.shape[:0:-1] / 2  # in cells
        self._across, self._down = flows.astype(np.float32).transpose(2, 0, 1).reshape(2, -1, *target.shape[1:])

    def normal_equations(self, frames: Floats) -> tuple[Floats, Floats]:
        down, across = gradients(frames)
        jacobian = self._signal(across[:, None] * self._across + down[:, None] * self._down)
        sides = self._target, self._signal(frames)
        floor = FINGERPRINT.noise_floor**2 * len(self._clear)
        target_norm, norm = (np.sqrt(np.square(side).sum(axis=1, keepdims=True) + floor) for side in sides)
        target, signal = sides[0] / target_norm, sides[1] / norm
        # Only the signal's direction is fitted. Otherwise a poor fit gains by zooming in until nothing is left.
        correlation = np.vecdot(target, signal).clip(0)[:, None]
        errors = target - correlation * signal
        jacobian /= norm[:, :, None]
        jacobian -= (jacobian @ signal[:, :, None]) * signal[:, None]
        # Cells under an overlay and frames of other footage disagree, and so count for little.
        weights = correlation**2 / (1 + 2 * len(self._clear) * errors**2)
        weighted = jacobian * weights[:, None]
        return weighted @ jacobian.mT, np.vecdot(weighted, errors[:, None])

    def _signal(self, frames: Floats) -> Floats:
        """Under a fixed transform, what changes counts for more than what stays, which may be an overlay."""
        rows = detail(frames) * self._clear
        return rows if self._drifting else np.asarray(rows - ALIGN.most * rows.mean(axis=0))


def _prior(knots: int) -> Doubles:
    slopes, bends = (np.diff(np.eye(knots), order, axis=0) for order in (1, 2))
    steady = np.where(_MAY_DRIFT, ALIGN.shape_prior / 4, 1 / ALIGN.shape_prior)
    return np.asarray(
        np.kron(np.eye(knots), np.diag(ALIGN.shape_prior * knots**0.5 * _STIFFNESS + 1e-4))
        + np.kron(slopes.T @ slopes, np.diag(steady))
        + np.kron(bends.T @ bends, ALIGN.drift_prior * np.eye(len(steady)))
    )
