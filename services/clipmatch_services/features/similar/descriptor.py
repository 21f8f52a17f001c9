"""What a descriptor is, and what it is given."""

import importlib
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import cv2
import numpy as np
from numpy.typing import ArrayLike

from clipmatch_services.common.pictures import Picture, decode_jpeg
from clipmatch_services.common.tracks import SoundTrack
from clipmatch_services.common.vectors import Vector, unit
from clipmatch_services.features.copy.borders import is_blank, without_borders
from clipmatch_services.features.similar import descriptors
from clipmatch_services.features.similar.embedding import Embedder

_INDEX_MULTIPLE = 8  # of the dimensions, which the vector index demands


@dataclass(frozen=True)
class Segment:
    """A shot, or a part of a long one or of a sound."""

    start: float
    end: float
    jpegs: Sequence[bytes]
    sound: SoundTrack
    embedder: Callable[[], Embedder]  # loads the network, for the descriptors that use it

    @cached_property
    def frames(self) -> list[Picture]:
        return [decode_jpeg(jpeg) for jpeg in self.jpegs]

    @cached_property
    def pictures(self) -> list[Picture]:
        """The frames that show something, less any borders."""
        pairs = ((frame, grey_of(frame)) for frame in self.frames)
        return [without_borders(grey).cut(frame) for frame, grey in pairs if not is_blank(grey)]

    @cached_property
    def embeddings(self) -> list[Vector]:
        """Kept, since a query may be described both shot by shot and as a whole."""
        return [self.embedder().embed(picture) for picture in self.pictures]


@dataclass(frozen=True)
class Descriptor:
    version: int  # raise it with any change to the numbers: libraries then describe their videos again
    size: int
    rows: Callable[[Segment], Sequence[ArrayLike]]  # to be averaged, such as one for each picture; none for nothing
    bandwidth: float  # the distance between vectors that scores 0.5: about one unrelated pair in twenty is nearer
    # For rows that are compared by distance, and not by angle: about how far they lie from zero.
    radius: float = 0.0
    of_sound: bool = False

    @property
    def dimensions(self) -> int:
        return -(-(self.size + bool(self.radius)) // _INDEX_MULTIPLE) * _INDEX_MULTIPLE

    def vector(self, mean_row: Vector) -> Vector:
        """Of unit length. The inverse stereographic projection gets it there, and keeps neighbourhoods in shape."""
        if self.radius:
            point = mean_row / self.radius
            mean_row = np.append(2 * point, point @ point - 1)
        return unit(np.pad(mean_row, (0, self.dimensions - len(mean_row))))


@cache
def built_in() -> dict[str, Descriptor]:
    names = sorted(module.name for module in pkgutil.iter_modules(descriptors.__path__))
    return {name: importlib.import_module(f"{descriptors.__name__}.{name}").DESCRIPTOR for name in names}


def grey_of(picture: Picture) -> Picture:
    return np.asarray(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), np.uint8)
