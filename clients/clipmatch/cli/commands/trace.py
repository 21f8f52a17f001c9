"""`clipmatch trace`."""

import math
from functools import partial
from typing import Annotated, Any

import typer

from clipmatch._util.formatting import clock, probability, remarks
from clipmatch._util.untraced import Untraced
from clipmatch.cli.batch import Batch
from clipmatch.cli.clips import Clips
from clipmatch.cli.options import By, QueryRange, Selection, Target
from clipmatch.cli.output import Table
from clipmatch.cli.queries import Queries, Within
from clipmatch.cli.saving import Output
from clipmatch.records import Report, Source, TimeRange


def trace(
    edits: Annotated[list[str], typer.Argument(metavar="CLIP", help="Edits, or folders of them.")],
    *,
    by: By = None,
    within: Within = None,
    prefer: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATTERN",
            help="Of several videos with the same footage, take one whose name fits, such as '*.mxf'. May repeat.",
        ),
    ] = None,
    query_range: QueryRange,
    queries: Queries,
    output: Output,
    clip_files: Clips,
    selection: Selection,
    target: Target,
) -> None:
    """Name the source video and frames of each stretch of an edit."""
    start, where = query_range.start or 0, selection.filter()
    asked: dict[str, Any] = {"by": by, "start": start, "end": query_range.end, "where": where}
    with Batch() as batch, queries.searched(target, within, batch) as (searched, library):
        ask = partial(searched.trace, **asked, prefer=prefer or ())
        answers = queries.run(
            edits,
            batch,
            ask,
            partial(SourceTable, query_range, library.spans_collections),
            skim=asked | {"trace": True},
        )
        output.save(library, Source, answers)
        clip_files.save(library, batch, answers)


class SourceTable:
    def __init__(self, query_range: QueryRange, with_collection: bool = False) -> None:
        self._table = Table(
            with_collection, query_start=12, query_end=12, start=12, end=12, frames=15, score=5, confidence=10, video=0
        )
        self._untraced = Untraced(query_range.start or 0)
        self._end = query_range.end or math.inf

    def row(self, result: Source) -> None:
        if gap := self._untraced.before(result):
            self._gap(gap)
        self._source(clock(result.query_start), clock(result.query_end), result)
        for alternative in result.alternatives:
            self._source("", "or", alternative)

    def finish(self, report: Report, rows: int) -> None:
        if gap := self._untraced.until(min(self._end, report.query.duration)):
            self._gap(gap)
        elif not rows:
            print("No sources.")

    def _source(self, query_start: str, query_end: str, source: Source) -> None:
        frames = f"{source.first_frame}-{source.last_frame}" if source.video_info.frames else "-"
        place = clock(source.start), clock(source.end), frames
        figures = f"{source.score:.2f}", probability(source.confidence)
        self._table.row(query_start, query_end, *place, *figures, source.video, collection=source.collection)
        if words := remarks(source, partial_is_news=False):
            self._table.note(words)

    def _gap(self, gap: TimeRange) -> None:
        self._table.row(clock(gap.start), clock(gap.end), "", "", "", "", "", "(no source)")
