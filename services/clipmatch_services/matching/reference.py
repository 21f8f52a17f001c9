"""What matching needs of a library."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from clipmatch.v1 import video_pb2
from clipmatch_services.common.pictures import Box
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.spans import Span

Reading = Callable[[], FingerprintWindow | None]


@dataclass(frozen=True)
class Content:
    """Stored footage, and the videos that are names for it."""

    id: str
    videos: Sequence[video_pb2.Video]

    @property
    def duration(self) -> float:
        return self.videos[0].summary.duration


class Neighbour(NamedTuple):
    """A stored keyframe that is like one of the vectors looked up."""

    vector: int
    content: Content
    time: float
    shot: int
    cosine: float
    region: Box  # of the view that is alike


class Reference(Protocol):
    def nearest(self, vectors: NDArray[np.float16], count: int, min_cosine: float) -> list[Neighbour]: ...

    def read(self, places: Sequence[tuple[Content, Span]], pictures: bool = False) -> Iterator[Reading]:
        """For each place, in order, a function that gives its footage. Only what is called for costs anything."""
