"""`clipmatch search`."""

from functools import partial
from typing import Annotated, Any

import typer

import clipmatch
from clipmatch._util.formatting import clock, remarks
from clipmatch.cli.batch import Batch
from clipmatch.cli.clips import Clips
from clipmatch.cli.options import Selection, Stretch, Target
from clipmatch.cli.output import Table, complain
from clipmatch.cli.peers import Peers, WithHolders, without_progress
from clipmatch.cli.queries import Ask, Queries, Within
from clipmatch.cli.recordings import LogTable, print_gaps
from clipmatch.cli.saving import Output
from clipmatch.monitoring.records import LoggedAiring
from clipmatch.records import Filter, Match, Report
from clipmatch.render.answers import Answer


def search(
    clips: Annotated[list[str], typer.Argument(metavar="CLIP", help="Clips, still images or folders of them.")],
    *,
    within: Within = None,
    stretch: Stretch,
    pairs: Annotated[bool, typer.Option("--pairs", help="Show which shot went where.")] = False,
    log: Annotated[
        bool,
        typer.Option("--log", help="List the airings in recorded channels by the clock, and the recordings' gaps."),
    ] = False,
    queries: Queries,
    peers: Peers,
    output: Output,
    clip_files: Clips,
    selection: Selection,
    target: Target,
) -> None:
    """Find every occurrence of a clip in the library, best first."""
    where, start = selection.filter(), stretch.start or 0
    peers.check(
        {"--in": within, "--output": output.output, "--save-clips": clip_files.save_clips, "--log": log}, selection
    )
    if log and (within or pairs or stretch != Stretch()):
        raise typer.BadParameter(
            "--log takes whole clips and a library's recordings: no --in, --pairs, --start or --end"
        )
    with Batch() as batch, target.open() if peers.peers else queries.library(target, within, batch) as library:
        if log:
            clip_files.save(library, batch, _log_airings(library, clips, where, queries, batch, output))
            return
        ask: Ask[Any] = partial(library.search, start=start, end=stretch.end, where=where)
        if peers.peers:
            ask = without_progress(partial(library.search_peers, start=start, end=stretch.end, ttl=peers.ttl))
        answers = queries.run(clips, batch, ask, lambda: WithHolders(MatchTable(pairs)))
        output.save(library, Match, answers)
        clip_files.save(library, batch, answers)


def _log_airings(
    library: "clipmatch.Library", clips: list[str], where: Filter, queries: Queries, batch: Batch, output: Output
) -> list[Answer]:
    if not any(video.recorded_at for video in library.videos(where)):
        complain("warning: no recordings are selected. `add --time-pattern` gives files their recording times.")
    answers = queries.run(clips, batch, partial(library.airings, where=where), LogTable)
    print_gaps(library.not_recorded(where), queries.as_json)
    output.save(library, LoggedAiring, answers, where)
    return answers


class MatchTable:
    def __init__(self, pairs: bool) -> None:
        self._pairs = pairs
        self._table = Table(score=5, start=12, end=12, shots=5, sound=-9, video=0)

    def row(self, result: Match) -> None:
        times = clock(result.start), clock(result.end)
        self._table.row(f"{result.score:.2f}", *times, len(result.pairs), result.differences.sound or "-", result.video)
        if words := remarks(result):
            self._table.note(words)
        for pair in result.pairs if self._pairs else ():
            shot = f"  query {clock(pair.query_start)}-{clock(pair.query_end)}, similarity {pair.similarity:.2f}"
            self._table.row("", clock(pair.start), clock(pair.end), "", "", shot)

    def finish(self, report: Report, rows: int) -> None:
        if not rows:
            print("No matches.")
