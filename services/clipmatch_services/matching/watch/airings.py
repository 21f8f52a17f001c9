"""Gathers a stream's verified segments into airings, by picture or by sound."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from dataclasses import replace

from clipmatch.v1 import media_pb2
from clipmatch_services.matching.assemble.assembler import assemble
from clipmatch_services.matching.assemble.nms import non_maximum_suppression
from clipmatch_services.matching.assemble.occurrences import Occurrence
from clipmatch_services.matching.config import FINGERPRINT, LIVE
from clipmatch_services.matching.findings import Correspondence
from clipmatch_services.matching.segment import MatchedSegment, ShotPair
from clipmatch_services.matching.spans import Span
from clipmatch_services.matching.summary import QuerySummary

_MEMORY_SECONDS = LIVE.retrieve.bridge_seconds  # for footage that is too little to count as an airing yet


class AiringTracker(ABC):
    """In its occurrences the clip is the query and the stream is the video, so that they score as a search's do."""

    def __init__(self) -> None:
        self._chunks: list[media_pb2.Chunk] = []
        self._pending: list[MatchedSegment] = []
        self._reported: dict[str, float] = {}  # the end of each clip's latest airing
        self._now = self._verified_at = 0.0

    @abstractmethod
    def _is_over(self, clip: str, airing: Occurrence) -> bool: ...

    def _advance(self, chunk: media_pb2.Chunk, horizon: float) -> None:
        self._now = chunk.end
        self._chunks = [*(old for old in self._chunks if old.end > horizon), chunk]
        self._reported = {clip: end for clip, end in self._reported.items() if end > horizon - _MEMORY_SECONDS}

    def _keep(self, segments: list[MatchedSegment]) -> None:
        found = [each for each in segments if each.query.middle > self._reported.get(each.content.id, 0)]
        self._pending = non_maximum_suppression(
            [*(old for old in self._pending if not _superseded(old, found)), *found]
        )

    def _take(self, final: bool) -> list[Occurrence]:
        by_clip: defaultdict[str, list[MatchedSegment]] = defaultdict(list)
        for segment in self._pending:
            by_clip[segment.content.id].append(segment)
        over, self._pending = [], []
        for clip, segments in by_clip.items():
            on_air = math.inf
            for airing in sorted(self._airings(segments), key=lambda airing: airing.ref):
                if not (final or self._is_over(clip, airing)):
                    on_air = airing.ref.start
                    break
                over.append(airing)
                self._reported[clip] = airing.ref.end
            since, recent = self._reported.get(clip, 0), min(on_air, self._now - _MEMORY_SECONDS)
            self._pending += [one for one in segments if one.query.middle > since and one.query.end > recent]
        if final:
            self._pending = []
        return sorted(over, key=lambda airing: (airing.ref.end, -airing.score))

    def _airings(self, segments: list[MatchedSegment]) -> list[Occurrence]:
        cuts = {cut for segment in segments for cut in segment.nearby_cuts}
        summary = QuerySummary(Span(0, segments[0].content.duration), cuts)
        return assemble(map(_from_the_clips_side, segments), summary, LIVE.assemble)


def _superseded(old: MatchedSegment, found: list[MatchedSegment]) -> bool:
    """Whether a new segment holds all of an old one, which the last window may have cut short."""
    tolerance = FINGERPRINT.edge_tolerance
    return any(
        new.duplicates(old) and new.query.start <= old.query.start + tolerance and new.query.end >= old.query.end
        for new in found
    )


def _from_the_clips_side(segment: MatchedSegment) -> MatchedSegment:
    pairs = [ShotPair(pair.ref, pair.query, pair.similarity) for pair in segment.pairs]
    gaps = tuple(Correspondence(gap.ref, gap.query) for gap in segment.findings.shared_gaps)
    findings = replace(segment.findings, shared_gaps=gaps)
    return replace(segment, pairs=sorted(pairs), warp=(), nearby_cuts=frozenset(), findings=findings)
