"""Evidence that tells a refrain or a loop from the query's own passage.

Music repeats itself, so a query can agree well with the wrong passage of the right piece. Two things tell them apart.
A true copy also shares the details in which its passage differs from the repeats. And sound that was mixed into a copy,
such as a voice, does not repeat in time with the music, whereas an instrument that joins in a later refrain does.
"""

from collections.abc import Sequence
from math import log1p, sqrt
from typing import NamedTuple

import numpy as np

from clipmatch_services.common.sound import Features
from clipmatch_services.common.sound_settings import SOUND
from clipmatch_services.matching.align.sound import SoundAlignment, correlation
from clipmatch_services.matching.evidence import fisher

_AVERAGED_RIVALS = 3
_CLOSE_SHARE = 0.6  # of a place's own agreement, for a rival to be counted
_BAND_GROUPS = 8  # four for each of the two features


class Rivalry(NamedTuple):
    """Rivals are the other places nearby that the query is like. The refrain is the mean of the best few."""

    rivals: float  # the log of the number that agree nearly as well
    rival_margin: float  # by how much the place beats the best
    refrain_margin: float  # and the refrain
    unique_agreement: float  # the partial correlation of the query and the place, given the refrain
    query_refrain: float  # of the query and the refrain, given the place: 0 if the query is a copy of the place
    ref_refrain: float  # of the place and the refrain, given the query: 0 if the place is a copy of the query


class Periodicity(NamedTuple):
    """Autocorrelations, at the lags at which the two sides agree again."""

    loop_margin: float  # by how much the alignment beats the best such lag, which is nothing for a shared loop
    shared_period: float  # of what the two sides share
    query_period: float
    ref_period: float
    query_residual_period: float  # of what is left of the query once the reference is taken out
    ref_residual_period: float


def rivalry(part: SoundAlignment, others: Sequence[SoundAlignment]) -> Rivalry:
    query_side, ref_side = part.query_features, part.ref_features
    laid = [rival for other in others if (rival := _over_the_rows_of(part, other)) is not None]
    ranked = sorted(((float(np.vdot(query_side, rival)), rival) for rival in laid), key=lambda each: -each[0])
    close = sum(total > _CLOSE_SHARE * float(np.vdot(query_side, ref_side)) for total, _ in ranked)
    best = [rival for _, rival in ranked[:_AVERAGED_RIVALS]] or [np.zeros_like(query_side)]
    place, best_rival, _ = _correlations(query_side, ref_side, best[0])
    rival_margin = fisher(place) - fisher(best_rival)
    place, refrain, between = _correlations(query_side, ref_side, np.sum(best, axis=0))
    return Rivalry(
        rivals=log1p(close),
        rival_margin=rival_margin,
        refrain_margin=fisher(place) - fisher(refrain),
        unique_agreement=fisher(_partial(place, refrain, between)),
        query_refrain=_partial(refrain, place, between),
        ref_refrain=_partial(between, place, refrain),
    )


def periodicity(query_side: Features, ref_side: Features) -> Periodicity:
    rows = len(query_side)
    size = 1 << (2 * rows).bit_length()
    first, second = np.fft.rfft([query_side.T, ref_side.T], size)
    spectra = np.array([(a * b.conj()).real for a, b in ((first, second), (first, first), (second, second))])
    shared, query, ref = np.fft.irfft(spectra.reshape(3, _BAND_GROUPS, -1, size // 2 + 1).sum(axis=2))
    lags = np.arange(SOUND.min_shift_rows, rows * 3 // 4)  # a quarter still overlaps
    again = shared.sum(axis=0)[lags].clip(0)
    weights = again**4 / ((again**4).sum() + 1e-9) * rows / (rows - lags)

    def period(covariances: Features) -> float:
        return float(covariances.sum(axis=0)[lags] @ weights / max(covariances[:, 0].sum(), 1))

    def residual(side: Features, other: Features) -> Features:
        gains = shared[:, :1] / (other[:, :1] + 1e-3)
        return np.asarray(side - 2 * gains * shared + gains**2 * other)

    return Periodicity(
        loop_margin=1 - float((again * rows / (rows - lags)).max(initial=0) / max(shared[:, 0].sum(), 1)),
        shared_period=period(shared),
        query_period=period(query),
        ref_period=period(ref),
        query_residual_period=period(residual(query, ref)),
        ref_residual_period=period(residual(ref, query)),
    )


def _over_the_rows_of(part: SoundAlignment, other: SoundAlignment) -> Features | None:
    """The other's reference, with zeros where it has none, unless that is most of the part."""
    start, stop = max(part.rows.start, other.rows.start), min(part.rows.stop, other.rows.stop)
    if 4 * (stop - start) < len(part.query_features):
        return None
    laid = np.zeros_like(part.query_features)
    overlap = other.ref_features[start - other.rows.start :][: stop - start]
    laid[start - part.rows.start : stop - part.rows.start] = overlap
    return laid


def _correlations(query_side: Features, ref_side: Features, rival: Features) -> tuple[float, float, float]:
    """Of each pair of the three, in the rows that the rival has."""
    if (heard := rival.any(axis=1)).any():
        query_side, ref_side, rival = query_side[heard], ref_side[heard], rival[heard]
    return correlation(query_side, ref_side), correlation(query_side, rival), correlation(ref_side, rival)


def _partial(pair: float, first_with_third: float, second_with_third: float) -> float:
    """The correlation of a pair, once a third is taken out of both."""
    spread = sqrt(max((1 - first_with_third**2) * (1 - second_with_third**2), 0) + 1e-3)
    return (pair - first_with_third * second_with_third) / spread
