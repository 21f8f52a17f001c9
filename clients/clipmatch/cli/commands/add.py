"""`clipmatch add`."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Annotated

import typer

from clipmatch._util.cpu import usable_cores
from clipmatch._util.selectors import several_for_one
from clipmatch.buckets import S3Object
from clipmatch.cli.batch import Batch
from clipmatch.cli.commands.videos import video_printer
from clipmatch.cli.options import Exclude, Json, NewLabels, RecordedAt, Target, parse_labels
from clipmatch.cli.output import complain, warn_of_damage
from clipmatch.cli.programs import ProgramNumber, with_program
from clipmatch.cli.progress import OnProgress
from clipmatch.cli.recordings import Recording
from clipmatch.errors import ClipmatchError, InvalidInputError
from clipmatch.folders import IMAGE_SUFFIXES
from clipmatch.records import Video
from clipmatch.shards import Shard

_MAX_IMAGES_PER_GROUP = 128


def _shard(text: str) -> Shard:
    if not (numbers := re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)):
        raise typer.BadParameter(f"write {text!r} as I/N, such as 0/4")
    try:
        return Shard(int(numbers[1]), int(numbers[2]))
    except InvalidInputError as error:
        raise typer.BadParameter(str(error)) from None


def add(
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH", help="Files, folders or s3://BUCKET/PREFIX; - is standard input.")
    ],
    *,
    name: Annotated[str, typer.Option(help="The name of the one file, instead of its absolute path.")] = "",
    labels: NewLabels = None,
    recorded_at: RecordedAt = None,
    exclude: Exclude = None,
    program: ProgramNumber = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Decode every file again, and take over names added from elsewhere.")
    ] = False,
    follow: Annotated[
        bool, typer.Option("--follow", help="Go on running, and add the folders' files as they come, change or move.")
    ] = False,
    shard: Annotated[
        Shard | None,
        typer.Option(
            parser=_shard,
            metavar="I/N",
            help="Split the files into N shares, and add only share I, counted from 0. A file's share never changes.",
        ),
    ] = None,
    as_json: Json = False,
    recording: Recording,
    target: Target,
) -> None:
    """Add videos, images and sounds to the library. Unchanged files are skipped, so running it again resumes."""
    new_labels = parse_labels(labels) | recording.labels()
    if recorded_at and recording.time_pattern:
        raise typer.BadParameter("give --recorded-at or --time-pattern, not both")
    if follow and (name or replace or not all(map(os.path.isdir, paths))):
        raise typer.BadParameter("--follow takes folders only, and neither --name nor --replace")
    if shard and "-" in paths:
        raise typer.BadParameter("--shard divides files and objects, and not standard input")
    if target.spans_collections:
        raise typer.BadParameter(several_for_one(target.selector))
    print_video = video_printer(as_json)

    def show(path: str, video: Video) -> None:
        print_video(video)
        warn_of_damage(path, video)

    def share_of(files: Iterable[str]) -> list[str]:
        return [file for file in files if shard is None or file in shard]

    with Batch() as batch:
        files = [] if follow else list(dict.fromkeys(batch.files(paths, exclude)))
        if name and len(files) > 1:
            raise typer.BadParameter("--name is for one file")
        with target.open(create=True) as library:

            def store(path: str, on_progress: OnProgress) -> Video:
                file: str | S3Object | IO[bytes] = sys.stdin.buffer if path == "-" else batch.objects.get(path, path)
                return library.add(
                    with_program(file, program),
                    name=name,
                    labels=new_labels,
                    recorded_at=recorded_at or recording.time_of(name or path),
                    replace=replace,
                    on_progress=on_progress,
                )

            def store_images(group: Sequence[str], _: OnProgress) -> dict[str, Video | ClipmatchError]:
                failed: dict[str, ClipmatchError] = {}
                added = library.add_images(
                    group, labels=new_labels, recorded_at=recorded_at, on_error=failed.__setitem__
                )
                return added | failed

            files = share_of(files)
            are_alike = not (name or replace or program or recording.time_pattern)
            images = {path: None for path in files if are_alike and _is_image(path) and path not in batch.objects}
            batch.groups_as_done(_groups(list(images)), store_images, show)
            batch.as_done([path for path in files if path not in images], store, show)
            if follow:
                from clipmatch.following import follow as follow_folders  # `--help` has no use for what it loads

                for ready in follow_folders(paths, exclude or (), _warn_of_folder):
                    batch.as_done(share_of(map(str, ready)), store, show)


def _groups(images: list[str]) -> list[list[str]]:
    """Groups that are small enough to give every core some work."""
    size = min(len(images) // usable_cores() + 1, _MAX_IMAGES_PER_GROUP)
    return [images[first : first + size] for first in range(0, len(images), size)]


def _is_image(path: str) -> bool:
    return Path(path).suffix.lower() in IMAGE_SUFFIXES


def _warn_of_folder(error: OSError) -> None:
    complain(f"{error.filename}: {error.strerror}")
