"""The one place where the SDK's records and the wire's messages meet."""

import dataclasses
import math
from collections.abc import Mapping
from datetime import UTC, datetime
from fractions import Fraction
from typing import Any, TypeVar

from google.protobuf.message import Message

from clipmatch import records
from clipmatch._util.formatting import enum_word
from clipmatch.errors import InvalidInputError
from clipmatch.looks import LookAlike
from clipmatch.v1 import gateway_pb2, looks_pb2, match_pb2, media_pb2, video_pb2

R = TypeVar("R")


def text(value: str) -> str:
    """Spells out the bytes of a file name that are not UTF-8, which a message cannot carry."""
    return value.encode(errors="surrogateescape").decode(errors="backslashreplace")


def entry_message(name: str, labels: Mapping[str, str], recorded_at: datetime | None) -> video_pb2.Entry:
    entry = video_pb2.Entry(name=text(name), labels=_labels(labels))
    if recorded_at:
        entry.recorded_at.FromDatetime(recorded_at.astimezone(UTC))
    return entry


def filter_message(where: records.Filter | None) -> video_pb2.VideoFilter | None:
    if where is None or where == records.Filter():
        return None
    names = [where.names] if isinstance(where.names, str) else where.names
    message = video_pb2.VideoFilter(names=map(text, names), labels=_labels(where.labels))
    if where.recorded_after:
        message.recorded_after.FromDatetime(where.recorded_after.astimezone(UTC))
    if where.recorded_before:
        message.recorded_before.FromDatetime(where.recorded_before.astimezone(UTC))
    return message


def range_message(start: float, end: float | None) -> media_pb2.TimeRange | None:
    if not 0 <= start < (math.inf if end is None else end):
        raise InvalidInputError("A range must start at 0 or later, and end after its start.", "RANGE")
    return media_pb2.TimeRange(start=start, end=end or 0) if start or end else None


def video(message: video_pb2.Video) -> records.Video:
    entry = message.entry
    return records.Video(
        **vars(_media(message.header, message.summary)),
        name=entry.name,
        labels=dict(sorted(entry.labels.items())),
        recorded_at=entry.recorded_at.ToDatetime(UTC) if entry.HasField("recorded_at") else None,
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
    return records.Report(query, message.notice, stages, incomplete=tuple(message.incomplete))


def status(message: gateway_pb2.GetStatusResponse) -> records.Status:
    services = {service.name: service.problem or "serving" for service in message.services}
    return _record(records.Status, message, services=services)


def _record(kind: type[R], message: Message, /, **converted: Any) -> R:
    """A record whose other fields are the message's fields of the same names."""
    names = [field.name for field in dataclasses.fields(kind) if field.name not in converted]  # type: ignore[arg-type]
    return kind(**{name: getattr(message, name) for name in names}, **converted)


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
        picture_changes=tuple(records.PictureChange(each.time, _box(each.region)) for each in message.picture_changes),
    )


def _box(box: media_pb2.Box) -> records.Box | None:
    edges = (round(edge, 4) for edge in (box.left, box.top, box.right, box.bottom))
    return records.Box(*edges) if box.right > box.left else None
