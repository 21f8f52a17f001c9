"""The concepts that one keyframe shows: objects, by the network's own classifier, and facts about its light."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from clipmatch_services.common.pictures import Picture
from clipmatch_services.common.vocabulary import DARK, MONOCHROME, object_classes
from clipmatch_services.features.model.head import Head

MIN_PROBABILITY = 0.5  # summed over the classes that a word covers
# A word of very many classes, such as dog, also gathers the classifier's doubt about things that it does not know.
_WIDE_CLASSES, MIN_WIDE_PROBABILITY = 100, 0.7
_SAMPLES = 24  # a side
_DARK_LEVEL = 40  # the mean of each pixel's largest channel
_GREY_CHROMA = 12  # between a pixel's largest and smallest channel
_COLOURED_SHARE = 0.02  # a channel's logo does not make a film a colour film


class ObjectClassifier:
    """It costs little, as the copy descriptor has already run all of the network but its head."""

    def __init__(self, weights: Mapping[str, NDArray[np.float32]]) -> None:
        self._head = Head(weights)
        self.terms = list(object_classes())
        self._covered = np.concatenate(list(object_classes().values()))
        self._firsts = np.cumsum([0, *map(len, object_classes().values())])[:-1]
        classes = [set(numbers) for numbers in object_classes().values()]
        self._wide = [term for term, numbers in enumerate(classes) if len(numbers) >= _WIDE_CLASSES]
        self._is_under_wide = np.array([[numbers <= classes[wide] for numbers in classes] for wide in self._wide])

    def probabilities(self, last_stages: NDArray[np.float32]) -> NDArray[np.float32]:
        """Of each term, for each row of the last stage's mean outputs."""
        scores = self._head.logits(last_stages)
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        odds /= odds.sum(axis=1, keepdims=True)
        return np.asarray(np.add.reduceat(odds.take(self._covered, axis=1), self._firsts, axis=1))

    def objects(self, last_stages: NDArray[np.float32]) -> list[list[str]]:
        """A beagle is always a dog and an animal too: where a broader word is in doubt, so are those under it."""
        probabilities = self.probabilities(last_stages)
        is_doubted = (probabilities[:, self._wide] < MIN_WIDE_PROBABILITY) @ self._is_under_wide
        likely = (probabilities >= MIN_PROBABILITY) & ~is_doubted
        return [[self.terms[number] for number in np.flatnonzero(row)] for row in likely]


def light(pictures: Sequence[Picture]) -> list[list[str]]:
    """A dark picture has little colour whatever it was shot on, so it is never called monochrome."""
    samples = [cv2.resize(picture, (_SAMPLES, _SAMPLES), interpolation=cv2.INTER_NEAREST) for picture in pictures]
    planes = np.array(samples).reshape(-1, _SAMPLES**2, 3).transpose(2, 0, 1).copy()
    brightest = planes.max(axis=0)
    is_dark = brightest.mean(axis=1) < _DARK_LEVEL
    is_grey = (brightest - planes.min(axis=0) > _GREY_CHROMA).mean(axis=1) < _COLOURED_SHARE
    return [[DARK] if dark else [MONOCHROME] if grey else [] for dark, grey in zip(is_dark, is_grey, strict=True)]
