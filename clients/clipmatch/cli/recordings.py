"""What `add` and `search` need for recorded channels."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import typer

from clipmatch._client.uploads import absolute
from clipmatch._util.formatting import clock, local_time, remarks
from clipmatch.cli.commands.watch import extent
from clipmatch.cli.output import Table, print_json
from clipmatch.errors import InvalidInputError
from clipmatch.monitoring import recordings
from clipmatch.monitoring.records import CHANNEL, LoggedAiring, NotRecorded
from clipmatch.records import Report

_PANEL = "Recorded channels"


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name.strip())
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise typer.BadParameter(f"{name!r} is not a time zone; write one such as Europe/Paris or UTC") from None


@dataclass(frozen=True)
class Recording:
    channel: Annotated[
        str, typer.Option(metavar="NAME", help="The channel that the files were recorded from.", rich_help_panel=_PANEL)
    ] = ""
    time_pattern: Annotated[
        str,
        typer.Option(
            metavar="PATTERN",
            help="Read the recording time from each file's name, such as %Y%m%d-%H%M%S.",
            rich_help_panel=_PANEL,
        ),
    ] = ""
    time_zone: Annotated[
        ZoneInfo | None,
        typer.Option(
            parser=_zone, metavar="ZONE", help="The zone of that time, if not the local one.", rich_help_panel=_PANEL
        ),
    ] = None

    def __post_init__(self) -> None:
        if self.time_zone and not self.time_pattern:
            raise typer.BadParameter("--time-zone needs --time-pattern")
        try:
            if self.time_pattern:
                recordings.pattern_expression(self.time_pattern)
        except InvalidInputError as error:
            raise typer.BadParameter(str(error)) from None

    def labels(self) -> dict[str, str]:
        return {CHANNEL: self.channel.strip()} if self.channel.strip() else {}

    def time_of(self, path: str) -> datetime | None:
        if not self.time_pattern:
            return None
        return recordings.time_in_name(str(absolute(path)), self.time_pattern, self.time_zone)


class LogTable:
    def __init__(self) -> None:
        self._table = Table(aired_at=-25, channel=-12, length=12, aired=-9, score=5, at=12, video=0)

    def row(self, result: LoggedAiring) -> None:
        when = local_time(recordings.start_of(result.video_info, result.start))
        how = clock(result.end - result.start), extent(result.complete, result.differences.coverage)
        self._table.row(
            when, result.channel, *how, f"{result.score:.2f}", clock(result.start), " + ".join(result.files)
        )
        if words := remarks(result, partial_is_news=False).partition("; ")[2]:  # the first is when it aired
            self._table.note(words)

    def finish(self, report: Report, rows: int) -> None:
        if not rows:
            print("Not aired in what was recorded.")


def print_gaps(gaps: Sequence[NotRecorded], as_json: bool) -> None:
    table = Table(not_recorded_from=-25, until=-25, channel=-12, cause=0)
    if not as_json:
        print("" if gaps else "\nThe recordings have no gaps.")
    for gap in gaps:
        if as_json:
            print_json(gap, not_recorded=True)
        else:
            table.row(local_time(gap.started_at), local_time(gap.ended_at), gap.channel, gap.cause)
