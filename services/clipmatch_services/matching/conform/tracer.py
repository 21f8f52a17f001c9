"""Finds the sources of an edit, window by window."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clipmatch.v1.media_pb2 import Header
from clipmatch_services.matching.assemble.nms import non_maximum_suppression
from clipmatch_services.matching.assemble.sources import Source, choose_sources
from clipmatch_services.matching.config import FINGERPRINT, PROBE, TRACE, Settings
from clipmatch_services.matching.conform.cadence import at_their_cadence
from clipmatch_services.matching.conform.edges import fitted_to_shots
from clipmatch_services.matching.conform.preference import Preference
from clipmatch_services.matching.conform.streaming import sources_in_order
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.pipeline import Matcher
from clipmatch_services.matching.reference import Content, Neighbour, Reading, Reference
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.spans import MIN_GAP, Span, gaps, union

NewMatcher = Callable[[Reference, Settings], Matcher]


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

    def __init__(self, library: Reference, edit: Header, prefer: Sequence[str], new_matcher: NewMatcher) -> None:
        self._library, self._edit, self._preference = library, edit, Preference(prefer)
        self._others = _Only(library, lambda content: not self._is_as_long(content))
        as_long = _Only(library, self._is_as_long)
        self._matcher, self._as_long_matcher = new_matcher(self._others, TRACE), new_matcher(as_long, TRACE)
        self._probe, self._as_long_probe = new_matcher(self._others, PROBE), new_matcher(as_long, PROBE)
        self._has_sources = False
        self._itself: list[MatchedSegment] = []
        self.counts = self._matcher.counts

    def trace(self, windows: Iterable[FingerprintWindow]) -> Iterator[Source]:
        """The edit's own file is its source only if the library holds no other."""
        source = None
        for source in sources_in_order(windows, self._segments, self._preference):
            yield source
        if not source:
            yield from choose_sources(non_maximum_suppression(self._itself), TRACE.assemble)

    def _segments(self, window: FingerprintWindow) -> list[MatchedSegment]:
        found, as_long = [], self._as_a_whole_copy(window)
        if not as_long:
            found = self._matcher.segments(window)
            as_long = self._as_long_matcher.segments(window) if self._others.has_hidden_any else []
            self._has_sources |= bool(found)
        self._itself += (
            segment for segment in as_long if is_the_file(segment.content, self._edit) and is_in_step(segment)
        )
        as_long = [segment for segment in as_long if not is_the_file(segment.content, self._edit)]
        found += (segment for segment in as_long if not is_in_step(segment))
        # An untouched copy of one whole video has no other source, and is no edit.
        if _share(found, window) < 0.5:
            found += filter(is_in_step, as_long)
        played = at_their_cadence(found, window, self._library)
        return [fitted_to_shots(segment, window) for segment in played]

    def _as_a_whole_copy(self, window: FingerprintWindow) -> list[MatchedSegment]:
        """The segments of a window that a quick look finds whole in a video of its length, and nowhere else."""
        if self._has_sources:
            return []
        glance = window.with_one_view([window.span])
        segments = self._as_long_probe.segments(glance)
        is_whole = not gaps(window.span, [segment.query for segment in segments if is_in_step(segment)])
        return segments if is_whole and not self._probe.segments(glance) else []

    def _is_as_long(self, content: Content) -> bool:
        return is_the_file(content, self._edit) or (
            content.duration > 0 and abs(content.duration - self._edit.claimed_duration) <= MIN_GAP
        )


def is_the_file(content: Content, edit: Header) -> bool:
    return bool(edit.content_hash) and content.videos[0].header.content_hash == edit.content_hash


def _share(segments: list[MatchedSegment], window: FingerprintWindow) -> float:
    return sum(span.duration for span in union(segment.query for segment in segments)) / window.span.duration


def is_in_step(segment: MatchedSegment) -> bool:
    return abs(segment.ref.middle - segment.query.middle) <= FINGERPRINT.edge_tolerance
