"""`clipmatch search`."""

from contextlib import ExitStack
from functools import partial
from typing import Annotated, Any

import typer

from clipmatch._util.formatting import clock, probability, remarks
from clipmatch.cli.airing_log import log_airings
from clipmatch.cli.batch import Batch
from clipmatch.cli.clips import Clips
from clipmatch.cli.options import By, QueryRange, Selection, Target
from clipmatch.cli.output import Table
from clipmatch.cli.peers import Peers, WithHolders, without_progress
from clipmatch.cli.queries import Ask, Queries, Within
from clipmatch.cli.saving import Output
from clipmatch.records import Match, Report


def search(
    clips: Annotated[list[str], typer.Argument(metavar="CLIP", help="Clips, sounds, still images or folders of them.")],
    *,
    by: By = None,
    within: Within = None,
    query_range: QueryRange,
    pairs: Annotated[bool, typer.Option("--pairs", help="Show which shot went where.")] = False,
    log: Annotated[
        bool,
        typer.Option("--log", help="List the airings in recorded channels by the clock, with totals and gaps."),
    ] = False,
    totals: Annotated[
        bool, typer.Option("--totals", help="With --log --json, print a line for each total too.")
    ] = False,
    queries: Queries,
    peers: Peers,
    output: Output,
    clip_files: Clips,
    selection: Selection,
    target: Target,
) -> None:
    """Find every occurrence of a clip in the library, best first."""
    where, start = selection.filter(), query_range.start or 0
    peers.check(
        {"--in": within, "--output": output.output, "--save-clips": clip_files.save_clips, "--log": log},
        selection,
    )
    if totals and not log:
        raise typer.BadParameter("--totals needs --log")
    if log and (within or pairs or query_range != QueryRange()):
        raise typer.BadParameter(
            "--log takes whole clips and a library's recordings: no --in, --pairs, --start or --end"
        )
    if log:
        log_airings(
            clips, where, by=by, totals=totals, queries=queries, output=output, clip_files=clip_files, target=target
        )
        return
    asked: dict[str, Any] = {"by": by, "start": start, "end": query_range.end, "where": where}
    with Batch() as batch, ExitStack() as cleanup:
        if peers.peers:
            library = cleanup.enter_context(target.open())
            ask: Ask[Any] = without_progress(
                partial(library.search_peers, by=by, start=start, end=query_range.end, ttl=peers.ttl)
            )
        else:
            searched, library = cleanup.enter_context(queries.searched(target, within, batch))
            ask = partial(searched.search, **asked)
        answers = queries.run(
            clips, batch, ask, lambda: WithHolders(MatchTable(pairs, library.spans_collections)), skim=asked
        )
        output.save(library, Match, answers)
        clip_files.save(library, batch, answers)


class MatchTable:
    def __init__(self, pairs: bool, with_collection: bool = False) -> None:
        self._pairs = pairs
        self._table = Table(with_collection, score=5, start=12, end=12, confidence=10, shots=5, sound=-9, video=0)

    def row(self, result: Match) -> None:
        found = f"{result.score:.2f}", clock(result.start), clock(result.end), probability(result.confidence)
        self._table.row(
            *found, len(result.pairs), result.differences.sound or "-", result.video, collection=result.collection
        )
        if words := remarks(result):
            self._table.note(words)
        for pair in result.pairs if self._pairs else ():
            shot = f"  query {clock(pair.query_start)}-{clock(pair.query_end)}, similarity {pair.similarity:.2f}"
            self._table.row("", clock(pair.start), clock(pair.end), "", "", "", shot)

    def finish(self, report: Report, rows: int) -> None:
        if not rows:
            print("No matches.")
