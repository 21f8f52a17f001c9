"""`clipmatch duplicates`."""

from pathlib import Path
from typing import Annotated

import typer

from clipmatch._util.formatting import clock, printable
from clipmatch.cli.batch import Batch
from clipmatch.cli.clips import Clips
from clipmatch.cli.options import Json, Selection, Target
from clipmatch.cli.output import print_incomplete, print_json
from clipmatch.cli.progress import Bars
from clipmatch.cli.queries import Queries
from clipmatch.cli.saving import Output
from clipmatch.duplicates.ignore_list import judged_pairs
from clipmatch.duplicates.records import Duplicate
from clipmatch.duplicates.wording import describe
from clipmatch.render.answers import by_query


def duplicates(
    *,
    clips: Annotated[bool, typer.Option("--clips", help="List repeated ranges, such as ads and intros.")] = False,
    ignore: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Skip the pairs in earlier output, as JSON Lines or CSV. May repeat."),
    ] = None,
    within: Annotated[
        list[str] | None,
        typer.Option("--in", metavar="PATH", help="Compare these files or folders, with no library. May repeat."),
    ] = None,
    as_json: Json = False,
    output: Output,
    clip_files: Clips,
    selection: Selection,
    target: Target,
) -> None:
    """Group the videos that hold the same footage, and name the copy to keep. Nothing is deleted."""
    if clip_files.save_clips and not clips:
        raise typer.BadParameter("--save-clips needs --clips")
    where = selection.filter()
    judged = [pair for path in ignore or () for pair in judged_pairs(path)]
    with Batch() as batch, Queries().searched(target, within, batch) as (searched, library):
        with Bars(1) as bars, bars.bar("comparing") as on_progress:
            pairs = searched.duplicates(clips=clips, where=where, ignore=judged, on_progress=on_progress)
        for pair in pairs:
            (print_json if as_json else _print)(pair)
        if not pairs and not as_json:
            print("No repeated clips." if clips else "No duplicates.")
        print_incomplete(pairs.incomplete, as_json)
        if pairs.incomplete:
            batch.mark_incomplete()
        if output.output:
            output.save(library, Duplicate, by_query(library, pairs))
        if clip_files.save_clips:
            clip_files.save(library, batch, by_query(library, pairs))


def _print(pair: Duplicate) -> None:
    print(f"Group {pair.group}: {'; '.join(describe(pair))}")
    for name, start, end, coverage, facts in (
        (pair.query, pair.query_start, pair.query_end, pair.query_coverage, pair.query_facts),
        (pair.video, pair.start, pair.end, pair.video_coverage, pair.video_facts),
    ):
        copy = "" if pair.verdict == "repeated" else f"  ({facts})"
        print(printable(f"  {clock(start)}-{clock(end)}  {coverage:4.0%}  {name}{copy}"))
    if pair.keep:
        print(printable(f"  keep {pair.keep}: {pair.keep_reason}"))
