"""The differences of a result as a protocol message."""

from clipmatch.v1 import match_pb2, media_pb2
from clipmatch_services.matching.assemble.occurrences import Occurrence
from clipmatch_services.matching.findings import SoundVerdict
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.spans import Span

_VERDICTS = {
    SoundVerdict.ABSENT: match_pb2.SOUND_VERDICT_ABSENT,
    SoundVerdict.SAME: match_pb2.SOUND_VERDICT_SAME,
    SoundVerdict.DIFFERENT: match_pb2.SOUND_VERDICT_DIFFERENT,
}


def of_occurrence(occurrence: Occurrence) -> match_pb2.Differences:
    main = max(occurrence.segments, key=lambda segment: segment.weight)
    differences = of_segment(main)
    differences.MergeFrom(
        match_pb2.Differences(
            missing=map(_range, occurrence.missing),
            inserted=map(_range, occurrence.inserted),
            reordered=occurrence.reordered,
            coverage=occurrence.coverage,
            sound=_VERDICTS[occurrence.findings.sound],
            picture_changes=[
                match_pb2.PictureChange(time=change.time, region=change.region.message())
                for change in occurrence.findings.changes
            ],
        )
    )
    differences.still = all(segment.still for segment in occurrence.segments)
    return differences


def of_segment(segment: MatchedSegment) -> match_pb2.Differences:
    transform = segment.transform
    return match_pb2.Differences(
        speed=round(segment.speed, 3),
        reversed=segment.reversed,
        mirrored=transform.mirrored,
        # A framing turns first, and the message mirrors first, which reverses the turns.
        quarter_turns=(-transform.quarter_turns if transform.mirrored else transform.quarter_turns) % 4,
        region=transform.ref_region.message(),
        query_region=transform.query_region.message(),
        sound=_VERDICTS[segment.findings.sound],
        still=segment.still,
    )


def _range(span: Span) -> media_pb2.TimeRange:
    return media_pb2.TimeRange(start=span.start, end=span.end)
