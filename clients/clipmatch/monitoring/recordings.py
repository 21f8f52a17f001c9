"""Recorded channels: when each file was made, and what was not recorded."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import PurePath

from clipmatch.errors import InvalidInputError
from clipmatch.monitoring.records import CHANNEL, MAX_SEAM_SECONDS, NotRecorded
from clipmatch.records import Filter, Video

_MIN_DAMAGE_SECONDS = 0.5  # a few broken frames hide no airing
_FIELDS = {
    "Y": r"\d{4}",
    **dict.fromkeys("ymdHIMS", r"\d\d"),
    "j": r"\d{3}",
    "f": r"\d{1,6}",
    "b": "[A-Za-z]{3}",
    "p": "[AaPp][Mm]",
    "z": r"(?:Z|[+-]\d\d:?\d\d)",
    "s": r"\d{10}",
    "%": "%",
}


def pattern_expression(pattern: str) -> re.Pattern[str]:
    """What a strftime pattern matches. It must fix a day."""
    fields = re.findall("%(.?)", pattern)
    has_day = "s" in fields or ({"Y", "y"} & set(fields) and {"d", "j"} & set(fields))
    if not has_day or set(fields) - set(_FIELDS) or len(set(fields)) < len(fields):
        known = " ".join(f"%{field}" for field in _FIELDS)
        raise InvalidInputError(f"Write a pattern with a date, such as %Y%m%d-%H%M%S, from: {known}.", "PATTERN")
    parts = re.split("(%.)", pattern)
    body = "".join(_FIELDS[part[1]] if part.startswith("%") else re.escape(part) for part in parts)
    return re.compile(rf"(?<!\d)(?=({body})(?!\d))")


def time_in_name(path: str, pattern: str, zone: tzinfo | None = None) -> datetime:
    """The last time in a path that fits a strftime pattern. Without a zone in it or given, it is local time."""
    for text in reversed(pattern_expression(pattern).findall(PurePath(path).as_posix())):
        if "%s" in pattern:
            return datetime.fromtimestamp(int(re.findall(_FIELDS["s"], text)[-1]), UTC)
        try:
            moment = datetime.strptime(text, pattern)
            first, second = (moment.replace(tzinfo=moment.tzinfo or zone, fold=n).astimezone(UTC) for n in (0, 1))
        except (ValueError, OverflowError):
            continue
        if first != second:
            raise InvalidInputError(
                f"The clocks changed at {moment}, so that time came twice or never; give --recorded-at with an offset.",
                "AMBIGUOUS_TIME",
            )
        return first
    raise InvalidInputError(f"Its name holds no time of the form {pattern}.", "NO_TIME_IN_NAME")


def start_of(video: Video, seconds: float = 0) -> datetime:
    assert video.recorded_at
    return video.recorded_at + timedelta(seconds=seconds)


def end_of(video: Video) -> datetime:
    return start_of(video, video.duration)


def dated(where: Filter) -> Filter:
    """Narrowed to the videos that have a recording time, which any filter by time does."""
    return replace(where, recorded_before=where.recorded_before or datetime(9999, 1, 1, tzinfo=UTC))


def by_channel(videos: Iterable[Video]) -> dict[str, list[Video]]:
    """The videos that have a recording time, in order."""
    channels = defaultdict(list)
    for video in sorted((video for video in videos if video.recorded_at), key=start_of):
        channels[video.labels.get(CHANNEL, "")].append(video)
    return dict(sorted(channels.items()))


def not_recorded(channel: str, videos: list[Video], where: Filter) -> Iterator[NotRecorded]:
    """From the first recording to the last, or between the filter's times."""
    ends = [end_of(video) for video in videos]
    since, until = where.recorded_after or min(map(start_of, videos), default=None), where.recorded_before
    if not since or not (until := until or max(ends, default=None)):
        return
    since, until = since.astimezone(UTC), until.astimezone(UTC)
    reached, gaps = since, []
    for start, end in [*zip(map(start_of, videos), ends, strict=True), (until, until)]:
        if (start - reached).total_seconds() > MAX_SEAM_SECONDS:
            gaps.append((reached, start, "no recording"))
        reached = max(reached, end)
    for video in videos:
        damaged = (lost for lost in video.damaged if lost.end - lost.start >= _MIN_DAMAGE_SECONDS)
        gaps += [(start_of(video, lost.start), start_of(video, lost.end), "damaged") for lost in damaged]
    for start, end, cause in sorted(gaps):
        if start < until and end > since:
            yield NotRecorded(channel, max(start, since), min(end, until), cause)
