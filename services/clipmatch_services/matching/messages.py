"""The matcher's results as protocol messages."""

from collections.abc import Iterator

from clipmatch.v1 import match_pb2, video_pb2
from clipmatch_services.matching.assemble.occurrences import Occurrence
from clipmatch_services.matching.assemble.sources import Source
from clipmatch_services.matching.counts import STAGES, StageCounts
from clipmatch_services.matching.differences.messages import of_occurrence, of_segment
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.spans import Span
from clipmatch_services.matching.windows import Windows


def matches(occurrence: Occurrence) -> Iterator[match_pb2.Match]:
    """One for each name of the content."""
    differences, (query, ref) = of_occurrence(occurrence), occurrence.extent
    pairs = [match_pb2.ShotPair(**_times(p.query, p.ref), similarity=p.similarity) for p in occurrence.pairs]
    for video in occurrence.segments[0].content.videos:
        yield match_pb2.Match(
            video=video,
            score=occurrence.score,
            confidence=occurrence.confidence,
            vision=occurrence.similarity.vision,
            order=occurrence.similarity.order,
            interference=occurrence.similarity.interference,
            pairs=pairs,
            differences=differences,
            start=ref.start,
            end=ref.end,
            query_start=query.start,
            query_end=query.end,
        )


def source(chosen: Source) -> match_pb2.Source:
    """Other names of the same content are its first alternatives."""
    segments = [chosen.segment, *chosen.alternatives]
    best, *others = (_source(segment, video) for segment in segments for video in segment.content.videos)
    best.alternatives.extend(others)
    return best


def report(counts: StageCounts, query: Windows, notice: str) -> match_pb2.MatchReport:
    return match_pb2.MatchReport(
        stages=[match_pb2.StageCount(stage=s, entered=counts.entered[s], left=counts.left[s]) for s in STAGES],
        notice=notice,
        incomplete=incomplete(counts),
        query_header=query.header,
        query_summary=query.summary,
    )


def incomplete(counts: StageCounts) -> list[str]:
    """Why the results may lack an occurrence."""
    causes = {
        f"{counts.given_up} places that look a little like the query were not checked, as many like them had failed. "
        "A brief, heavily edited copy could be among them; a filter on the videos leaves fewer.": counts.given_up,
        "The query has no keyframes, and its motion alone could not settle some places.": counts.unsettled,
        f"{counts.sounds_left_out} places that sound like the query were not checked, as there were too many. "
        "A filter on the videos leaves fewer.": counts.sounds_left_out,
    }
    return [cause for cause, count in causes.items() if count]


def _source(segment: MatchedSegment, video: video_pb2.Video) -> match_pb2.Source:
    return match_pb2.Source(
        video=video,
        score=segment.similarity,
        confidence=segment.confidence,
        first_frame=segment.frames[0],
        last_frame=segment.frames[-1],
        differences=of_segment(segment),
        start=segment.ref.start,
        end=segment.ref.end,
        query_start=segment.query.start,
        query_end=segment.query.end,
    )


def _times(query: Span, video: Span) -> dict[str, float]:
    return {"query_start": query.start, "query_end": query.end, "start": video.start, "end": video.end}
