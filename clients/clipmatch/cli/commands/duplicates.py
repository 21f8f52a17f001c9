"""`clipmatch duplicates`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from clipmatch._util.formatting import clock, printable, remarks
from clipmatch.cli.batch import Batch
from clipmatch.cli.clips import Clips
from clipmatch.cli.options import Json, Selection, Target
from clipmatch.cli.output import print_incomplete, print_json
from clipmatch.cli.progress import Bars
from clipmatch.cli.saving import Output
from clipmatch.duplicates.ignore_list import judged_pairs
from clipmatch.monitoring.records import Duplicate
from clipmatch.render.answers import by_query

_HEADINGS = {
    "identical": "identical files",
    "same": "the same footage",
    "contained": "the first is contained in the second",
    "contains": "the first contains the second",
    "repeated": "repeated",
}


def duplicates(
    *,
    clips: Annotated[bool, typer.Option("--clips", help="List repeated ranges, such as ads and intros.")] = False,
    ignore: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Skip the pairs in earlier output, as JSON Lines or CSV. May repeat."),
    ] = None,
    as_json: Json = False,
    output: Output,
    clip_files: Clips,
    selection: Selection,
    target: Target,
) -> None:
    """Group the videos that hold the same footage. Nothing is deleted."""
    if clip_files.save_clips and not clips:
        raise typer.BadParameter("--save-clips needs --clips")
    where = selection.filter()
    judged = [pair for path in ignore or () for pair in judged_pairs(path)]
    with Batch() as batch, target.open() as library:
        with Bars(1) as bars, bars.bar("comparing") as on_progress:
            pairs = library.duplicates(clips=clips, where=where, ignore=judged, on_progress=on_progress)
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
    # What lies outside the two ranges goes without saying.
    within = tuple(gap for gap in pair.differences.missing if pair.query_start < gap.start < gap.end < pair.query_end)
    shown = replace(pair, differences=replace(pair.differences, missing=within))
    notes = [remarks(shown, False, ("first", "second")), "other sound" * (pair.differences.sound == "different")]
    print("; ".join([f"Group {pair.group}: {_HEADINGS[pair.verdict]}", *filter(None, notes)]))
    for name, start, end, coverage, facts in (
        (pair.query, pair.query_start, pair.query_end, pair.query_coverage, pair.query_facts),
        (pair.video, pair.start, pair.end, pair.video_coverage, pair.video_facts),
    ):
        copy = "" if pair.verdict == "repeated" else f"  ({facts})"
        print(printable(f"  {clock(start)}-{clock(end)}  {coverage:4.0%}  {name}{copy}"))
