"""The one place where the SDK's records and the wire's messages meet."""

import dataclasses
import math
import struct
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from fractions import Fraction
from itertools import chain, repeat
from numbers import Real
from typing import Any, TypeVar, get_args

from google.protobuf.message import DecodeError, Message

from clipmatch import records
from clipmatch._client import origins
from clipmatch._util.formatting import enum_word
from clipmatch.concepts.records import Annotation, Attachment, Concept, Finding, Findings, Line, UnknownConcept
from clipmatch.errors import InvalidInputError
from clipmatch.looks import LookAlike, Mark, Profile
from clipmatch.peers.records import HeldLookAlike, HeldMatch, Holder, PeerReport, Traffic
from clipmatch.storyboard import Keyframe
from clipmatch.v1 import concepts_pb2, gateway_pb2, looks_pb2, match_pb2, media_pb2, peers_pb2, video_pb2

R = TypeVar("R")
Converters = Mapping[str, Callable[[Any], object]]  # by the field of a response

text = origins.escape_undecodable


def entry_message(name: str, labels: Mapping[str, str], recorded_at: datetime | None) -> video_pb2.Entry:
    entry = video_pb2.Entry(name=text(name), labels=_labels(labels))
    if recorded_at:
        entry.recorded_at.FromDatetime(recorded_at.astimezone(UTC))
    return entry


def by_message(by: records.MatchBy | None) -> "match_pb2.MatchBy.ValueType":
    if by not in (None, *get_args(records.MatchBy)):
        raise InvalidInputError(f"A query is matched by picture or sound, not by {by!r}.", "BAD_OPTION")
    return match_pb2.MatchBy.Value(f"MATCH_BY_{(by or 'unspecified').upper()}")


def filter_message(where: records.Filter | None) -> video_pb2.VideoFilter | None:
    if where is None or where == records.Filter():
        return None
    names = [where.names] if isinstance(where.names, str) else where.names
    message = video_pb2.VideoFilter(names=map(text, names), labels=_labels(where.labels), replaced=where.replaced)
    if where.recorded_after:
        message.recorded_after.FromDatetime(where.recorded_after.astimezone(UTC))
    if where.recorded_before:
        message.recorded_before.FromDatetime(where.recorded_before.astimezone(UTC))
    return message


def range_message(start: float, end: float | None) -> media_pb2.TimeRange | None:
    for name, value in (("start", start), ("end", 0 if end is None else end)):
        if not isinstance(value, Real):
            raise InvalidInputError(f"`{name}` is a number of seconds, such as 2 or 75.5, and not {value!r}.", "RANGE")
    if not 0 <= start < (math.inf if end is None else end):
        raise InvalidInputError("A range must start at 0 or later, and end after its start.", "RANGE")
    return media_pb2.TimeRange(start=start, end=end or 0) if start or end else None


def mark_message(mark: Mark) -> looks_pb2.Mark:
    return looks_pb2.Mark(video=mark.video, range=range_message(mark.start, mark.end))


def profile_message(profile: Profile) -> looks_pb2.Profile:
    try:
        return looks_pb2.Profile.FromString(profile.data)
    except DecodeError:
        raise InvalidInputError("The profile is damaged. Give the query itself.", "BAD_PROFILE") from None


def annotation_message(annotation: Annotation) -> concepts_pb2.Annotation:
    tags = [annotation.tags] if isinstance(annotation.tags, str) else annotation.tags
    return concepts_pb2.Annotation(
        start=annotation.start,
        end=annotation.start if annotation.end is None else annotation.end,
        tags=map(_encodable, tags),
        note=_encodable(annotation.note),
        said=_encodable(annotation.said),
    )


def video(message: video_pb2.Video) -> records.Video:
    entry = message.entry
    return records.Video(
        **vars(_media(message.header, message.summary)),
        name=entry.name,
        labels=dict(sorted(entry.labels.items())),
        recorded_at=entry.recorded_at.ToDatetime(UTC) if entry.HasField("recorded_at") else None,
        file_missing=origins.is_missing(message),
        collection=message.collection,
        origin=entry.origin,
        revision=entry.revision,
    )


def shot(message: media_pb2.Shot) -> records.Shot:
    return _record(
        records.Shot,
        message,
        transition=enum_word(media_pb2.Transition.Name(message.transition)),
        motion=enum_word(media_pb2.CameraMotion.Name(message.motion)),
    )


def match(message: match_pb2.Match) -> records.Match:
    pairs = tuple(_record(records.ShotPair, pair) for pair in message.pairs)
    return _record(records.Match, message, pairs=pairs, **_hit(message))


def source(message: match_pb2.Source) -> records.Source:
    return _record(records.Source, message, alternatives=tuple(map(source, message.alternatives)), **_hit(message))


def look_alike(message: looks_pb2.LookAlike) -> LookAlike:
    info = video(message.video)
    pairs = tuple(_record(records.ShotPair, pair) for pair in message.pairs)
    parts = (message.vision, message.order, message.interference, pairs) if pairs else ()
    return LookAlike(info.name, message.start, message.end, message.score, info, *parts)


def report(message: match_pb2.MatchReport) -> records.Report:
    stages = tuple(_record(records.StageCount, stage) for stage in message.stages)
    query = _media(message.query_header, message.query_summary)
    incomplete = (*message.incomplete, *(f"In the query, {cause}." for cause in query.unread_footage))
    return records.Report(query, message.notice, stages, incomplete=incomplete)


