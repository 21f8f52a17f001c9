"""Measures the seams in a video's spatio-temporal slices.

Small frames stacked over time make a volume, in which each row and each column of pixels draws a slice. A cut is a
straight seam through all of them. A wipe is a slanted one, so that each pixel belongs to one shot or the other. A
dissolve is a band in which every pixel moves in a straight line while contrast dips. A flash is a seam that closes
again, and motion bends the streaks without breaking them. The measures here tell these apart at several lengths.
"""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

SIDE = 32
REACH = 16  # frames on either side that a frame's measures depend on
_HALF_LENGTHS = (1, 2, 4, 8, 16)
_BRIDGES = (2, 4, 8)
_RANKS = [1, 4, 8, 12, 15]  # of the 16 patches of a frame

Floats = NDArray[np.float32]

_PATCH_MEANS = np.kron(np.eye(4), np.full(SIDE // 4, 4 / SIDE)).astype(np.float32)
_EACH, _ALL = np.eye(SIDE // 2, dtype=np.float32), np.full((SIDE // 2, 1), 2 / SIDE, np.float32)
_LINE_MEANS = np.hstack([np.kron(_EACH, _ALL), np.kron(_ALL, _EACH)])
_BANDS = 8
_WIPE_LENGTHS = (9, 13, 18, 25, 34, 48)  # frames
_BLEND_HALF_LENGTHS = (4, 8, 12)


def _wipe_orders() -> NDArray[np.float64]:
    """For each shape of wipe, when its edge crosses each pixel, from 0 to 1."""
    x, y = np.meshgrid(*[np.linspace(-1, 1, SIDE // 2)] * 2)
    corners = [np.maximum(across * x, down * y) for across in (-1, 1) for down in (-1, 1)]
    shapes = [x, y, x + y, x - y, np.abs(x), np.abs(y), np.hypot(1.3 * x, y), np.arctan2(x, y), *corners]
    return np.array([(shape - shape.min()).ravel() / np.ptp(shape) for shape in shapes])


def _band_means() -> Floats:
    """For each shape of wipe, the mean of the pixels that its edge crosses in each eighth of its time."""
    members = np.minimum((_WIPE_ORDERS[:, None] * _BANDS).astype(int), _BANDS - 1) == np.arange(_BANDS)[:, None]
    return np.asarray(members / members.sum(axis=2, keepdims=True), np.float32).reshape(-1, members.shape[2])


_WIPE_ORDERS = _wipe_orders()
_BAND_MEANS = _band_means()


def seam_measures(frames: NDArray[np.uint8]) -> Floats:
    """A row for each of (frames, SIDE, SIDE) but the first and last REACH, about the seam just before that frame."""
    fine = frames.astype(np.float32)
    coarse = _coarse(fine)
    edges = _edges(fine)
    mean = coarse.mean(axis=1)
    centred = coarse - mean[:, None]
    products = centred @ centred.T / centred.shape[1]
    contrast = np.sqrt(np.diagonal(products))
    flat_edges = edges.reshape(len(fine), -1)
    edge_products = flat_edges @ flat_edges.T / SIDE**2
    columns = [
        *_light(coarse, mean, contrast),
        *_breaks(frames),
        *_survivors(edges),
        _best_shifted_agreement(coarse),
        *_fronts(coarse),
        *_likeness(products, floor=1.0),
        *_likeness(edge_products, floor=0.05),
        *_blends(products),
        *_blends(edge_products),
        *_sides(coarse),
    ]
    return np.stack(columns, axis=1, dtype=np.float32)


def clearest_slant(frames: NDArray[np.uint8]) -> float:
    """Of any slanted seam whose middle is REACH or more from the ends, as the log of a ratio in its weakest band."""
    weakest_bands = list(_slants(_steps(_coarse(frames.astype(np.float32)))))[1::2]
    return float(np.max(weakest_bands))


def soft_slant(frames: NDArray[np.uint8]) -> float:
    """From 0 to 1: how well some wipe explains which pixels are further along at the middle frame of a blend.

    A wipe with a very soft edge draws no seam, but its pixels still blend in order, while a dissolve's keep in step.
    """
    coarse, middle, correlations = _coarse(frames.astype(np.float32)), len(frames) // 2, []
    for half in _BLEND_HALF_LENGTHS:
        first = coarse[middle - half]
        whole = coarse[middle + half] - first
        so_far = coarse[middle - half // 4 : middle + half // 4 + 1].mean(axis=0) - first
        changes = np.vstack([so_far, _WIPE_ORDERS * whole])
        changes -= np.outer(changes @ whole / (whole @ whole + 1), whole)  # less the even blend that fits best
        lead, wipes = changes[0], changes[1:]
        energies = ((wipes**2).sum(axis=1) + 1) * (lead @ lead + len(lead))
        correlations.append(np.max(np.abs(wipes @ lead) / np.sqrt(energies)))
    return float(np.mean(correlations))


def _coarse(fine: Floats) -> Floats:
    halved = cv2.resize(fine.reshape(-1, SIDE), (SIDE // 2, len(fine) * SIDE // 2))
    return np.asarray(halved, np.float32).reshape(len(fine), -1)


def _steps(coarse: Floats) -> Floats:
    return np.abs(np.diff(coarse, axis=0, prepend=coarse[:1]))


def _at(series: Floats, offset: int) -> Floats:
    return series[REACH + offset : len(series) - REACH + offset]


def _between(products: Floats, first: int, second: int) -> Floats:
    """For each frame, the product of the two frames at those offsets from it."""
    return np.diagonal(products[REACH + first :, REACH + second :])[: len(products) - 2 * REACH]


def _edges(fine: Floats) -> Floats:
    """Detail, with strong edges tamed: what stays of a picture when its lighting changes."""
    rows = fine.reshape(-1, fine.shape[2])
    detail = (rows - cv2.blur(rows, (3, 3))).reshape(fine.shape)
    detail[:, 0] = detail[:, -1] = 0  # these rows were blurred with the next frame's
    return np.asarray(detail / np.sqrt(np.abs(detail) + 1), np.float32)


def _patches(values: Floats) -> Floats:
    return (_PATCH_MEANS @ (values.reshape(-1, SIDE) @ _PATCH_MEANS.T).reshape(-1, SIDE, 4)).reshape(-1, 16)


def _distance(first: Floats, second: Floats) -> Floats:
    return _row_means(cv2.absdiff(first, second))


def _row_means(values: NDArray[np.generic]) -> Floats:
    return np.asarray(values @ np.full(values.shape[1], 1 / values.shape[1], np.float32), np.float32)


def _light(coarse: Floats, mean: Floats, contrast: Floats) -> Iterator[Floats]:
    """Brightness, contrast and the spread of grey levels, none of which motion changes much."""
    levels = np.ascontiguousarray(np.sort(coarse, axis=1)[:, 4::8])
    spread = np.log(contrast + 0.5)
    yield _at(mean, 0) / np.float32(64)
    yield np.log(_at(mean, 0) + 2)
    yield _at(spread, 0)
    yield np.log(_at(levels, 0)[:, 24] - _at(levels, 0)[:, 8] + 0.5)
    for before, after in ((-1, 0), (-2, 2), (-8, 8)):
        yield np.arcsinh(_at(mean, after) - _at(mean, before))
        yield np.arcsinh(10 * (_at(spread, after) - _at(spread, before)))
        yield np.log(_distance(_at(levels, after), _at(levels, before)) + 0.2)


def _breaks(frames: NDArray[np.uint8]) -> Iterator[Floats]:
    """How the streaks break from one frame to the next, from the calmest patch to the wildest."""
    now, before = (frames[REACH + offset : len(frames) - REACH + offset].reshape(-1, SIDE) for offset in (0, -1))
    near = np.ones((3, 3), np.uint8)
    beyond_motion = cv2.add(cv2.subtract(now, cv2.dilate(before, near)), cv2.subtract(cv2.erode(before, near), now))
    for change in (cv2.absdiff(now, before), beyond_motion):
        yield from np.log(np.sort(_patches(change.astype(np.float32)), axis=1)[:, _RANKS].T + 0.1)


def _survivors(edges: Floats) -> Iterator[Floats]:
    """Whether some patches come through unchanged, as the background does when something moves before it."""
    energy = _patches(edges * edges) + 0.05
    for before, after, floor in ((-1, 0, 0.05), (-5, 5, 0.0), (-16, 16, 0.0)):
        shared = _patches(_at(edges, before) * _at(edges, after)) + floor
        agreement = shared / np.sqrt(_at(energy, before) * _at(energy, after))
        yield from np.log(1.02 - np.sort(agreement, axis=1)[:, _RANKS].T)


def _fronts(coarse: Floats) -> Iterator[Floats]:
    """Whether change keeps to one row or column of slices, and whether each pixel changes once, and at a stroke."""
    steps = _steps(coarse)
    yield from _slants(steps)
    front = np.sqrt(_at(steps, 0) + _at(steps, 1))
    lines = (front @ _LINE_MEANS).reshape(len(front), 2, -1)
    yield from np.log((lines.max(axis=2).T + 0.3) / (_row_means(front) + 0.3))
    travelled, jolted = np.cumsum(_row_means(steps), dtype=float), np.cumsum(_row_means(steps * steps), dtype=float)
    for half in _HALF_LENGTHS[2:]:
        net = cv2.absdiff(_at(coarse, half), _at(coarse, -half))
        length, square = _row_means(net) + 0.2, _row_means(net * net) + 0.04
        yield np.log((_at(travelled, half) - _at(travelled, -half) + 0.2) / length)
        yield np.log((_at(jolted, half) - _at(jolted, -half) + 0.01) / square)
        yield length / np.sqrt(square)


def _slants(steps: Floats) -> Iterator[Floats]:
    """How well change sweeps through the bands of some wipe, in order and at a steady pace: a slanted seam.

    Each sweep is set against its reverse, which cancels whatever stirs all bands at once, or one band all along.
    """
    bands = np.log(_BAND_MEANS @ steps.T + 0.5).reshape(-1, _BANDS, len(steps)).transpose(1, 2, 0)
    for length in _WIPE_LENGTHS:
        offsets = [(band, round((band + 0.5 - _BANDS / 2) * length / _BANDS)) for band in range(_BANDS // 2)]
        pairs = [(bands[band] - bands[-1 - band], offset) for band, offset in offsets if -offset < REACH]
        sweeps = np.stack([_at(lead, offset) - _at(lead, -offset) for lead, offset in pairs])
        yield np.abs(sweeps.mean(axis=0)).max(axis=1)
        yield np.maximum(sweeps.min(axis=0), -sweeps.max(axis=0)).max(axis=1)


def _best_shifted_agreement(coarse: Floats) -> Floats:
    """High across a whip pan, however fast, and low across a cut."""
    edges = _edges(coarse[REACH - 1 : -REACH].reshape(-1, SIDE // 2, SIDE // 2))
    energy = (edges * edges).sum(axis=(1, 2)) + 12
    spectra = np.fft.rfft2(edges)
    peaks = np.fft.irfft2(spectra[1:] * spectra[:-1].conj()).reshape(len(spectra) - 1, -1).max(axis=1)
    return np.asarray((peaks + 12) / np.sqrt(energy[1:] * energy[:-1]), np.float32)


def _likeness(products: Floats, floor: float) -> Iterator[Floats]:
    """How unlike the two sides are: at several distances, and between the two frames that bridge the seam best."""
    energy = np.diagonal(products) + floor
    correlation = (products + floor) / np.sqrt(energy[:, None] * energy)
    yield np.log(_at(energy, 0))
    for before, after in ((-1, 0), (-2, 0), (-2, 1), (-4, 3), (-8, 7), (-16, 15)):
        yield np.log(1.003 - _between(correlation, before, after))
    yield _between(correlation, -1, 0)
    for width in _BRIDGES:
        best = np.asarray(cv2.dilate(correlation, np.ones((width, width), np.uint8), anchor=(0, 0)), np.float32)
        yield np.log(1.003 - _between(best, -width, 0))


def _blends(products: Floats) -> Iterator[Floats]:
    """Whether a frame lies on the straight line between an earlier and a later one, how far along, and how faint."""
    own = _between(products, 0, 0)
    for half in _HALF_LENGTHS:
        first, last = _between(products, -half, -half), _between(products, half, half)
        ends, with_first = _between(products, -half, half), _between(products, -half, 0)
        length = np.maximum(first + last - 2 * ends, 0) + 0.02
        along = (_between(products, 0, half) - with_first - ends + first + 0.01) / length
        off_line = np.maximum(own + first - 2 * with_first - along**2 * length, 0)
        yield np.log(off_line / length + 0.003)
        yield np.clip(along, -0.5, 1.5)
        yield np.arcsinh(10 * np.log((2 * own + 0.1) / (first + last + 0.1)))


def _sides(coarse: Floats) -> Iterator[Floats]:
    """Whether each pixel keeps to the earlier or the later frame, as in a wipe, or lies between them, or strays."""
    own = _at(coarse, 0)
    for half in _HALF_LENGTHS[1:]:
        first, last = _at(coarse, -half), _at(coarse, half)
        length = _distance(first, last) + 0.2
        from_first, from_last = cv2.absdiff(own, first), cv2.absdiff(own, last)
        yield np.log(length)
        yield np.log(_row_means(cv2.min(from_first, from_last)) / length + 0.01)
        yield np.log((_row_means(from_first) + _row_means(from_last) + 0.2) / length - 0.98)
