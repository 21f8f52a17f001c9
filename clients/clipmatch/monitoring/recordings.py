"""Recorded channels: when each file was made, what was not recorded, and airings that straddle two files."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import PurePath

from clipmatch.errors import InvalidInputError
from clipmatch.monitoring.records import CHANNEL, LoggedAiring, NotRecorded, is_complete
from clipmatch.records import Filter, Match, TimeRange, Video

_SEAM_SECONDS = 2.0  # file names tell the time to a second, so two files this near follow each other
_MIN_DAMAGE_SECONDS = 0.5  # a few broken frames hide no airing
_EDGE_SECONDS = 0.3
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

Lookup = Callable[[Video, float, float | None], Iterable[Match]]  # finds a range of the clip in one recording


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
        if (start - reached).total_seconds() > _SEAM_SECONDS:
            gaps.append((reached, start, "no recording"))
        reached = max(reached, end)
    for video in videos:
        damaged = (lost for lost in video.damaged if lost.end - lost.start >= _MIN_DAMAGE_SECONDS)
        gaps += [(start_of(video, lost.start), start_of(video, lost.end), "damaged") for lost in damaged]
    for start, end, cause in sorted(gaps):
        if start < until and end > since:
            yield NotRecorded(channel, max(start, since), min(end, until), cause)


def logged(matches: Iterable[Match], length: float, videos: Iterable[Video], look: Lookup) -> list[LoggedAiring]:
    """The matches in recordings by clock time, each joined with its rest in the files before and after."""
    neighbours: dict[tuple[str, int], Video] = {}
    for recordings in by_channel(videos).values():
        for earlier, later in zip(recordings, recordings[1:], strict=False):  # noqa: RUF007
            if abs((start_of(later) - end_of(earlier)).total_seconds()) <= _SEAM_SECONDS:
                neighbours[earlier.name, 1], neighbours[later.name, -1] = later, earlier

    def beside(match: Match, side: int) -> Match | None:
        """The part across the seam may be too small for a search for the whole clip to have reported it."""
        rest = TimeRange(match.query_end, length) if side > 0 else TimeRange(0, match.query_start)
        video = neighbours.get((match.video, side))
        if not video or not _touches(match, side) or rest.end - rest.start < _EDGE_SECONDS:
            return None
        return next((part for part in look(video, rest.start, rest.end) if _touches(part, -side)), None)

    airings: list[LoggedAiring] = []
    taken: set[tuple[str, int]] = set()
    for match in sorted((each for each in matches if each.aired_at), key=lambda m: start_of(m.video_info, m.start)):
        if _touches(match, -1) and (match.video, -1) in taken:
            continue
        parts = [match]
        while part := beside(parts[0], -1):
            parts.insert(0, part)
        while part := beside(parts[-1], 1):
            parts.append(part)
            taken.add((part.video, -1))
        airings.append(_joined(parts, length))
    return airings


def touches_a_seam(match: Match) -> bool:
    """Whether it may go on in another recording."""
    return bool(match.aired_at) and (_touches(match, -1) or _touches(match, 1))


def _touches(match: Match, side: int) -> bool:
    return (match.video_info.duration - match.end if side > 0 else match.start) <= _EDGE_SECONDS


def _joined(parts: list[Match], length: float) -> LoggedAiring:
    whole, last = parts[0], parts[-1]
    ended_at = start_of(last.video_info, last.end)
    if len(parts) > 1:
        pairs, inserted = [], []
        for part in parts:
            shift = (start_of(part.video_info) - start_of(whole.video_info)).total_seconds()
            pairs += [replace(pair, start=pair.start + shift, end=pair.end + shift) for pair in part.pairs]
            inserted += [TimeRange(gap.start + shift, gap.end + shift) for gap in part.differences.inserted]
        edges = zip(
            [0, *(pair.query_end for pair in pairs)], [*(pair.query_start for pair in pairs), length], strict=True
        )
        missing = tuple(TimeRange(start, end) for start, end in edges if end - start >= _EDGE_SECONDS)
        coverage = 1 - sum(gap.end - gap.start for gap in missing) / length
        differences = replace(
            max(parts, key=lambda part: part.end - part.start).differences,
            missing=missing,
            inserted=tuple(inserted),
            coverage=coverage,
            reordered=any(part.differences.reordered for part in parts),
        )
        # Each part was scored as if the rest had not aired.
        score = sum(pair.similarity * (pair.query_end - pair.query_start) for pair in pairs) / length
        whole = replace(
            whole,
            end=(ended_at - start_of(whole.video_info)).total_seconds(),
            query_end=last.query_end,
            pairs=tuple(pairs),
            differences=differences,
            score=min(1.0, score),
            vision=min(1.0, score),
            order=min(1.0, sum(part.order for part in parts)),
            interference=min(1.0, sum(part.interference for part in parts)),
        )
    return LoggedAiring(
        **vars(whole),
        channel=whole.video_info.labels.get(CHANNEL, ""),
        ended_at=ended_at,
        complete=is_complete(whole.differences),
        files=tuple(part.video for part in parts),
    )
