"""Measures how well two aligned sounds agree, and gives the fitted probability that they are one recording."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from math import log
from typing import NamedTuple

import numpy as np

from clipmatch_services import matching
from clipmatch_services.common.sound import Features, blur
from clipmatch_services.common.sound_settings import SOUND
from clipmatch_services.common.tracks import SOUND_BANDS, SOUND_RATE
from clipmatch_services.matching.align.sound import SoundAlignment, correlation, moving_mean
from clipmatch_services.matching.evidence import Evidence, fisher
from clipmatch_services.matching.model import Model
from clipmatch_services.matching.reference import Content
from clipmatch_services.matching.segment import MatchedSegment, ShotPair
from clipmatch_services.matching.spans import Span
from clipmatch_services.matching.verify.refrains import Periodicity, Rivalry, periodicity, rivalry

_RHYTHM, _DETAIL = slice(0, SOUND_BANDS), slice(SOUND_BANDS, None)
_ELSEWHERE = np.outer([-1, 1], np.arange(SOUND.min_shift_rows, 2 * SOUND_RATE, 2)).ravel() / SOUND_RATE


class Agreement(NamedTuple):
    """Of a segment's two sides. Every correlation is under Fisher's transform."""

    rhythm: float  # the correlation of the slow features
    detail: float  # of the fast ones, which another performance of the same notes does not share
    loudness: float  # of the levels themselves, less each band's mean
    duration: float  # the log of the rows in which both sides are informative
    significance: float  # the log of the standard deviations by which it beats the same sound at other times
    peak_margin: float  # by how much it beats the best of those, which is little for a beat or an alarm
    worst_bands: float  # the correlation in the quarter of the bands that agrees least
    best_bands: float
    best_detail: float  # of the fast features, in the quarter of the bands in which they agree best
    worst_moments: float  # the lower quartile of the agreement, half a second at a time
    best_moments: float  # and its upper decile
    query_excess: float  # the log of the decibels by which the query is louder than the reference predicts
    ref_excess: float
    lesser_excess: float  # of those two
    residual: float  # the log of the decibels by which the difference of the levels rises and falls
    query_dynamics: float  # the log of the spread of a band's levels, which noise and compressors lower
    ref_dynamics: float
    best_misfit: float  # the log of the decibels by which one side fails to be a part of the other, in the best bands
    worst_misfit: float  # in the worst bands
    plain_misfit: float  # and if all bands have the same gain
    colouring: float  # the log of the spread of the bands' gains; a room has it, and a repeat in a piece of music not
    inner_edges: float  # how many of its two ends the alignment was free to choose
    retimed: float  # 1 at another speed
    repitched: float  # 1 at another pitch


class SoundEvidence(NamedTuple):
    """The verifier's inputs, so a change here needs a new fit."""

    agreement: Agreement
    periodicity: Periodicity
    rivalry: Rivalry

    def by_name(self) -> dict[str, float]:
        return self.agreement._asdict() | self.periodicity._asdict() | self.rivalry._asdict()


@dataclass(frozen=True)
class SoundModels:
    boundaries: Model  # which rows along an alignment agree
    verifier: Model  # whether a run of them is the same recording


MODEL_FILES = "align/sound_boundaries.json", "verify/sound_verifier.json"


@cache
def stored_sound_models() -> SoundModels:
    """`python -m benchmarks.sound.fit` writes the files."""
    return SoundModels(*(Model.parse(files(matching).joinpath(name).read_text()) for name in MODEL_FILES))


def measure(part: SoundAlignment, whole: SoundAlignment, rivals: Sequence[SoundAlignment]) -> SoundEvidence:
    return SoundEvidence(
        _agreement(part, whole), periodicity(part.query_features, part.ref_features), rivalry(part, rivals)
    )


