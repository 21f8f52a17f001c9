"""Where several videos hold the same footage, chooses the one that an editor would want."""

from collections.abc import Sequence
from dataclasses import replace

from clipmatch.v1.video_pb2 import Video
from clipmatch_services.common.names import fits
from clipmatch_services.matching.reference import Content
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.spans import MIN_GAP

_MAX_SIMILARITY_LOSS = 0.1  # an edit that was cut from a proxy is a little more like the proxy than like the master
_MIN_CHANGE_MARGIN = 0.25  # of a segment's time
_MIN_FRAME_SHARE = 0.9


class Preference:
    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self._patterns = patterns

    def named(self, segment: MatchedSegment) -> MatchedSegment:
        """With the preferred name of its content first."""
        return replace(segment, content=Content(segment.content.id, sorted(segment.content.videos, key=self._place)))

    def eligible(self, segments: list[MatchedSegment]) -> list[MatchedSegment]:
        """Those that give way to no other. Videos rank the same throughout, so an edit stays with one encode."""
        kept: list[MatchedSegment] = []
        for segment in sorted(segments, key=lambda segment: self._rank(segment.content)):
            if not any(self._displaces(other, segment) for other in kept):
                kept = [*(other for other in kept if not self._displaces(segment, other)), segment]
        return kept

    def _displaces(self, one: MatchedSegment, other: MatchedSegment) -> bool:
        uncovered = other.query.duration - one.query.overlap(other.query)
        if uncovered > min(MIN_GAP, other.query.duration / 4):
            return False
        ranks = self._rank(one.content), self._rank(other.content)
        if ranks[0][0] != ranks[1][0]:
            return ranks[0] < ranks[1]
        if one.similarity < other.similarity - _MAX_SIMILARITY_LOSS:
            return False
        if abs(titling := _changed_share(one) - _changed_share(other)) >= _MIN_CHANGE_MARGIN:
            return titling < 0
        return ranks[0] < ranks[1] and _frame_share(one) >= _MIN_FRAME_SHARE * _frame_share(other)

    def _place(self, video: Video) -> int:
        places = (place for place, pattern in enumerate(self._patterns) if fits(video.entry.name, pattern))
        return next(places, len(self._patterns))

    def _rank(self, content: Content) -> tuple[float, ...]:
        """Lower is better."""
        header = content.videos[0].header
        quality = header.width * header.height, bool(header.hdr), header.bit_depth or 8
        bit_rate = header.size_bytes / (content.duration or 1)
        return min(map(self._place, content.videos)), *(-each for each in quality), -bit_rate


def _changed_share(segment: MatchedSegment) -> float:
    """For how much of its time the video shows something that the edit does not, such as a title."""
    longest = max((change.span.overlap(segment.ref) for change in segment.findings.changes), default=0)
    return max(longest, 0) / segment.ref.duration


def _frame_share(segment: MatchedSegment) -> float:
    """How much of the edit's picture the video shows, and the right way round. A repost is not the source."""
    framing = segment.findings.framing
    if not framing:
        return 1
    is_turned = framing.mirrored or framing.quarter_turns
    return framing.query_region.area * (1 if framing.letterboxed else framing.region.area) / (2 if is_turned else 1)
