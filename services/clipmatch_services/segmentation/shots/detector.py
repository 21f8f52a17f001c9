"""Finds where shots begin, and how, in a stream of thumbnails.

The classifier sees samples: the frames brought to about 25 a second, by skipping some at a high rate and repeating
them at a low one. A verdict depends only on the samples near it, never on when it was asked for.
"""

import math
from itertools import count
from typing import Any, NamedTuple, TypeAlias

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from clipmatch.v1 import media_pb2
from clipmatch_services.segmentation.decode.pictures import THUMBNAIL, Grey, Picture, is_blank
from clipmatch_services.segmentation.shots import classifier, slices
from clipmatch_services.segmentation.shots.classifier import CUT, FIRST_KIND, INSIDE, KINDS, MIDDLE
from clipmatch_services.segmentation.shots.pushes import find_pushes
from clipmatch_services.segmentation.shots.slices import Floats
from clipmatch_services.segmentation.shots.slides import SLIDE_LEVELS, STILL_LEVELS, changes_beside_inset

_SAMPLE_RATE = 25
_MIN_STEP = 0.03  # seconds: 30 frames a second are all kept, 50 and 60 are halved
_PEAK_REACH = 8  # samples on either side that the middle of a gradual transition must top
_CUT_REACH = 2
_SCORE_REACH = slices.REACH + classifier.REACH
REACH = _SCORE_REACH + _PEAK_REACH  # samples on either side that a verdict depends on

_LIKELY = 0.5
_FAINT_CUT, _SURE_CUT, _PLAIN_CUT = 0.03, 0.4, 0.98
_SURE_MIDDLE = 0.4  # the middle of a long transition is hard to place
_SURE_INSIDE = 0.97  # gradual transitions are far rarer in films than in training
_CHANCE_SLANT = 1.5  # what motion alone often draws
_DISSOLVE_SOFT_SLANT, _CHANCE_SOFT_SLANT = 0.5, 0.6  # the most that a dissolve shows, and that motion often does
_SOFT_SLANT_WEIGHT = 8  # in logits
_OVER = 0.15  # a gradual transition is over, and another may come, once its score has fallen to this
_MIN_FADE = 0.3  # seconds that a picture is given to come up
_MIN_LEAD_IN = 0.7  # seconds: a blend this soon in a shot is its own flourish, such as a title sliding in
_MAX_LEADER = 1.0  # seconds of blank that belong to the shot which fades in from them

# A slide may differ from the last in one word. It counts as a shot if nothing else stirs for this long.
_STILL_BEFORE, _STILL_AFTER = 40, 32  # samples: more than the tick of a clock

Kind: TypeAlias = "media_pb2.Transition.ValueType"


class Boundary(NamedTuple):
    frame: int  # the first of the new shot
    transition: Kind
    clear: float  # the time by which the transition is over


class _Sample(NamedTuple):
    frame: int  # of the frames since the last sample, the one that changed most
    time: float
    thumbnail: Grey
    stir: float  # the largest change of any pixel since the last sample


