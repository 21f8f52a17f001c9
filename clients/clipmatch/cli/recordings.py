"""The options of `add` that give a recording its channel and its time."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import typer

from clipmatch._client.uploads import name_of
from clipmatch.errors import InvalidInputError
from clipmatch.monitoring import recordings
from clipmatch.monitoring.records import CHANNEL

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
        return recordings.time_in_name(name_of(path), self.time_pattern, self.time_zone)
