"""`clipmatch shots`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clipmatch._util.formatting import clock
from clipmatch.cli.batch import Batch
from clipmatch.cli.options import Exclude, FromLibrary, Json, Target
from clipmatch.cli.output import Table
from clipmatch.cli.programs import ProgramNumber
from clipmatch.cli.progress import OnProgress
from clipmatch.cli.queries import Queries, Query
from clipmatch.cli.saving import Output
from clipmatch.records import Program, Report, Shot

if TYPE_CHECKING:
    from clipmatch._client.results import Results


def shots(
    videos: Annotated[list[str], typer.Argument(metavar="VIDEO", help="Videos, or folders of them.")],
    *,
    pictures: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write keyframes, contact sheets and slices under this folder.")
    ] = None,
    from_library: FromLibrary = False,
    exclude: Exclude = None,
    program: ProgramNumber = None,
    as_json: Json = False,
    output: Output,
    target: Target,
) -> None:
    """List the shots of a video, with how each begins and how the camera moves. Nothing is stored."""
    with Batch() as batch, target.open(create=not from_library) as library:
        names = videos if from_library else batch.files(videos, exclude)
        folders = _folders(pictures, names) if pictures else {}

        def ask(video: Query, on_progress: OnProgress) -> "Results[Shot]":
            file = video.file if isinstance(video, Program) else video
            folder = folders.get(file) if isinstance(file, str) else pictures
            return library.shots(video, pictures=folder, on_progress=on_progress)

        queries = Queries(from_library, as_json=as_json, program=program)
        output.save(library, Shot, queries.run(names, batch, ask, ShotTable, "video"))


def _folders(parent: Path, videos: list[str]) -> dict[str, Path]:
    """A folder for each video, named as its file; namesakes are numbered."""
    counts: Counter[str] = Counter()
    folders = {}
    for video in dict.fromkeys(videos):
        name = Path(video).name
        counts[name.casefold()] += 1
        number = counts[name.casefold()]
        folders[video] = parent / (name if number == 1 else f"{name} ({number})")
    return folders


class ShotTable:
    def __init__(self) -> None:
        self._table = Table(start=12, end=12, first_frame=11, last_frame=10, transition=-10, motion=0)

    def row(self, result: Shot) -> None:
        frames = result.first_frame, result.last_frame
        self._table.row(clock(result.start), clock(result.end), *frames, result.transition, result.motion)

    def finish(self, report: Report, rows: int) -> None:
        if not rows:
            print("No shots: the file has no picture.")
