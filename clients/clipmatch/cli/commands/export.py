"""`clipmatch export`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from clipmatch.cli.batch import Batch
from clipmatch.cli.options import FromLibrary, Json, Target
from clipmatch.cli.output import print_json, warn_of_damage
from clipmatch.cli.programs import ProgramNumber, with_program
from clipmatch.records import InLibrary


def export(
    video: Annotated[str, typer.Argument(metavar="VIDEO", help="A file, or if there is none, a video of the library.")],
    *,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.clipmatch", help="The file to write.")],
    from_library: FromLibrary = False,
    program: ProgramNumber = None,
    as_json: Json = False,
    target: Target,
) -> None:
    """Write a video's fingerprint, small keyframes included, as a file that `add` and `search` take in its place."""
    stored = from_library or not os.path.lexists(video)
    if stored and program:
        raise typer.BadParameter(f"--program is for files, and {video!r} is taken as a video of the library")
    with Batch() as batch, batch.guard(video), target.open(create=not stored) as library:
        media = library.export(InLibrary(video) if stored else with_program(video, program), output)
        warn_of_damage(video, media)
        if as_json:
            print_json(media, video=video, output=str(output))
