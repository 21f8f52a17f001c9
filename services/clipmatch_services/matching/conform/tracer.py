"""Finds the sources of an edit, window by window."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clipmatch.v1.media_pb2 import Header
from clipmatch_services.matching.assemble.sources import Source
from clipmatch_services.matching.config import FINGERPRINT
from clipmatch_services.matching.conform.cadence import at_their_cadence
from clipmatch_services.matching.conform.edges import fitted_to_shots
from clipmatch_services.matching.conform.preference import Preference
from clipmatch_services.matching.conform.streaming import sources_in_order
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.pipeline import Matcher
from clipmatch_services.matching.reference import Content, Neighbour, Reading, Reference
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.spans import MIN_GAP, Span, union


@dataclass
class _Only:
    """Some of a library's videos."""

    library: Reference
    admits: Callable[[Content], bool]
    has_hidden_any: bool = False

    def nearest(self, vectors: NDArray[np.float16], count: int, min_cosine: float) -> list[Neighbour]:
        found = self.library.nearest(vectors, count, min_cosine)
        admitted = [neighbour for neighbour in found if self.admits(neighbour.content)]
        self.has_hidden_any |= len(admitted) < len(found)
        return admitted

    def read(self, places: Sequence[tuple[Content, Span]], pictures: bool = False) -> Iterator[Reading]:
        return self.library.read(places, pictures)


class Tracer:
    """The library may hold the edit itself, which would explain every shot and so hide their sources.

    Videos of the edit's length are therefore searched apart from the rest.
    """

    def __init__(
        self, library: Reference, edit: Header, prefer: Sequence[str], new_matcher: Callable[[Reference], Matcher]
    ) -> None:
        self._library, self._edit, self._preference = library, edit, Preference(prefer)
        self._others = _Only(library, lambda content: not self._is_as_long(content))
        self._matcher, self._as_long_matcher = new_matcher(self._others), new_matcher(_Only(library, self._is_as_long))
        self.counts = self._matcher.counts

    def trace(self, windows: Iterable[FingerprintWindow]) -> Iterator[Source]:
        return sources_in_order(windows, self._segments, self._preference)

    def _segments(self, window: FingerprintWindow) -> list[MatchedSegment]:
        found = self._matcher.segments(window)
        if self._others.has_hidden_any:
            as_long = self._as_long_matcher.segments(window)
            found += [segment for segment in as_long if not is_in_step(segment)]
            # An untouched copy of one whole video has no other source, and is no edit.
            if sum(span.duration for span in union(segment.query for segment in found)) < window.span.duration / 2:
                found += [
                    segment
                    for segment in as_long
                    if is_in_step(segment) and not is_the_file(segment.content, self._edit)
                ]
        played = at_their_cadence(found, window, self._library)
        return [fitted_to_shots(segment, window) for segment in played]

    def _is_as_long(self, content: Content) -> bool:
        return is_the_file(content, self._edit) or (
            content.duration > 0 and abs(content.duration - self._edit.claimed_duration) <= MIN_GAP
        )


def is_the_file(content: Content, edit: Header) -> bool:
    return 0 < content.videos[0].header.size_bytes == edit.size_bytes


def is_in_step(segment: MatchedSegment) -> bool:
    return abs(segment.ref.middle - segment.query.middle) <= FINGERPRINT.edge_tolerance
