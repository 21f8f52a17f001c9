"""Finds what an overlay covers by comparing the two sides, once a transform lays them on each other.

One side alone takes whatever stands still for an overlay. But in quiet footage it is the overlay that moves: a caption
that changes, a sticker, or another video on top. Only the sizes of the changes decide which cells are left out, and
never their signs, so unrelated footage does not move more alike for it.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from clipmatch_services.common.tracks import GRID
from clipmatch_services.matching.align.signals import Signals, uncovered
from clipmatch_services.matching.config import ALIGN, FINGERPRINT
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.retrieve.candidates import Edge
from clipmatch_services.matching.transform import Floats, Sampler, SpatialTransform

Sides = tuple[FingerprintWindow, FingerprintWindow]  # the query and the reference


def without_overlays(
    query: FingerprintWindow, ref: FingerprintWindow, transform: SpatialTransform, edges: Sequence[Edge]
) -> Sides:
    """Both sides without an overlay that moves or flickers, if they then look clearly more alike."""
    offset = edges[0].time - edges[0].query_time
    choices = [
        _where_equally_lively(*sides, transform, offset)
        for sides in ((query, ref), (_without_flicker(query), _without_flicker(ref)))
    ]
    fits = [resemblance(*sides, transform, edges) for sides in choices]
    is_better = max(fits) > resemblance(query, ref, transform, edges) + ALIGN.min_gain / 2
    return choices[int(np.argmax(fits))] if is_better else (query, ref)


def resemblance(
    query: FingerprintWindow, ref: FingerprintWindow, transform: SpatialTransform, edges: Sequence[Edge]
) -> float:
    """The correlation of the edges' thumbnails, in the cells that are clear."""
    times = [edge.query_time for edge in edges], [edge.time for edge in edges]
    cells = transform.shared(query.thumbnails(times[0]), ref.thumbnails(times[1]))
    clear = transform.clear(query.clear, ref.clear)
    own, theirs = (Signals(uncovered(side, clear), ref.step).appearance for side in cells)
    return float(np.vecdot(own, theirs).mean())


def _without_flicker(side: FingerprintWindow) -> FingerprintWindow:
    """Each cell's median over a few frames keeps motion and cuts, but not what flashes over them."""
    reach, numbers = ALIGN.flicker_frames, np.arange(len(side.frames))
    near = [side.frames.take(numbers + lag, axis=0, mode="clip") for lag in range(-reach, reach + 1)]
    for first, second in combinations(range(len(near)), 2):  # far faster than NumPy's sort of so few values
        near[first], near[second] = np.minimum(near[first], near[second]), np.maximum(near[first], near[second])
    return replace(side, frames=near[reach])


def _where_equally_lively(
    query: FingerprintWindow, ref: FingerprintWindow, transform: SpatialTransform, offset: float
) -> Sides:
    """Both sides, clear only where they change about as much. The reference's clock is roughly `offset` ahead."""
    own = _liveliness(query.part(ref.span.shifted(-offset)))
    theirs = Sampler(transform.matrix, (GRID, GRID)).sample(_liveliness(ref.part(query.span.shifted(offset))))
    # A still logo on lively footage drowns nothing, and may be all that tells two sponsors apart. So it stays.
    footage = np.median(transform.grid.query.sample(np.minimum(own, theirs)))
    ratios = np.log2(np.maximum(own, footage) / np.maximum(theirs, footage))
    usual = np.median(transform.grid.query.sample(ratios)).clip(-1, 1)  # an edit may change the contrast or the speed
    clear = (ALIGN.overlay_octaves + 0.5 - np.abs(ratios[0] - usual)).clip(0, 1).astype(np.float32)
    everywhere = np.ones_like(clear)
    if transform.clear(clear, everywhere).mean() < ALIGN.min_clear:
        clear = everywhere
    # Resampling would smear the overlay's change into the cells beside it, so it is frozen too.
    frames = np.where(clear > 0, query.frames, query.frames[len(query.frames) // 2])
    return replace(query, frames=frames, clear=clear), replace(ref, clear=everywhere)


def _liveliness(side: FingerprintWindow) -> Floats:
    """As one frame: how much each cell changes in a moment, cuts aside."""
    frames = side.track[:: max(1, round(FINGERPRINT.min_seconds / side.step))]
    steps = np.abs(np.diff(frames, axis=0, prepend=frames[:1]))
    return np.asarray(np.quantile(steps, ALIGN.most, axis=0, keepdims=True) + 3 * FINGERPRINT.noise_floor, np.float32)