class ShotDetector:
    def __init__(self, first_frame: int = 0, delay: int = REACH) -> None:
        """A verdict waits for `delay` more samples. The picture is taken to freeze for the rest of its reach."""
        self._delay = delay
        self._samples: list[_Sample] = []  # the undecided, after REACH of history
        self._frames = first_frame
        self._skipped: list[Picture] = []
        self._sampled_time = -math.inf
        self._armed = True
        self._inside_since: float | None = None
        self._shot_start = _Sample(first_frame, 0.0, np.zeros(0, np.uint8), 0)
        self._shot_is_blank = True

    def add(self, picture: Picture) -> None:
        self._frames += 1
        gap = picture.time - self._sampled_time
        if gap < _MIN_STEP:
            self._skipped.append(picture)
            return
        self._sampled_time = picture.time
        if not self._samples:
            self._samples = [_Sample(self._frames - 1, picture.time, picture.thumbnail, 0)] * (REACH + 1)
            return
        last = self._samples[-1]
        if gap > 1.9 / _SAMPLE_RATE:
            self._samples += [last._replace(stir=0)] * min(int(gap * _SAMPLE_RATE - 0.9), REACH)
        frame, time = (
            self._sharpest_change(last.thumbnail, picture) if self._skipped else (self._frames - 1, picture.time)
        )
        stir = cv2.norm(picture.thumbnail, last.thumbnail, cv2.NORM_INF)
        self._samples.append(_Sample(frame, time, picture.thumbnail, stir))

    @property
    def decidable(self) -> int:
        """How many frames, from the first, `decide` has or would have a verdict on."""
        return self._samples[-self._delay - 1].frame + 1 if self._samples else 0

    def decide(self, final: bool = False) -> list[Boundary]:
        """The boundaries that have not been returned yet. `final` says that no more frames will come."""
        delay = 0 if final else self._delay
        if len(self._samples) <= REACH + delay:
            return []
        if final and self._frames == self._shot_start.frame + 1:  # an image
            return []
        samples = self._samples + [self._samples[-1]._replace(stir=0)] * (REACH - delay)
        self._samples = self._samples[-REACH - delay :]
        logits = _logits(samples)
        scores = classifier.probabilities(logits)
        frames, steps, moved = _changes(samples)
        slide_changes = _slide_changes(samples)
        slide_changes[changes_beside_inset(frames, steps, moved)] = True
        cuts = _peaks(logits[:, CUT], _CUT_REACH, _SURE_CUT) | slide_changes[_SCORE_REACH:-_SCORE_REACH]
        middles = _peaks(logits[:, MIDDLE], _PEAK_REACH, _SURE_MIDDLE) & (_nearby_most(cuts, _PEAK_REACH) == 0)
        kinds = {row: _gradual_kind(samples, logits, row) for row in np.flatnonzero(middles).tolist()}
        for row in np.flatnonzero(_peaks(logits[:, CUT], _CUT_REACH, _FAINT_CUT) & ~cuts).tolist():
            if _PEAK_REACH <= row < len(cuts) - _PEAK_REACH:
                cuts[row] = _hides_cut(samples, scores[:, CUT], row)
        for push in find_pushes(frames, moved):  # the classifier knows none, and may have found cuts in one
            first, middle, last = (at - _SCORE_REACH for at in push)
            cuts[max(first, 0) : max(last + 1, 0)] = False
            kinds = {row: kind for row, kind in kinds.items() if not first <= row <= last}
            kinds[middle] = media_pb2.TRANSITION_WIPE
            scores[max(first, 0) : max(last + 1, 0), INSIDE] = 1
        rows = list(zip(samples[_SCORE_REACH:], scores.tolist(), cuts.tolist(), map(kinds.get, count()), strict=False))
        verdicts = (self._judge(*row) for row in rows[_PEAK_REACH:-_PEAK_REACH])
        return [boundary for boundary in verdicts if boundary]

    def _sharpest_change(self, before: Grey, picture: Picture) -> tuple[int, float]:
        pictures, self._skipped = [*self._skipped, picture], []
        earlier = [before, *(skipped.thumbnail for skipped in pictures)]
        changes = [cv2.norm(old, new.thumbnail, cv2.NORM_L1) for old, new in zip(earlier, pictures, strict=False)]
        index = changes.index(max(changes))
        return self._frames - len(pictures) + index, pictures[index].time

    def _judge(self, sample: _Sample, scores: list[float], is_cut: bool, gradual: "Kind | None") -> Boundary | None:
        if scores[INSIDE] < _LIKELY:
            self._inside_since = None
        elif self._inside_since is None:
            self._inside_since = sample.time
        boundary = None
        if is_cut:
            boundary = Boundary(sample.frame, media_pb2.TRANSITION_CUT, sample.time)
        elif gradual and self._armed:
            self._armed = False
            boundary = self._gradual(sample, gradual)
        self._armed |= scores[MIDDLE] < _OVER
        if boundary and sample.frame > self._shot_start.frame:
            self._shot_start, self._shot_is_blank, self._inside_since = sample, True, None
            return boundary
        self._shot_is_blank = self._shot_is_blank and (is_blank(sample.thumbnail) or scores[MIDDLE] > _OVER)
        return None

    def _gradual(self, sample: _Sample, kind: Kind) -> Boundary | None:
        age = sample.time - self._shot_start.time
        if self._shot_is_blank and age < _MAX_LEADER:
            return None
        if age < _MIN_LEAD_IN and self._shot_start.frame and kind != media_pb2.TRANSITION_FADE:
            return None
        # Its second half is taken to be as long as its first, since its end may not be in sight yet.
        half = 0.0 if self._inside_since is None else sample.time - self._inside_since
        if kind == media_pb2.TRANSITION_FADE:
            half = min(max(half, _MIN_FADE), _MAX_LEADER)
        return Boundary(sample.frame, kind, sample.time + half)


