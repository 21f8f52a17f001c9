"""Compares the sound of a segment at its own offset, phrase by phrase."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from clipmatch_services.common.tracks import SILENCE_DECIBELS, SOUND_RATE, STEPS_PER_DECIBEL
from clipmatch_services.matching.findings import Correspondence, Findings, SoundChange, SoundFindings, SoundKind
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.sound_window import SoundWindow, runs
from clipmatch_services.matching.spans import Span

Heard = FingerprintWindow | SoundWindow
Levels = NDArray[np.float64]  # decibels, as (row, band)

_SILENT_DECIBELS = -75.0
_AUDIBLE_DECIBELS = -55.0  # only a louder sound is missed when the other side is silent
_RANGE_DECIBELS = 35.0  # below the whole sound's level; codecs disagree about anything quieter
_MAX_OFFSET_ROWS = 2 * SOUND_RATE
_MIN_OFFSET_SECONDS = 0.06  # encoders and changes of frame rate move the sound by up to so much
_MIN_PEAK_SCORE = 6.0  # standard deviations of the correlation of unrelated sounds
_EDGE_SECONDS = 0.12
_PHRASE_ROWS = 20  # a changed word or two
_MAX_ERROR = 2.0  # decibels, in a phrase that is the same
_MAX_COLOURING = 6.0  # decibels; an equaliser changes the bands' balance less than another sound does
_MAX_COMPRESSION = 15.0  # decibels from the usual gain
_MIN_SAME_CORRELATION = 0.85


def compare_sound(place: Correspondence, query: Heard, ref: Heard, likely_offset: float = 0) -> SoundFindings:
    """A brief or quiet stretch cannot tell its own offset, and takes the likely one."""
    if not (query.sound.any() or ref.sound.any()):
        return SoundFindings()
    edge = min(_EDGE_SECONDS, place.query.duration / 4)
    times = np.arange(place.query.start + edge, place.query.end - edge, 1 / SOUND_RATE)
    if len(times) < 3 or len(query.frame_times) == 1 or len(ref.frame_times) == 1:
        return SoundFindings()
    # The query's own rows need no interpolation.
    times = query.sound_start + (np.floor((times - query.sound_start) * SOUND_RATE) + 0.5) / SOUND_RATE
    ref_times, own = place.ref_time(times), _levels(query, times)
    is_heard = min(own.max(), _levels(ref, ref_times).max()) > _SILENT_DECIBELS
    offset = likely_offset + (_offset(own, ref, ref_times + likely_offset) if is_heard else 0)
    heard = ref.sound_start + edge, ref.sound_start + len(ref.sound) / SOUND_RATE - edge
    kept = (ref_times + offset >= heard[0]) & (ref_times + offset <= heard[1])
    if kept.sum() < 3:
        return SoundFindings()
    own, ref_times = own[kept], ref_times[kept]
    nearby = _levels(ref, np.add.outer(np.array([0, -0.5, 0.5]) / SOUND_RATE + offset, ref_times))
    changes = tuple(_changes(own, nearby, ref_times, place.ref))
    is_shared = is_heard and changes != ((place.ref, SoundKind.REPLACED),)
    is_shifted = is_shared and abs(offset) >= _MIN_OFFSET_SECONDS
    return SoundFindings(is_heard, round(offset, 2) if is_shifted else 0, changes)


def of_the_same_recording(place: Correspondence, query: SoundWindow, ref: SoundWindow, is_warped: bool) -> Findings:
    """For a segment that was matched by its sound. Another speed or pitch moves the levels, and hides any change."""
    changes = compare_sound(place, query, ref).changes
    is_uncertain = is_warped and bool(changes)
    # Alignment leaves out other sound, so here the recording lies under whatever is heard.
    mixed = (SoundChange(span, SoundKind.MIXED if kind == SoundKind.REPLACED else kind) for span, kind in changes)
    sound = SoundFindings(is_heard=True, changes=() if is_uncertain else tuple(mixed))
    return Findings(place.query.duration, by_sound=True, is_uncertain=is_uncertain, sound=sound)


def _levels(window: Heard, times: Levels) -> Levels:
    rows = ((times - window.sound_start) * SOUND_RATE - 0.5).clip(0, max(len(window.sound) - 1, 0))
    sound = np.pad(window.sound, ((0, 2), (0, 0)))
    before, share = rows.astype(np.intp), rows[..., None] % 1
    return np.asarray((sound[before] * (1 - share) + sound[before + 1] * share) / STEPS_PER_DECIBEL + SILENCE_DECIBELS)


def _offset(own: Levels, ref: Heard, times: Levels) -> float:
    """How much later the reference's sound fits best, or 0 if it fits nowhere."""
    step = (times[-1] - times[0]) / (len(times) - 1)
    around = times[0] + np.arange(-_MAX_OFFSET_ROWS, len(times) + _MAX_OFFSET_ROWS) * step
    pattern = _fluctuation(_above_floor(own))
    shifted = sliding_window_view(_fluctuation(_above_floor(_levels(ref, around))), len(times), axis=0)
    if _correlation(pattern, shifted[_MAX_OFFSET_ROWS].T) > _MIN_SAME_CORRELATION:
        return 0.0
    energies = np.einsum("obt,obt->o", shifted, shifted) * (pattern**2).sum()
    correlations = np.einsum("obt,tb->o", shifted, pattern) / np.sqrt(energies + 1e-9)
    # Music repeats itself, so of two offsets that fit alike the smaller is taken.
    shifts = np.arange(-_MAX_OFFSET_ROWS, _MAX_OFFSET_ROWS + 1)
    best = int((correlations - 0.1 * np.abs(shifts) / _MAX_OFFSET_ROWS).argmax())
    if correlations[best] < _chance(len(times)):
        return 0.0
    offsets = shifts[best] * step + np.arange(-0.03, 0.031, 0.01)
    fits = [_correlation(pattern, _fluctuation(_above_floor(_levels(ref, times + offset)))) for offset in offsets]
    return float(offsets[np.argmax(fits)])


