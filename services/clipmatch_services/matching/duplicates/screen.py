"""A quick test of whether two parts of one video may hold a repeat.

Sport, news and interviews return to the same cameras all the time, so nearly every shot has many look-alikes. Aligning
one takes about thirty times as long as this test, which asks only whether the two ever move alike, very roughly.
"""

import numpy as np
from numpy.typing import NDArray

from clipmatch_services.common.tracks import GRID
from clipmatch_services.matching.fingerprint import FingerprintWindow

_BLOCKS = 4  # a side; so coarse that a crop or a banner changes little
_SECONDS = 2.4  # a little less than the shortest repeat
_LAG = 4  # ticks over which change is measured
_FULL_CHANGE = 4.0  # grey levels; a cut must not count for much more than lively motion does
_MIN_CORRELATION = 0.6


def may_repeat(query: FingerprintWindow, ref: FingerprintWindow) -> bool:
    own, theirs = _motion(query), _motion(ref)
    length = min(round(_SECONDS / query.step), len(own), len(theirs))
    if length <= _LAG:
        return True
    products, ticks = own @ theirs.T, range(0, length, 2)
    rows, columns = len(own) - length + 1, len(theirs) - length + 1
    sums = np.sum([products[tick : tick + rows, tick : tick + columns] for tick in ticks], axis=0)
    energies = [
        np.sum([(motion[tick : tick + count] ** 2).sum(axis=1) for tick in ticks], axis=0)
        for motion, count in ((own, rows), (theirs, columns))
    ]
    return bool((sums > _MIN_CORRELATION * np.sqrt(np.outer(*energies))).any())


def _motion(window: FingerprintWindow) -> NDArray[np.float32]:
    """How each block changes, with its mirror image added, so that a mirrored copy has the same."""
    side = GRID // _BLOCKS
    blocks = window.track.reshape(-1, _BLOCKS, side, _BLOCKS, side).mean(axis=(2, 4))
    folded = ((blocks + blocks[..., ::-1]) / 2)[..., : _BLOCKS // 2].reshape(len(blocks), -1)
    return np.asarray(np.tanh((folded[_LAG:] - folded[:-_LAG]) / _FULL_CHANGE))
