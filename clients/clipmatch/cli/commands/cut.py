"""`clipmatch cut`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from clipmatch import cutting
from clipmatch._util.formatting import clock, printable
from clipmatch.buckets import is_url
from clipmatch.cli.batch import Batch
from clipmatch.cli.options import Json, Target, parse_seconds
from clipmatch.cli.output import complain, print_json
from clipmatch.cutting.files import Piece, file_of, has_changed, piece_of
from clipmatch.errors import InvalidInputError, NotFoundError

_ROUNDING = 0.002  # seconds


def cut(
    video: Annotated[
        str, typer.Argument(metavar="VIDEO", help="A file, an s3:// URL, or the name of a video of the library.")
    ],
    *,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.mp4", help="The clip to write.")],
    start: Annotated[
        float | None,
        typer.Option(parser=parse_seconds, metavar="TIME", help="The time of the first frame, such as 1:15.4."),
    ] = None,
    end: Annotated[
        float | None,
        typer.Option(parser=parse_seconds, metavar="TIME", help="Where to stop. The frame at this time is left out."),
    ] = None,
    program: Annotated[
        int, typer.Option(metavar="N", min=0, max=0xFFFF, help="The programme of a transport stream with several.")
    ] = 0,
    as_json: Json = False,
    target: Target,
) -> None:
    """Write a range of a video as an MP4, exact to the frame and with its sound."""
    if end is not None and end <= (start or 0):
        raise typer.BadParameter("--end must come after --start")
    with Batch() as batch, batch.guard(video):
        written = cutting.save_pieces([_piece(video, start or 0, end, program, target)], output)
        if end is not None and written.end < end - _ROUNDING:
            complain(f"{video}: warning: it ends at {clock(written.end)}, and so does the clip.")
        if as_json:
            print_json(written, video=video, output=str(output))
        else:
            frames = f"{written.frames} frames, " if written.frames else ""
            print(printable(f"{output}: {frames}{clock(written.start)} to {clock(written.end)}"))


def _piece(video: str, start: float, end: float | None, program: int, target: Target) -> Piece:
    if os.path.lexists(video):
        return Piece(video, start, end, program=program)
    try:
        with target.open() as library:
            found = library.get(video)
    except NotFoundError as error:
        if is_url(video):
            return Piece(video, start, end, program=program)
        raise InvalidInputError(f"No such file. {error}", "UNREADABLE") from None
    # The library knows an object's length, which spares reading a long transport stream from its start.
    if is_url(video) and (program not in (0, found.program) or not file_of(found) or has_changed(found)):
        return Piece(video, start, end, program=program)
    if program not in (0, found.program):
        raise InvalidInputError("--program is for files. A video of the library is cut from the one that was added.")
    return piece_of(found, start, end)
