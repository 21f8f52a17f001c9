"""The matcher's results as protocol messages."""

from collections.abc import Iterator

from clipmatch.v1 import match_pb2, media_pb2, video_pb2
from clipmatch_services.matching.matcher import STAGES, Tally
from clipmatch_services.matching.occurrences import Occurrence
from clipmatch_services.matching.sources import Source
from clipmatch_services.matching.spans import Span
from clipmatch_services.matching.stretch import Sound, Stretch
from clipmatch_services.matching.windows import Windows

_VERDICTS = {
    Sound.ABSENT: match_pb2.SOUND_VERDICT_ABSENT,
    Sound.SAME: match_pb2.SOUND_VERDICT_SAME,
    Sound.DIFFERENT: match_pb2.SOUND_VERDICT_DIFFERENT,
}


def matches(occurrence: Occurrence) -> Iterator[match_pb2.Match]:
    """One for each name of the content."""
    main = max(occurrence.stretches, key=lambda stretch: stretch.weight)
    differences = _differences(main)
    differences.MergeFrom(
        match_pb2.Differences(
            missing=map(_range, occurrence.missing),
            inserted=map(_range, occurrence.inserted),
            reordered=occurrence.reordered,
            coverage=occurrence.coverage,
            sound=_VERDICTS[occurrence.sound],
            picture_changes=[
                match_pb2.PictureChange(time=change.time, region=change.region.message())
                for change in occurrence.changes
            ],
        )
    )
    differences.still = all(stretch.still for stretch in occurrence.stretches)
    pairs = [match_pb2.ShotPair(**_times(p.query, p.video), similarity=p.similarity) for p in occurrence.pairs]
    for video in main.content.videos:
        yield match_pb2.Match(
            video=video,
            score=occurrence.score,
            vision=occurrence.similarity.vision,
            order=occurrence.similarity.order,
            interference=occurrence.similarity.interference,
            pairs=pairs,
            differences=differences,
            start=occurrence.video.start,
            end=occurrence.video.end,
            query_start=occurrence.query.start,
            query_end=occurrence.query.end,
        )


def source(chosen: Source) -> match_pb2.Source:
    """Other names of the same content are its first alternatives."""
    stretches = [chosen.stretch, *chosen.alternatives]
    best, *others = (_source(stretch, video) for stretch in stretches for video in stretch.content.videos)
    best.alternatives.extend(others)
    return best


def report(tally: Tally, query: Windows) -> match_pb2.MatchReport:
    return match_pb2.MatchReport(
        stages=[match_pb2.StageCount(stage=s, entered=tally.entered[s], left=tally.left[s]) for s in STAGES],
        notice="" if tally.voting_keyframes else query.why_unmatchable(),
        query_header=query.header,
        query_summary=query.summary,
    )


def _source(stretch: Stretch, video: video_pb2.Video) -> match_pb2.Source:
    return match_pb2.Source(
        video=video,
        score=stretch.similarity,
        first_frame=stretch.frames[0],
        last_frame=stretch.frames[-1],
        differences=_differences(stretch),
        start=stretch.video.start,
        end=stretch.video.end,
        query_start=stretch.query.start,
        query_end=stretch.query.end,
    )


def _differences(stretch: Stretch) -> match_pb2.Differences:
    framing = stretch.framing
    return match_pb2.Differences(
        speed=round(stretch.speed, 3),
        mirrored=framing.mirrored,
        # A framing turns first, and the message mirrors first, which reverses the turns.
        quarter_turns=(-framing.quarter_turns if framing.mirrored else framing.quarter_turns) % 4,
        region=framing.video_region.message(),
        query_region=framing.query_region.message(),
        sound=_VERDICTS[stretch.sound],
        still=stretch.still,
    )


def _range(span: Span) -> media_pb2.TimeRange:
    return media_pb2.TimeRange(start=span.start, end=span.end)


def _times(query: Span, video: Span) -> dict[str, float]:
    return {"query_start": query.start, "query_end": query.end, "start": video.start, "end": video.end}
