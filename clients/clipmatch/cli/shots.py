"""`clipmatch shots`."""

from typing import Annotated

import typer

from clipmatch.cli.batch import Batch
from clipmatch.cli.options import Exclude, FromLibrary, Json, Target
from clipmatch.cli.output import Table, clock
from clipmatch.cli.queries import Queries
from clipmatch.records import Report, Shot


def shots(
    videos: Annotated[list[str], typer.Argument(metavar="VIDEO", help="Videos, or folders of them.")],
    *,
    from_library: FromLibrary = False,
    exclude: Exclude = None,
    as_json: Json = False,
    target: Target,
) -> None:
    """List the shots of a video, with how each begins and how the camera moves. Nothing is stored."""
    with Batch() as batch, target.open(create=not from_library) as library:
        Queries(from_library, exclude, as_json=as_json).run(
            videos, batch, lambda video, on_progress: library.shots(video, on_progress=on_progress), ShotTable, "video"
        )


class ShotTable:
    def __init__(self) -> None:
        self._table = Table(start=12, end=12, first_frame=11, last_frame=10, transition=-10, motion=0)

    def row(self, result: Shot) -> None:
        frames = result.first_frame, result.last_frame
        self._table.row(clock(result.start), clock(result.end), *frames, result.transition, result.motion)

    def finish(self, report: Report, rows: int) -> None:
        if not rows:
            print("No shots: the file has no picture.")
