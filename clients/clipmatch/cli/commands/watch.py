"""`clipmatch watch`."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

import clipmatch
from clipmatch import exports
from clipmatch._util.formatting import airing_remarks, clock, local_time
from clipmatch.cli.batch import Batch
from clipmatch.cli.options import Json, RecordedAt, Selection, Target
from clipmatch.cli.output import Table, complain, print_json
from clipmatch.errors import InvalidInputError
from clipmatch.monitoring.records import WAIT_SECONDS, Airing, Missed
from clipmatch.records import MatchBy


def _destination(text: str) -> Path:
    path = Path(text)
    if path.suffix.lower() not in (".csv", ".html"):
        raise typer.BadParameter("a watch writes a .csv table or an .html report")
    try:
        exports.check_destination(path)
    except InvalidInputError as error:
        raise typer.BadParameter(str(error)) from None
    return path


def watch(
    source: Annotated[
        str, typer.Argument(metavar="SOURCE", help="A URL such as udp://, a file that may be growing, or - for a pipe.")
    ],
    *,
    by: Annotated[MatchBy, typer.Option(help="What must be the same. Radio is watched by sound.")] = "picture",
    recorded_at: RecordedAt = None,
    wait: Annotated[
        float,
        typer.Option(metavar="SECONDS", min=0, help="End when a file has not grown for this long; inf for never."),
    ] = WAIT_SECONDS,
    gaps: Annotated[bool, typer.Option("--gaps", help="With --json, print a line for what was missed too.")] = False,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            parser=_destination,
            metavar="FILE",
            help="Also append each airing and gap to a .csv table, or write an .html report at the end.",
        ),
    ] = None,
    as_json: Json = False,
    selection: Selection,
    target: Target,
) -> None:
    """Follow a live stream, and report each library clip that airs, as it ends."""
    where = selection.filter()
    table = Table(aired_at=-25, stream_start=12, stream_end=12, score=5, aired=-9, video=0)

    def on_drop(cause: str) -> None:
        complain(f"{source}: lost ({cause}); reconnecting.")

    def on_notice(text: str) -> None:
        complain(f"{source}: {text}")

    with Batch() as batch, target.open() as library, batch.guard(source), _saving(output, library, source) as save:
        if not any(library.videos(where)):
            complain("warning: there are no clips to look for yet. Use `clipmatch add`.")
        events = library.watch(
            source, by=by, where=where, recorded_at=recorded_at, wait=wait, on_drop=on_drop, on_notice=on_notice
        )
        with closing(events):
            for event in events:
                save(event)
                if isinstance(event, Missed):
                    complain(f"{source}: {_missed(event)}")
                    if as_json and gaps:
                        print_json(event, query=source, missed=True)
                elif as_json:
                    print_json(event, query=source)
                else:
                    _print_row(table, event)


@contextmanager
def _saving(
    path: Path | None, library: "clipmatch.Library", source: str
) -> Iterator[Callable[[Airing | Missed], None]]:
    """A table gets each event at once. A report is written at the end, however that comes."""
    if not path:
        yield lambda event: None
    elif path.suffix.lower() == ".csv":
        from clipmatch.exports.watch_log import WatchLog

        yield WatchLog(path, source).add
    else:
        events: list[Airing | Missed] = []
        try:
            yield events.append
        except clipmatch.ClipmatchError:
            path = path if events else None  # a wrong address leaves an older report as it is
            raise
        finally:
            airings = [event for event in events if isinstance(event, Airing)]
            gaps = [f"The watch {_missed(event)}" for event in events if isinstance(event, Missed)]
            if path:
                exports.save(path, library, Airing, [exports.Answer(source, None, None, airings, incomplete=gaps)])


def _print_row(table: Table, airing: Airing) -> None:
    times = _when(airing.started_at), clock(airing.query_start), clock(airing.query_end)
    table.row(*times, f"{airing.score:.2f}", extent(airing.complete, airing.coverage), airing.video)
    if words := airing_remarks(airing):
        table.note(words)


def extent(complete: bool, coverage: float) -> str:
    return "complete" if complete else "edited" if round(coverage, 2) == 1 else f"{coverage:.0%}"


def _when(moment: datetime | None) -> str:
    return local_time(moment) if moment else "-"


def _missed(gap: Missed) -> str:
    by_the_clock = f", from {_when(gap.started_at)} to {_when(gap.ended_at)}" if gap.started_at else ""
    return f"missed {gap.query_end - gap.query_start:.1f} s at {clock(gap.query_start)} of the stream{by_the_clock}."