def _changes(samples: list[_Sample]) -> tuple[Grey, Grey, NDArray[np.float64]]:
    """The thumbnails, how much each pixel changed from the sample before, and the share of pixels that did."""
    stacked = np.concatenate([sample.thumbnail for sample in (samples[0], *samples)]).reshape(len(samples) + 1, -1)
    steps = np.asarray(cv2.absdiff(stacked[1:], stacked[:-1]), np.uint8)
    moved = cv2.reduce(cv2.threshold(steps, STILL_LEVELS, 1, cv2.THRESH_BINARY)[1], 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S)
    shape = -1, THUMBNAIL, THUMBNAIL
    return stacked[1:].reshape(shape), steps.reshape(shape), np.asarray(moved.ravel() / THUMBNAIL**2, np.float64)


def _small_frames(samples: list[_Sample]) -> Grey:
    stacked = np.concatenate([sample.thumbnail for sample in samples])
    halved = cv2.resize(stacked, (slices.SIDE, len(samples) * slices.SIDE))
    return np.asarray(halved, np.uint8).reshape(-1, slices.SIDE, slices.SIDE)


def _logits(samples: list[_Sample]) -> Floats:
    return classifier.activations(slices.seam_measures(_small_frames(samples)), classifier.trained_layers())[-1]


def _hides_cut(samples: list[_Sample], cut_scores: Floats, row: int) -> bool:
    """A frame or two of something else between two shots passes for a flash. Without them, the cut is plain."""
    rivals = [other for other in range(row - _CUT_REACH, row + _CUT_REACH + 1) if other != row]
    rival = max(rivals, key=cut_scores.__getitem__)
    if cut_scores[rival] < _FAINT_CUT / 10:
        return False
    first, last = sorted((row, rival))
    joined = samples[first : first + _SCORE_REACH] + samples[last + _SCORE_REACH : last + 2 * _SCORE_REACH + 1]
    return bool(classifier.probabilities(_logits(joined))[0, CUT] > _PLAIN_CUT)


def _gradual_kind(samples: list[_Sample], logits: Floats, row: int) -> "Kind | None":
    """Of the transition at a likely middle, if it is sure. The classifier is shy of wipes, so a slant counts too."""
    inside = logits[max(row - _CUT_REACH, 0) : row + _CUT_REACH + 1, INSIDE].max()
    kind = KINDS[logits[row, FIRST_KIND:].argmax()]
    middle, reach = row + _SCORE_REACH, slices.REACH + 3
    frames = _small_frames(samples[middle - reach : middle + reach + 1])
    soft_slant = slices.soft_slant(frames)
    if kind == media_pb2.TRANSITION_DISSOLVE and soft_slant > _DISSOLVE_SOFT_SLANT:
        kind = media_pb2.TRANSITION_WIPE
    if kind == media_pb2.TRANSITION_WIPE:
        soft_evidence = _SOFT_SLANT_WEIGHT * (soft_slant - _CHANCE_SOFT_SLANT)
        inside += max(slices.clearest_slant(frames) - _CHANCE_SLANT, soft_evidence, 0)
    return kind if classifier.probabilities(inside) > _SURE_INSIDE else None


def _nearby_most(values: NDArray[Any], reach: int) -> Floats:
    windows = sliding_window_view(np.pad(values, reach, "edge"), 2 * reach + 1)
    return np.asarray(windows.max(axis=1), np.float32)


def _peaks(logits: Floats, reach: int, least: float) -> NDArray[np.bool_]:
    return np.asarray((classifier.probabilities(logits) > least) & (logits == _nearby_most(logits, reach)))


def _slide_changes(samples: list[_Sample]) -> NDArray[np.bool_]:
    stir = np.array([sample.stir for sample in samples])
    stirrings = np.convolve(stir > STILL_LEVELS, np.ones(_STILL_BEFORE + 1 + _STILL_AFTER))[_STILL_AFTER:]
    return np.asarray((stir >= SLIDE_LEVELS) & (stirrings[: len(stir)] == 1))
