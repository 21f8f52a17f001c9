"""`clipmatch watch`."""

from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from typing import Annotated

import typer

from clipmatch._util.formatting import clock, local_time
from clipmatch.cli.batch import Batch
from clipmatch.cli.options import Json, RecordedAt, Selection, Target
from clipmatch.cli.output import Table, complain, print_json
from clipmatch.monitoring.records import WAIT_SECONDS, Airing, Missed


def watch(
    source: Annotated[
        str, typer.Argument(metavar="SOURCE", help="A URL such as udp://, a file that may be growing, or - for a pipe.")
    ],
    *,
    recorded_at: RecordedAt = None,
    wait: Annotated[
        float,
        typer.Option(metavar="SECONDS", min=0, help="End when a file has not grown for this long; inf for never."),
    ] = WAIT_SECONDS,
    gaps: Annotated[bool, typer.Option("--gaps", help="With --json, print a line for what was missed too.")] = False,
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

    with Batch() as batch, target.open() as library, batch.guard(source):
        if not any(library.videos(where)):
            complain("warning: there are no clips to look for yet. Use `clipmatch add`.")
        events = library.watch(
            source, where=where, recorded_at=recorded_at, wait=wait, on_drop=on_drop, on_notice=on_notice
        )
        with closing(events):
            for event in events:
                if isinstance(event, Missed):
                    complain(f"{source}: {_missed(event)}")
                    if as_json and gaps:
                        print_json(event, query=source, missed=True)
                elif as_json:
                    print_json(event, query=source)
                else:
                    times = _when(event.started_at), clock(event.query_start), clock(event.query_end)
                    table.row(*times, f"{event.score:.2f}", extent(event.complete, event.coverage), event.video)
                    if words := "; ".join(_remarks(event)):
                        table.note(words)


def extent(complete: bool, coverage: float) -> str:
    return "complete" if complete else "edited" if round(coverage, 2) == 1 else f"{coverage:.0%}"


def _when(moment: datetime | None) -> str:
    return local_time(moment) if moment else "-"


def _missed(gap: Missed) -> str:
    by_the_clock = f", from {_when(gap.started_at)} to {_when(gap.ended_at)}" if gap.started_at else ""
    return f"missed {gap.query_end - gap.query_start:.1f} s at {clock(gap.query_start)} of the stream{by_the_clock}."


def _remarks(airing: Airing) -> Iterator[str]:
    differences = airing.differences
    for verb, gaps in (("without the clip's", differences.inserted), ("interrupted at", differences.missing)):
        if gaps:
            yield f"{verb} " + ", ".join(f"{clock(gap.start)}-{clock(gap.end)}" for gap in gaps)
    if differences.reordered:
        yield "reordered"
    if differences.sound == "different":
        yield "other sound"
    if differences.picture_changes:
        yield f"picture differs at {clock(differences.picture_changes[0].time)}"
