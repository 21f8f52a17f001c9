"""The concepts that one keyframe shows: objects, by the network's own classifier, and facts about its light."""

from collections.abc import Mapping

import cv2
import numpy as np
from numpy.typing import NDArray

from clipmatch_services.common.pictures import Picture
from clipmatch_services.common.vocabulary import DARK, MONOCHROME, object_classes

_LEAST_PROBABILITY = 0.5  # summed over the classes that a word covers
# A word of very many classes, such as dog, also gathers the classifier's doubt about things that it does not know.
_WIDE_CLASSES, _LEAST_WIDE_PROBABILITY = 100, 0.7
_DARK_LEVEL = 40  # mean grey
_GREY_CHROMA = 12  # between a pixel's largest and smallest channel
_COLOURED_SHARE = 0.02  # a channel's logo does not make a film a colour film


class ObjectClassifier:
    """The head of the network. It costs little, as the descriptor has already run all that comes before it."""

    def __init__(self, weights: Mapping[str, NDArray[np.float32]]) -> None:
        self._hidden, self._hidden_bias = weights["conv_head.weight"][:, :, 0, 0], weights["conv_head.bias"]
        self._classes, self._class_bias = weights["classifier.weight"], weights["classifier.bias"]
        self.terms = list(object_classes())
        self._covered = np.concatenate(list(object_classes().values()))
        self._firsts = np.cumsum([0, *map(len, object_classes().values())])[:-1]
        classes = [set(numbers) for numbers in object_classes().values()]
        self._wide = [term for term, numbers in enumerate(classes) if len(numbers) >= _WIDE_CLASSES]
        self._is_under_wide = np.array([[numbers <= classes[wide] for numbers in classes] for wide in self._wide])

    def probabilities(self, last_stages: NDArray[np.float32]) -> NDArray[np.float32]:
        """Of each term, for each row of the last stage's mean outputs."""
        hidden = self._hidden @ last_stages.T + self._hidden_bias[:, None]
        hidden *= np.clip(hidden / 6 + 0.5, 0, 1)
        scores = self._classes @ hidden + self._class_bias[:, None]
        odds = np.exp(scores - scores.max(axis=0))
        return np.asarray((np.add.reduceat(odds[self._covered], self._firsts) / odds.sum(axis=0)).T, np.float32)

    def objects(self, last_stages: NDArray[np.float32]) -> list[list[str]]:
        """A beagle is always a dog and an animal too: where a broader word is in doubt, so are those under it."""
        probabilities = self.probabilities(last_stages)
        is_doubted = (probabilities[:, self._wide] < _LEAST_WIDE_PROBABILITY) @ self._is_under_wide
        likely = (probabilities >= _LEAST_PROBABILITY) & ~is_doubted
        return [[self.terms[number] for number in np.flatnonzero(row)] for row in likely]


def light(picture: Picture) -> list[str]:
    """A dark picture has little colour whatever it was shot on, so it is never called monochrome."""
    blue, green, red = cv2.split(cv2.resize(picture, (32, 32), interpolation=cv2.INTER_NEAREST))
    brightest = cv2.max(cv2.max(blue, green), red)
    if cv2.mean(brightest)[0] < _DARK_LEVEL:
        return [DARK]
    chroma = cv2.subtract(brightest, cv2.min(cv2.min(blue, green), red))
    return [MONOCHROME] if np.count_nonzero(chroma > _GREY_CHROMA) < _COLOURED_SHARE * chroma.size else []