def held(message: peers_pb2.Held) -> HeldMatch | HeldLookAlike:
    holders = tuple(_record(Holder, each) for each in message.holders)
    if message.HasField("match"):
        return HeldMatch(**vars(match(message.match)), holders=holders)
    return HeldLookAlike(**vars(look_alike(message.look_alike)), holders=holders)


def peer_report(message: peers_pb2.PeerReport) -> PeerReport:
    return PeerReport(
        **vars(report(message.own)),
        answered=tuple(message.answered),
        problems={each.peer: each.cause for each in message.problems},
        flooded=message.flooded,
        traffic=_record(Traffic, message.traffic),
        feedback_traffic=_record(Traffic, message.feedback_traffic),
    )


def findings(expression: str, responses: Sequence[concepts_pb2.FindRangesResponse]) -> Findings:
    found = Findings()
    for response in responses:
        videos = chain.from_iterable(map(repeat, response.videos, response.counts))
        times = struct.unpack(f"<{len(response.times) // 8}d", response.times)
        collections = chain.from_iterable(map(repeat, response.collections, response.counts))
        page = list(map(Finding, videos, times[::2], times[1::2], chain(collections, repeat(""))))
        for at, line in zip(response.line_ranges, response.lines, strict=True):
            page[at].lines += (Line(line.source, line.start, line.end, line.text),)
        found += page
    found.total, found.incomplete = responses[0].total, tuple(responses[0].incomplete)
    found.unknown = tuple(
        UnknownConcept(expression[each.start : each.end], each.start, each.end, tuple(each.suggestions))
        for each in responses[0].unknown
    )
    return found


def concept(message: concepts_pb2.Concept) -> Concept:
    return _record(Concept, message)


def attachment(message: concepts_pb2.Attachment) -> Attachment:
    return _record(Attachment, message)


def status(message: gateway_pb2.GetStatusResponse) -> records.Status:
    services = {service.name: service.problem or "serving" for service in message.services}
    jobs = tuple(_record(records.JobStatus, job) for job in message.jobs)
    return _record(records.Status, message, services=services, jobs=jobs)


FROM_GATEWAY: Converters = {
    "match": match,
    "source": source,
    "shot": shot,
    "illustration": lambda illustration: illustration,
    "keyframe": lambda keyframe: Keyframe(keyframe.time, keyframe.jpeg),
    "look_alike": look_alike,
    "profile": lambda profile: Profile(profile.SerializeToString()),
    "report": report,
    "video": video,
}
FROM_PEERS: Converters = {"held": held, "report": peer_report}


def _record(kind: type[R], message: Message, /, **converted: Any) -> R:
    """A record whose other fields are the message's fields of the same names."""
    names = [field.name for field in dataclasses.fields(kind) if field.name not in converted]  # type: ignore[arg-type]
    return kind(**{name: getattr(message, name) for name in names}, **converted)


def _encodable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which a message cannot carry."""
    return text.encode(errors="replace").decode()


def _labels(labels: Mapping[str, str]) -> dict[str, str]:
    return {text(key): text(value) for key, value in labels.items()}


def _media(header: media_pb2.Header, summary: media_pb2.Summary) -> records.Media:
    numerator, denominator = header.frame_rate_numerator, header.frame_rate_denominator
    return _record(
        records.Media,
        header,
        kind=enum_word(media_pb2.MediaKind.Name(header.kind)),
        frame_rate=Fraction(numerator, denominator) if numerator and denominator else None,
        duration=summary.duration,
        frames=summary.frames,
        shots=summary.shots,
        damaged=tuple(_record(records.TimeRange, stretch) for stretch in summary.damaged),
        partial=summary.partial,
        left_out=tuple(_record(records.Omission, omission) for omission in summary.left_out),
    )


def _hit(message: match_pb2.Match | match_pb2.Source) -> dict[str, Any]:
    info = video(message.video)
    return {"video": info.name, "video_info": info, "differences": _differences(message.differences)}


def _differences(message: match_pb2.Differences) -> records.Differences:
    return _record(
        records.Differences,
        message,
        missing=tuple(_record(records.TimeRange, stretch) for stretch in message.missing),
        inserted=tuple(_record(records.TimeRange, stretch) for stretch in message.inserted),
        region=_box(message.region),
        query_region=_box(message.query_region),
        sound=enum_word(match_pb2.SoundVerdict.Name(message.sound)) if message.sound else None,
        picture_changes=tuple(map(_picture_change, message.picture_changes)),
        colour=enum_word(match_pb2.ColourChange.Name(message.colour)) if message.colour else None,
        sound_changes=tuple(
            _record(records.SoundChange, change, kind=enum_word(match_pb2.SoundChangeKind.Name(change.kind)))
            for change in message.sound_changes
        ),
        uncertain=tuple(message.uncertain),
    )


def _picture_change(message: match_pb2.PictureChange) -> records.PictureChange:
    kind = enum_word(match_pb2.PictureChangeKind.Name(message.kind or match_pb2.PICTURE_CHANGE_KIND_ALTERED))
    return records.PictureChange(message.time, _box(message.region), max(message.time, message.end), kind)


def _box(box: media_pb2.Box) -> records.Box | None:
    edges = (round(edge, 4) for edge in (box.left, box.top, box.right, box.bottom))
    return records.Box(*edges) if box.right > box.left else None
