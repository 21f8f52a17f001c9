"""Asks the index for places whose sound is like the query's."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from clipmatch_services.common.sound_settings import SOUND
from clipmatch_services.common.tracks import SOUND_RATE
from clipmatch_services.matching.reference import Content
from clipmatch_services.matching.sound_window import SoundWindow
from clipmatch_services.matching.spans import Span

SoundReading = Callable[[], SoundWindow | None]

_MARGIN_SECONDS = 2.0  # the verifier compares a place with those this near it


class TimeMap(NamedTuple):
    """A straight line through one moment of the query and one of the reference."""

    query_time: float
    time: float
    rate: float  # seconds of the reference in one of the query

    def ref_times(self, query_times: NDArray[np.float64] | Span) -> NDArray[np.float64]:
        return np.asarray(self.time + (np.asarray(query_times) - self.query_time) * self.rate)

    def ref_span(self, query: Span) -> Span:
        return Span(*self.ref_times(query).tolist())

    def passes(self, other: "TimeMap") -> bool:
        """Whether it goes through the other's moment."""
        expected = self.time + (other.query_time - self.query_time) * self.rate
        return abs(expected - other.time) <= SOUND.slack_rows / SOUND_RATE


@dataclass(frozen=True)
class SoundCandidate:
    content: Content
    line: TimeMap
    significance: float
    pitch: float = 0  # the bands by which the query was lowered to find it

    def surroundings(self, query: Span) -> Span:
        """What must be read of the reference to follow the line through this much of the query."""
        return self.line.ref_span(query).widened(_MARGIN_SECONDS + SOUND.speed_step * query.duration)


class SoundReference(Protocol):
    def similar_sounds(
        self, window: SoundWindow, hurry: bool = False, second_look: bool = False
    ) -> tuple[list[SoundCandidate], int]:
        """The candidates, best first, and the number of clear ones that were left out since there were too many.

        In a hurry, it leaves out what an older library has not indexed yet. A second look tries more keys.
        """

    def read_sounds(self, places: Sequence[tuple[Content, Span]]) -> Iterator[SoundReading]:
        """For each place, in order, a function that gives its sound. Only what is called for costs anything."""
