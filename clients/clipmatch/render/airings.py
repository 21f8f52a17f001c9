"""A log of airings: its totals, and a line for each channel and day that shows what was recorded."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta

from clipmatch.library import Library
from clipmatch.monitoring.recordings import by_channel, end_of, start_of
from clipmatch.monitoring.records import LoggedAiring, NotRecorded
from clipmatch.monitoring.totals import Total, airing_totals
from clipmatch.records import Filter
from clipmatch.render.answers import Answer

_HOUR = 3600
_MAX_TICKS = 6
_TICK_SECONDS = (10, 30, 60, 300, 600, 1800, _HOUR, 2 * _HOUR, 4 * _HOUR)


@dataclass(frozen=True)
class Span:
    """Part of a day, in seconds by the local clock's face."""

    start: float
    end: float
    kind: str  # recorded, gap, complete or edited
    began_at: datetime
    text: str = ""


@dataclass(frozen=True)
class Day:
    channel: str
    date: date
    spans: list[Span] = field(default_factory=list)

    @property
    def airings(self) -> int:
        return sum(span.kind in ("complete", "edited") and span.began_at.date() == self.date for span in self.spans)


@dataclass(frozen=True)
class AiringLog:
    totals: Sequence[Total]
    days: Sequence[Day]
    ticks: Sequence[int]  # along every day's line, from its left end to its right
    gaps: Sequence[NotRecorded]
    where: Filter


def airing_log(library: Library, answers: Sequence[Answer], where: Filter | None) -> AiringLog:
    where = where or Filter()
    days: dict[tuple[str, date], Day] = {}

    def draw(channel: str, start: datetime, end: datetime, kind: str, text: str = "") -> None:
        for day, first, stop in _by_day(start, end):
            line = days.setdefault((channel, day), Day(channel, day))
            line.spans.append(Span(first, stop, kind, start.astimezone(), text))

    gaps = library.not_recorded(where)
    for channel, videos in by_channel(library.videos(where)).items():
        start, end = start_of(videos[0]), max(map(end_of, videos))
        since, until = (where.recorded_after or start).astimezone(), (where.recorded_before or end).astimezone()
        draw(channel, max(start, since), min(end, until), "recorded")
    for gap in gaps:
        draw(gap.channel, gap.started_at, gap.ended_at, "gap", gap.cause)
    for answer in answers:
        airing: LoggedAiring
        for airing in answer.results:
            [total] = airing_totals([(answer.name, [airing])])
            kind = "complete" if total.version == "complete" else "edited"
            draw(airing.channel, start_of(airing.video_info, airing.start), airing.ended_at, kind, answer.name)
    lines = [days[key] for key in sorted(days)]
    totals = airing_totals((answer.name, answer.results) for answer in answers)
    return AiringLog(totals, lines, _ticks([span for day in lines for span in day.spans]), gaps, where)


def _by_day(start: datetime, end: datetime) -> Iterator[tuple[date, float, float]]:
    """Each local day of a period, with the period's start and end on it."""
    first, last = (moment.astimezone().replace(tzinfo=None) for moment in (start, end))
    last = last if last > first else first + (end - start)  # the clocks went back
    midnight = datetime.combine(first.date(), time())
    while midnight < last:
        following = midnight + timedelta(days=1)
        since, until = max(first, midnight) - midnight, min(last, following) - midnight
        yield midnight.date(), since.total_seconds(), until.total_seconds()
        midnight = following


def _ticks(spans: Sequence[Span]) -> list[int]:
    """The hours in which nothing was recorded on any day are left off."""
    start, end = min((span.start for span in spans), default=0), max((span.end for span in spans), default=24 * _HOUR)
    step = next(step for step in _TICK_SECONDS if end - start <= step * _MAX_TICKS)
    return list(range(int(start // step) * step, math.ceil(end / step) * step + 1, step))
