"""Whether matched footage has the same sound."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from clipmatch_services.common.tracks import SILENCE_DECIBELS, SOUND_RATE, STEPS_PER_DECIBEL
from clipmatch_services.matching.findings import SoundVerdict
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.segment import MatchedSegment

_AUDIBLE_DECIBELS = -70.0
_RANGE_DECIBELS = 35.0  # below the loudest band; codecs disagree about anything quieter
_LIP_SYNC = np.arange(-0.2, 0.201, 0.01)  # seconds by which sound and picture may have slipped
_EDGE_SECONDS = 0.12
_PHRASE_SECONDS = 0.8  # a changed word or two
_MAX_RESIDUAL = 3.0  # decibels, in any phrase
_MAX_COLOURING = 6.0  # decibels; an equaliser changes the bands' balance less than another sound does

Levels = NDArray[np.float64]


def compare_sound(segment: MatchedSegment, query: FingerprintWindow, ref: FingerprintWindow) -> SoundVerdict:
    times = np.arange(segment.query.start + _EDGE_SECONDS, segment.query.end - _EDGE_SECONDS, 1 / SOUND_RATE)
    if not len(times):
        return SoundVerdict.ABSENT
    own = _levels(query, times)
    theirs = _levels(ref, np.add.outer(_LIP_SYNC, segment.ref_time(times)))
    if min(own.max(), theirs.max()) < _AUDIBLE_DECIBELS:
        return SoundVerdict.ABSENT
    differences = _above_floor(theirs) - _above_floor(own)
    best = differences[differences.var(axis=1).mean(axis=1).argmin()]
    colouring = np.median(best, axis=0)
    errors = ((best - colouring) ** 2).mean(axis=1)
    worst = sliding_window_view(errors, min(len(errors), round(_PHRASE_SECONDS * SOUND_RATE))).mean(axis=1).max()
    return (
        SoundVerdict.SAME
        if worst**0.5 <= _MAX_RESIDUAL and colouring.std() <= _MAX_COLOURING
        else SoundVerdict.DIFFERENT
    )


def _levels(footage: FingerprintWindow, times: Levels) -> Levels:
    """Each band's decibels at these times."""
    sound = np.pad(footage.sound, ((0, 2), (0, 0))) / STEPS_PER_DECIBEL + SILENCE_DECIBELS
    rows = ((times - footage.sound_start) * SOUND_RATE - 0.5).clip(0, len(footage.sound))
    before, share = rows.astype(np.intp), rows[..., None] % 1
    return np.asarray(sound[before] * (1 - share) + sound[before + 1] * share)


def _above_floor(levels: Levels) -> Levels:
    """Takes the volume out, and what is too quiet to compare."""
    loud = 10 * np.log10((10 ** (levels / 10)).sum(axis=-1).mean())
    return np.asarray(np.maximum(levels - loud, -_RANGE_DECIBELS))
