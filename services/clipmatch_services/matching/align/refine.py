"""A second look at a shot that its motion did not prove: one that moves steadily, or faintly under a codec's noise.

How each cell strays from its own mean, over the whole shot, tells the moments of one take apart, and one take from
another, where the change from frame to frame does not.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clipmatch_services.matching.align.signals import on_one_grid, soften
from clipmatch_services.matching.config import Settings
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.spans import Span
from clipmatch_services.matching.transform import Floats, SpatialTransform, detail_filter, resample

_FURTHEST_SECONDS = 2.0
_MIN_FRAMES, _MAX_FRAMES = 5, 48
_PROMISING = 0.65  # the similarity of a shot that nothing else speaks for
_POOR_FIT = 1.1
_CLEAR_GAIN = 0.15  # a codec's noise makes a place fit this much better than the true one
_LOOK_WEIGHT = 0.25  # the pictures themselves count for little: a slight error in the framing passes for a drift


class Place(NamedTuple):
    shift: int  # in ticks of the video
    fit: float
    straying: float  # how alike the two sides stray there


def refine_offset(
    segment: MatchedSegment, query: FingerprintWindow, ref: FingerprintWindow, settings: Settings
) -> MatchedSegment:
    """The stretch where it fits best within its shot, with more or less left for its keyframes to prove."""
    is_promising = segment.similarity >= _PROMISING
    if segment.is_verified or len(segment.pairs) > 1 or not (segment.is_provable or is_promising):
        return segment
    room = ref.shot_around(segment.ref.middle)
    if not (place := best_place(query, segment.query, ref, segment.ref, room, segment.transform, _FURTHEST_SECONDS)):
        return segment
    if place.straying >= settings.sure_straying and is_promising:
        segment = replace(segment, agreement_needed=min(segment.agreement_needed, settings.straying_agreement))
    elif place.straying < settings.least_straying and place.fit < _POOR_FIT and not segment.still:
        segment = replace(segment, agreement_needed=math.inf)
    if not (place.shift and segment.is_provable):
        return segment
    span = Span(*(ref.time_at(ref.tick_at(edge) + place.shift) for edge in segment.ref))
    return segment.moved_to(span, ref.frames_in(span))


def best_place(
    query: FingerprintWindow,
    shot: Span,
    ref: FingerprintWindow,
    guess: Span,
    room: Span,
    transform: SpatialTransform,
    furthest: float,
) -> Place | None:
    """For a shot of the query, near a guess at its place in the video. None if it has too few frames to tell."""
    times = query.frame_times[(query.frame_times > shot.start) & (query.frame_times < shot.end)][:-1]
    if len(times) < _MIN_FRAMES:
        return None
    times = times[:: 1 + len(times) // _MAX_FRAMES]
    earliest, latest = sorted(np.rint(np.subtract(room, guess).clip(-furthest, furthest) / ref.step).astype(int))
    shifts = np.union1d(np.arange(earliest, latest + 1), [0])
    guessed = guess.start + (times - shot.start) * guess.duration / shot.duration
    ticks = np.rint((guessed - ref.span.start) / ref.step).astype(np.intp) + shifts[:, None]
    ticks = ticks.clip(0, len(ref.track) - 1)
    sides = query.thumbnails(times.tolist()), ref.track[ticks.min() : ticks.max() + 1]
    own, theirs = map(_detail, on_one_grid(transform, *sides, transform.clear(query.clear, ref.clear)))
    fits, straying = _fits(own, theirs[ticks - ticks.min()])
    best = (fits - _CLEAR_GAIN * (shifts != 0)).argmax()
    return Place(int(shifts[best]), float(fits[best]), float(straying[best]))


def _detail(cells: Floats) -> Floats:
    return resample(cells, *map(detail_filter, cells.shape[1:])).reshape(len(cells), -1)


def _fits(own: Floats, choices: Floats) -> tuple[Floats, Floats]:
    """For (frames, cells) and each of (choices, frames, cells): a log likelihood, and how alike they stray."""
    look, looks = own.mean(axis=0), choices.mean(axis=1)
    gains = looks @ look / (np.einsum("oc,oc->o", looks, looks) + 1e-6)
    unlikeness = np.abs(look - gains[:, None] * looks).mean(axis=1)
    own, choices = own - look, choices - looks[:, None]
    drift = np.linspace(-1, 1, len(own), dtype=np.float32)[:, None]
    drift /= np.linalg.norm(drift)
    from_mean = _correlations(own, choices)
    from_drift = _correlations(own - drift * (drift.T @ own), choices - drift * (drift.T @ choices))
    unexplained = np.prod(1.0001 - np.maximum([from_mean, from_drift], 0) ** 2, axis=0)
    return -np.log(unexplained) - 2 * _LOOK_WEIGHT * np.log(unlikeness + 1e-3), from_mean


def _correlations(own: Floats, choices: Floats) -> Floats:
    own, choices = soften(own), soften(choices)
    possible = np.sqrt(np.einsum("tc,tc->c", own, own) * np.einsum("otc,otc->oc", choices, choices)).sum(axis=1)
    return np.asarray(choices.reshape(len(choices), -1) @ own.ravel() / (possible + 1e-6))
