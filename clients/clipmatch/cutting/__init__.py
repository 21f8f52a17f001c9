"""Writes a range of a media file as MP4. It runs where the file is, and needs neither a library nor a server."""

import os
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from clipmatch._util.atomic_write import replacing
from clipmatch.cutting.files import File, Piece, Written
from clipmatch.errors import InvalidInputError, PreconditionError

__all__ = ["Written", "cut"]


def cut(
    file: File, output: str | os.PathLike[str], *, start: float = 0, end: float | None = None, program: int = 0
) -> Written:
    """Writes the frames from `start` up to `end`, with their sound. The output appears whole or not at all.

    `file` is a path, an s3:// URL or a seekable binary file object. Times are those of results: seconds from the first
    shown frame. `program` chooses a programme of a transport stream.
    """
    return save_pieces([Piece(file, start, end, program=program)], Path(output))


def save_pieces(pieces: Sequence[Piece], output: Path) -> Written:
    """Writes ranges one after another, as one clip."""
    check_installed()
    from clipmatch.cutting import writer

    if output.suffix.lower() != ".mp4":
        raise InvalidInputError(f"{output}: a clip is written as MP4, so end its name with .mp4.", "FORMAT")
    if any(_is_same_file(piece.file, output) for piece in pieces):
        raise InvalidInputError(f"{output} is the video that is being cut. Choose another name.", "OVERWRITES_INPUT")
    with replacing(output) as draft:
        return writer.write(pieces, draft, writer.CLIP)


def check_installed() -> None:
    if not find_spec("av"):
        raise PreconditionError("Cutting and playing need PyAV: install clipmatch-client[watch].", "NO_PYAV")


def _is_same_file(file: File, output: Path) -> bool:
    try:
        return isinstance(file, str | os.PathLike) and output.samefile(file)
    except OSError:
        return False