def _agreement(part: SoundAlignment, whole: SoundAlignment) -> Agreement:
    query_side, ref_side = part.query_features, part.ref_features
    total, elsewhere = float(np.vdot(query_side, ref_side)), part.products(_ELSEWHERE).sum(axis=0)
    chance = max(float(np.sqrt((elsewhere**2).mean())), query_side.size**0.5)
    by_band = np.array(
        [(a * b).sum(axis=0) for a, b in ((query_side, ref_side), (query_side, query_side), (ref_side, ref_side))]
    )
    products, *energies = by_band.reshape(3, 2, 4, -1).sum(axis=3)  # for each feature and quarter of the bands
    quarters = products / np.sqrt(energies[0] * energies[1] + 1e-6)
    heard = query_side.any(axis=1) & ref_side.any(axis=1)
    moments = np.quantile(moving_mean(part.agreement, SOUND_RATE // 2)[heard], [0.25, 0.9]) if heard.any() else (0, 0)
    excesses = part.excesses.mean(axis=1).tolist()
    levels = [blur(side, 1) for side in part.levels]
    misfits = np.log(np.minimum(_containment(*levels), _containment(*levels[::-1])) + SOUND.min_change).tolist()
    difference = levels[0] - levels[1]
    spreads = (difference - blur(difference, SOUND.rhythm_rows[1])).std(), *(side.std(axis=0).mean() for side in levels)
    residual, *dynamics = np.log(np.add(spreads, SOUND.min_change)).tolist()
    if part.pitch:  # within a band, another pitch moves the levels in ways that the track does not record
        excesses, misfits, residual = [0, 0], [0, 0, 0], 0
    return Agreement(
        rhythm=fisher(correlation(query_side[:, _RHYTHM], ref_side[:, _RHYTHM])),
        detail=fisher(correlation(query_side[:, _DETAIL], ref_side[:, _DETAIL])),
        loudness=fisher(correlation(*(side - side.mean(axis=0) for side in part.levels))),
        duration=log(1 + int(heard.sum())),
        significance=log(max(total / chance, 1)),
        peak_margin=1 - float(elsewhere.max()) / max(total, 1),
        worst_bands=fisher(quarters.mean(axis=0).min()),
        best_bands=fisher(quarters.mean(axis=0).max()),
        best_detail=fisher(quarters[1].max()),
        worst_moments=float(moments[0]),
        best_moments=float(moments[1]),
        query_excess=excesses[0],
        ref_excess=excesses[1],
        lesser_excess=min(excesses),
        residual=residual,
        query_dynamics=dynamics[0],
        ref_dynamics=dynamics[1],
        best_misfit=misfits[0],
        worst_misfit=misfits[1],
        plain_misfit=misfits[2],
        colouring=float(np.log1p(part.gains.std())),
        inner_edges=(part.rows.start != whole.rows.start) + (part.rows.stop != whole.rows.stop),
        retimed=abs(part.line.rate - 1) > 1e-6,
        repitched=part.pitch != 0,
    )


def judged(content: Content, part: SoundAlignment, evidence: SoundEvidence, verifier: Model) -> MatchedSegment:
    (query, ref), inputs = _spans(part), evidence.by_name()
    return MatchedSegment(
        content,
        [ShotPair(query, ref, part.similarity(ref))],
        part.ref.window.frames_in(ref),
        speed=1 / part.line.rate,
        evidence=Evidence(retimed=evidence.agreement.retimed),
        confidence=verifier.probabilities([inputs[name] for name in verifier.inputs])[0],
    )


def _containment(outer: Features, inner: Features) -> tuple[float, float, float]:
    """The decibels by which the inner levels fail to be a part of the outer, in three measures.

    Sound that is mixed in can only raise a level, so each band's differences have a sharp lower edge.
    """
    difference = outer - inner
    where_loud = np.sort(np.take_along_axis(difference, np.argsort(inner, axis=0)[len(inner) // 2 :], 0), axis=0)
    gains = where_loud[len(where_loud) // 4]
    edges = np.sort(gains - where_loud[len(where_loud) // 40])
    lacking = np.sort(np.sort(gains)[SOUND_BANDS // 4 - 1] - difference, axis=None)[-len(inner) // 6 :]
    return edges[: SOUND_BANDS // 2].mean(), edges[-SOUND_BANDS // 4 :].mean(), lacking.clip(0).mean()


def _spans(part: SoundAlignment) -> tuple[Span, Span]:
    query, heard = part.query.span_of(part.rows), part.ref.window.span
    ref = part.line.ref_span(query)
    return query, Span(max(ref.start, heard.start), min(ref.end, heard.end))
