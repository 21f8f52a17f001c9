"""Recognises a source that the edit plays frame for frame at another rate, as PAL television plays film.

Over a short shot that differs from real time by only a frame, so all of one video's segments are judged together.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from clipmatch_services.matching.conform.edges import with_edges
from clipmatch_services.matching.differences.overlay import Overlay
from clipmatch_services.matching.findings import Correspondence
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.reference import Reference
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.spans import Span

_MIN_RATE_GAP, _MAX_RATE_GAP = 0.01, 0.06  # nobody plays 30 frames a second one for one at 25
_MAX_SHIFT = 3  # frames
_PHASES = 8  # at which real time is tried within a frame
_REAL_TIME_HANDICAP = 1.05  # with so many more ways to fit, real time gains this much from noise alone
_MAX_FRAMES = 100
_MAX_CELL_ERROR = 8.0  # grey levels


class _Fit(NamedTuple):
    segment: MatchedSegment  # frame for frame
    error: float
    real_time_error: float


def at_their_cadence(
    segments: list[MatchedSegment], edit: FingerprintWindow, reference: Reference
) -> Iterator[MatchedSegment]:
    for _, group in groupby(sorted(segments, key=lambda one: one.content.id), lambda one: one.content.id):
        members = list(group)
        yield from (segment for segment in members if not _may_be_frame_for_frame(segment, edit))
        if doubtful := [segment for segment in members if _may_be_frame_for_frame(segment, edit)]:
            readings = reference.read([(segment.content, segment.ref.widened(1)) for segment in doubtful])
            fits = [_fit(segment, edit, read()) for segment, read in zip(doubtful, readings, strict=True)]
            is_better = sum(fit.error for fit in fits) <= _REAL_TIME_HANDICAP * sum(fit.real_time_error for fit in fits)
            yield from [fit.segment for fit in fits] if is_better else doubtful


def _may_be_frame_for_frame(segment: MatchedSegment, edit: FingerprintWindow) -> bool:
    header = segment.content.videos[0].header
    rate = header.frame_rate_numerator / (header.frame_rate_denominator or 1)
    is_plain = not (segment.reversed or segment.warp or segment.still) and abs(segment.speed - 1) < _MAX_RATE_GAP
    shows_every_tick = len(edit.frame_times) > len(edit.track) * 3 / 4  # a low frame rate is held for several ticks
    return is_plain and shows_every_tick and _MIN_RATE_GAP < abs(rate * edit.step - 1) < _MAX_RATE_GAP


def _fit(segment: MatchedSegment, edit: FingerprintWindow, ref: FingerprintWindow | None) -> _Fit:
    if not ref:
        return _Fit(segment, 0, 0)
    overlay = Overlay(Correspondence(segment.query, segment.ref), edit, ref, segment.transform.matrix)
    overlay.register()
    sides = overlay.fixed.frames[:, overlay.inside], overlay.resampled[:, overlay.inside]
    own, theirs = sides[::-1] if overlay.ref_is_fixed else sides
    frames = np.arange(_MAX_SHIFT, len(own) - _MAX_SHIFT, 1 + len(own) // _MAX_FRAMES)
    if not len(frames):
        return _Fit(segment, 0, 0)

    def errors(step: float, phases: int) -> list[float]:
        """For each place of the source at the edit's middle."""
        shifts = np.arange(-_MAX_SHIFT * phases, _MAX_SHIFT * phases + 1) / phases + len(theirs) // 2
        paths = np.floor(shifts[:, None] + (frames - len(own) // 2) * step + 1e-6).astype(int).clip(0, len(theirs) - 1)
        return [
            float(np.minimum(np.abs(own[frames] - theirs[path]), _MAX_CELL_ERROR).mean(axis=1).sum()) for path in paths
        ]

    one_for_one = errors(1, 1)
    first = int(np.searchsorted(ref.frame_times, overlay.ref.times[0])) + len(theirs) // 2 - len(own) // 2
    first = int(np.clip(first + np.argmin(one_for_one) - _MAX_SHIFT, 0, len(ref.frame_times) - 1))
    stop = min(first + len(own), len(ref.frame_times))
    span = Span(*np.append(ref.frame_times, ref.span.end)[[first, stop]].tolist())
    played = with_edges(segment, segment.query, span, range(ref.first_frame + first, ref.first_frame + stop))
    return _Fit(
        replace(played, speed=edit.step / ref.step), min(one_for_one), min(errors(edit.step / ref.step, _PHASES))
    )
