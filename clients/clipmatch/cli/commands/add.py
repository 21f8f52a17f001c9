"""`clipmatch add`."""

import sys
from typing import Annotated

import typer

from clipmatch.cli.batch import Batch
from clipmatch.cli.commands.videos import video_printer
from clipmatch.cli.options import Exclude, Json, NewLabels, RecordedAt, Target, parse_labels
from clipmatch.cli.output import warn_of_damage
from clipmatch.cli.progress import OnProgress
from clipmatch.cli.recordings import Recording
from clipmatch.records import Video


def add(
    paths: Annotated[list[str], typer.Argument(metavar="PATH", help="Files and folders; - is standard input.")],
    *,
    name: Annotated[str, typer.Option(help="The name of the one file, instead of its absolute path.")] = "",
    labels: NewLabels = None,
    recorded_at: RecordedAt = None,
    exclude: Exclude = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Read unchanged files again, and take over names added from elsewhere.")
    ] = False,
    as_json: Json = False,
    recording: Recording,
    target: Target,
) -> None:
    """Add videos, images and sounds to the library. Unchanged files are skipped, so running it again resumes."""
    new_labels = parse_labels(labels) | recording.labels()
    if recorded_at and recording.time_pattern:
        raise typer.BadParameter("give --recorded-at or --time-pattern, not both")
    print_video = video_printer(as_json)

    def show(path: str, video: Video) -> None:
        print_video(video)
        warn_of_damage(path, video)

    with Batch() as batch:
        files = list(dict.fromkeys(batch.files(paths, exclude)))
        if name and len(files) > 1:
            raise typer.BadParameter("--name is for one file")
        with target.open(create=True) as library:

            def store(path: str, on_progress: OnProgress) -> Video:
                file = sys.stdin.buffer if path == "-" else path
                return library.add(
                    file,
                    name=name,
                    labels=new_labels,
                    recorded_at=recorded_at or recording.time_of(name or path),
                    replace=replace,
                    on_progress=on_progress,
                )

            batch.as_done(files, store, show)
