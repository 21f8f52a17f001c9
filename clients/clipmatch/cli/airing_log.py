"""`clipmatch search --log`: the airings in recorded channels, their totals, and the gaps in the recordings."""

from collections.abc import Sequence
from functools import partial

from clipmatch._util.formatting import clock, local_time, remarks
from clipmatch.cli.batch import Batch
from clipmatch.cli.clips import Clips
from clipmatch.cli.commands.watch import extent
from clipmatch.cli.options import Target
from clipmatch.cli.output import Table, complain, print_json
from clipmatch.cli.queries import Queries
from clipmatch.cli.saving import Output
from clipmatch.monitoring import recordings
from clipmatch.monitoring.records import LoggedAiring, NotRecorded
from clipmatch.monitoring.totals import Total, airing_totals
from clipmatch.records import Filter, MatchBy, Report


def log_airings(
    clips: list[str],
    where: Filter,
    *,
    by: MatchBy | None,
    totals: bool,
    queries: Queries,
    output: Output,
    clip_files: Clips,
    target: Target,
) -> None:
    """A table always has the totals. JSON has them only with `totals`, since scripts count its lines."""
    with Batch() as batch, target.open() as library:
        has_recordings = any(library.videos(recordings.dated(where)))
        if not has_recordings:
            complain("warning: no recordings are selected. `add --time-pattern` gives files their recording times.")
        answers = queries.run(clips, batch, partial(library.airings, by=by, where=where), _AiringTable)
        sums = airing_totals((answer.name, answer.results) for answer in answers)
        gaps = library.not_recorded(where)
        if queries.as_json:
            for total in sums if totals else ():
                print_json(total, total=True)
            for gap in gaps:
                print_json(gap, not_recorded=True)
        else:
            _print_totals(sums)
            if gaps or has_recordings:
                _print_gaps(gaps)
        output.save(library, LoggedAiring, answers, where)
        clip_files.save(library, batch, answers)


class _AiringTable:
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
            print("No airing can be listed." if report.incomplete else "Not aired in what was recorded.")


def _print_totals(totals: Sequence[Total]) -> None:
    if any(total.count for total in totals):
        print()
        table = Table(airings=7, time_on_air=12, spot_and_version=0)
        for total in totals:
            table.row(total.count, clock(total.duration), f"{total.query}: {total.version}")


def _print_gaps(gaps: Sequence[NotRecorded]) -> None:
    print("" if gaps else "\nThe recordings have no gaps.")
    table = Table(not_recorded_from=-25, until=-25, length=12, channel=-12, cause=0)
    for gap in gaps:
        length = clock((gap.ended_at - gap.started_at).total_seconds())
        table.row(local_time(gap.started_at), local_time(gap.ended_at), length, gap.channel, gap.cause)
