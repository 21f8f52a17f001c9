"""Fuses rankings by their ranks, since scores under different descriptors have nothing in common."""

from collections.abc import Sequence

import numpy as np

from clipmatch_services.matching.similar.rbf import Scores

SOUND_WEIGHT = 0.25  # the chapter's xi, beside 1 for each descriptor of pictures
_HEAD = 20.0  # the rank that counts half as much as the first


def fuse(rankings: Sequence[Scores], weights: Sequence[float]) -> Scores:
    """A weighted mean of reciprocal ranks, 1 for what is first in all.

    The chapter adds the ranks themselves, which lets the noisy tail of the sound's ranking upset the picture's head.
    A score that is NaN, as for a silent item by sound, is no evidence either way and takes the middle rank.
    """
    fused = np.average([_HEAD / (_HEAD + _ranks(scores)) for scores in rankings], axis=0, weights=weights)
    return np.asarray(fused, np.float64)


def _ranks(scores: Scores) -> Scores:
    known = ~np.isnan(scores)
    better = np.searchsorted(np.sort(-scores[known]), -scores)
    return np.where(known, better * len(scores) / max(known.sum(), 1), len(scores) / 2)
