"""`--output`: a command's results as a file too. A command takes an `Output`, and gives its answers to `save`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

import clipmatch
from clipmatch import exports
from clipmatch._util import timecodes
from clipmatch.errors import InvalidInputError
from clipmatch.records import Filter

_PANEL = "Hand over"


@dataclass(frozen=True)
class Output:
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Also write a .csv table, an .html report, or an .otio, .edl or .xml (Final Cut Pro 7) timeline.",
            rich_help_panel=_PANEL,
        ),
    ] = None
    record_start: Annotated[
        str | None,
        typer.Option(
            metavar="TIMECODE",
            help="The timecode of the query's first frame, such as 01:00:00:00; a semicolon makes it drop-frame.",
            rich_help_panel=_PANEL,
        ),
    ] = None

    def __post_init__(self) -> None:
        """Refuses what it can before the work, not after."""
        if self.record_start is not None and not self.output:
            raise typer.BadParameter("--record-start needs --output")
        try:
            if self.output:
                exports.check_destination(self.output)
            if self.record_start is not None:
                timecodes.fields(self.record_start)
        except InvalidInputError as error:
            raise typer.BadParameter(str(error)) from None

    def save(
        self, library: "clipmatch.Library", kind: type, answers: Sequence[exports.Answer], where: Filter | None = None
    ) -> None:
        """`kind` is the class of the results. If every query failed, an older file is left as it is."""
        if self.output and answers:
            exports.save(self.output, library, kind, answers, record_start=self.record_start, where=where)
