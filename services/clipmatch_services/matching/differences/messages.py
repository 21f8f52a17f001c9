"""The differences of a result as a protocol message."""

from typing import Any

from clipmatch.v1 import match_pb2, media_pb2
from clipmatch_services.matching.assemble.occurrences import Occurrence
from clipmatch_services.matching.findings import Colour, Findings, SoundFindings, SoundKind
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.spans import Span, gaps

_COLOURS = {Colour.LOST: match_pb2.COLOUR_CHANGE_LOST, Colour.ADDED: match_pb2.COLOUR_CHANGE_ADDED}
_PICTURE_KINDS = {False: match_pb2.PICTURE_CHANGE_KIND_ALTERED, True: match_pb2.PICTURE_CHANGE_KIND_CAPTIONS}
_SOUND_KINDS = {
    SoundKind.REPLACED: match_pb2.SOUND_CHANGE_KIND_REPLACED,
    SoundKind.MIXED: match_pb2.SOUND_CHANGE_KIND_MIXED,
    SoundKind.MUTED: match_pb2.SOUND_CHANGE_KIND_MUTED,
    SoundKind.ADDED: match_pb2.SOUND_CHANGE_KIND_ADDED,
}


def of_occurrence(occurrence: Occurrence) -> match_pb2.Differences:
    findings = occurrence.findings
    differences = _overall(max(occurrence.segments, key=lambda segment: segment.weight), findings)
    missing = _without(occurrence.missing, [gap.query for gap in findings.shared_gaps])
    lacking = sum(span.duration for span in missing) / (sum(span.duration for span in occurrence.missing) or 1)
    differences.MergeFrom(
        match_pb2.Differences(
            missing=map(_range, missing),
            inserted=map(_range, _without(occurrence.inserted, [gap.ref for gap in findings.shared_gaps])),
            reordered=occurrence.reordered,
            coverage=1 - (1 - occurrence.coverage) * lacking,
            picture_changes=[
                match_pb2.PictureChange(time=span.start, end=span.end, region=box.message(), kind=_PICTURE_KINDS[kind])
                for span, box, kind in findings.changes
            ],
            sound_offset=findings.sound.offset,
            sound_changes=[
                match_pb2.SoundChange(start=span.start, end=span.end, kind=_SOUND_KINDS[kind])
                for span, kind in findings.sound.changes
            ],
            uncertain=["sound" if findings.by_sound else "picture"] * (findings.is_uncertain and not findings.changes),
        )
    )
    differences.still = findings.is_motionless or all(segment.still for segment in occurrence.segments)
    return differences


def of_segment(segment: MatchedSegment) -> match_pb2.Differences:
    return _overall(segment, segment.findings)


def _overall(segment: MatchedSegment, findings: Findings) -> match_pb2.Differences:
    """What holds for all of a stretch."""
    differences = match_pb2.Differences(
        speed=round(segment.speed, 3),
        sound=_verdict(findings.sound),
        colour=_COLOURS.get(findings.colour, match_pb2.COLOUR_CHANGE_UNSPECIFIED),
        still=segment.still,
        reversed=segment.reversed,
        by_sound=findings.by_sound,
    )
    if framing := findings.framing:
        boxes: dict[str, Any] = {"region": framing.region.message(), "query_region": framing.query_region.message()}
        differences.MergeFrom(match_pb2.Differences(**framing._asdict() | boxes))
    return differences


def _verdict(sound: SoundFindings) -> match_pb2.SoundVerdict.ValueType:
    if not sound.is_heard:
        return match_pb2.SOUND_VERDICT_ABSENT
    return match_pb2.SOUND_VERDICT_DIFFERENT if sound.is_different else match_pb2.SOUND_VERDICT_SAME


def _without(spans: list[Span], shared: list[Span]) -> list[Span]:
    return [rest for span in spans for rest in gaps(span, [each for each in shared if each.overlap(span) > 0])]


def _range(span: Span) -> media_pb2.TimeRange:
    return media_pb2.TimeRange(start=span.start, end=span.end)