def _chance(rows: int) -> float:
    """A correlation that unrelated sounds do not reach. The bands of a row vary in about three independent ways."""
    return min(float(_MIN_PEAK_SCORE / np.sqrt(3 * rows)), _MIN_SAME_CORRELATION)


def _changes(own: Levels, nearby: Levels, times: Levels, whole: Span) -> Iterator[SoundChange]:
    """`nearby` has the reference's levels at each row's time, and half a row before and after."""
    kinds = np.full(len(own), -1)
    peaks = own.max(axis=1), nearby[0].max(axis=1)
    for kind, silent, other in ((SoundKind.MUTED, peaks[1], peaks[0]), (SoundKind.ADDED, *peaks)):
        for rows in runs(silent <= _SILENT_DECIBELS):
            is_missed = (other[rows] > _AUDIBLE_DECIBELS).sum() >= min(_PHRASE_ROWS, len(own)) / 2
            if is_missed:  # a row hears a little of its neighbours
                kinds[max(rows.start - 2, 0) : rows.stop + 2] = kind
    heard = (kinds < 0) & (np.maximum(*peaks) > _SILENT_DECIBELS)
    if heard.sum() >= 3 and min(peak[heard].max() for peak in peaks) > _SILENT_DECIBELS:
        kinds[heard] = _unlike_phrases(own[heard], nearby[:, heard])
    for kind in SoundKind:
        for rows in runs(kinds == kind):
            start, end = sorted((float(times[rows.start]), float(times[rows.stop - 1])))
            yield SoundChange(
                Span(start if rows.start else whole.start, end if rows.stop < len(own) else whole.end), kind
            )


def _unlike_phrases(own: Levels, nearby: Levels) -> NDArray[np.int_]:
    """The kind of change at each row, or -1."""
    theirs = nearby[0]
    floors = [_loudness(levels) - _RANGE_DECIBELS for levels in (own, theirs)]
    # Each band's gain is its commonest difference, which holds even where other sound covers much of it.
    gains = _commonest(theirs - own, (own > floors[0]) & (theirs > floors[1]))
    floor = np.maximum(floors[0], floors[1] - gains)
    nearby = nearby - gains - _compression(own, theirs - gains)
    own, nearby = np.maximum(own, floor), np.maximum(nearby, floor)
    slack = np.ptp(nearby, axis=0) / 4  # the level may peak between two rows
    errors = own - own.clip(nearby.min(axis=0) - slack, nearby.max(axis=0) + slack)
    patterns = _fluctuation(own), _fluctuation(nearby[0])
    products, *energies = (_by_phrase(a * b) for a, b in (patterns, patterns[:1] * 2, patterns[1:] * 2))
    follows = products > _MIN_SAME_CORRELATION * np.sqrt(energies[0] * energies[1])
    is_unlike = ((_by_phrase(errors**2) > _MAX_ERROR**2) | (gains.std() > _MAX_COLOURING)) & ~follows
    kinds = np.full(len(own), -1)
    for rows in runs(_closed(is_unlike)):
        if rows.stop - rows.start >= min(_PHRASE_ROWS / 2, len(own)):
            # The phrases at either end reach into unchanged sound.
            margin = min(_PHRASE_ROWS // 2, (rows.stop - rows.start) // 3)
            inner = slice(rows.start + margin, rows.stop - margin)
            # Other music with the same beat rises and falls alike, but in all bands at once.
            shapes = (pattern[inner] - pattern[inner].mean(axis=1, keepdims=True) for pattern in patterns)
            shows_through = _correlation(*shapes) > _chance(inner.stop - inner.start) / 2
            kinds[rows] = SoundKind.MIXED if shows_through else SoundKind.REPLACED
    return kinds


def _compression(own: Levels, theirs: Levels) -> Levels:
    """The gain of each row. Broadcasters even out the loudness, which raises or lowers all the bands together."""
    return np.asarray(np.median(theirs - own, axis=1, keepdims=True).clip(-_MAX_COMPRESSION, _MAX_COMPRESSION))


def _commonest(differences: Levels, usable: NDArray[np.bool_]) -> Levels:
    """For each band, the middle of the narrowest range that holds a third of its differences."""
    found = np.full(differences.shape[1], np.nan)
    for band in np.flatnonzero(usable.sum(axis=0) >= 3):
        values = np.sort(differences[usable[:, band], band])
        third = len(values) // 3
        found[band] = values[(values[third:] - values[:-third]).argmin() + third // 2]
    known = ~np.isnan(found)
    return np.where(known, found, np.median(found[known]) if known.any() else np.median(differences))


def _loudness(levels: Levels) -> float:
    return float(10 * np.log10((10 ** (levels / 10)).sum(axis=-1).mean()))


def _above_floor(levels: Levels) -> Levels:
    return np.asarray(np.maximum(levels, _loudness(levels) - _RANGE_DECIBELS))


def _fluctuation(levels: Levels) -> Levels:
    """The quick rises and falls of each band, which no change of volume or tone alters. No one onset may rule."""
    return np.asarray(np.tanh((levels - cv2.blur(levels, (1, 7))) / 4))


def _correlation(first: Levels, second: Levels) -> float:
    return float((first * second).sum() / np.sqrt((first**2).sum() * (second**2).sum() + 1e-9))


def _by_phrase(values: Levels) -> Levels:
    return np.asarray(cv2.blur(values.mean(axis=1, keepdims=True), (1, _PHRASE_ROWS)).ravel().clip(0))


def _closed(rows: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """With its short gaps filled."""
    kernel = np.ones((_PHRASE_ROWS + 1, 1), np.uint8)
    return np.asarray(cv2.morphologyEx(rows.view(np.uint8)[:, None], cv2.MORPH_CLOSE, kernel).ravel() > 0)
