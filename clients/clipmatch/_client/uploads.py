"""Paths, bytes and file objects as streams of messages that can be sent again."""

import io
import os
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, TypeVar

from clipmatch._client import convert
from clipmatch.buckets import S3Object, object_of
from clipmatch.errors import InvalidInputError, reading
from clipmatch.records import Program
from clipmatch.v1.media_pb2 import Upload

PIECE_BYTES = 1 << 20
MAX_PROGRAM = 0xFFFF

WholeFile = str | os.PathLike[str] | S3Object | bytes | IO[bytes]
File = WholeFile | Program
Pieces = Callable[[], Iterable[Upload]]
Request = TypeVar("Request")


def absolute(path: str | os.PathLike[str]) -> Path:
    """Unlike Path.resolve, this keeps the name of a link."""
    normal = Path(os.path.abspath(path))  # noqa: PTH100
    return normal if ".." not in Path(path).parts else Path(path).parent.resolve() / Path(path).name


def name_of(path: str | os.PathLike[str]) -> str:
    """The name that a file or an object gets in a library."""
    return str(object_of(path) or absolute(path))


def whole(file: File) -> WholeFile:
    """The file itself, whichever of its programmes is meant."""
    return file.file if isinstance(file, Program) else file


def requests(kind: Callable[..., Request], options: object, pieces: Pieces) -> Iterator[Request]:
    yield kind(options=options)
    for piece in pieces():
        yield kind(upload=piece)


@contextmanager
def opened(file: File, by_path: bool) -> Iterator[Pieces]:
    """With `by_path`, the services share our disk and read a file where it lies."""
    program, file = _program_number(file), whole(file)
    file = object_of(file) or file
    with ExitStack() as cleanup:
        with reading(file.name if isinstance(file, S3Object) else file):
            stream: IO[bytes]
            if isinstance(file, S3Object):
                stream, by_path = cleanup.enter_context(file.open()), False
            elif isinstance(file, str | os.PathLike):
                path = absolute(file)
                stream = cleanup.enter_context(path.open("rb"))
                by_path = by_path and _can_be_named(path)
            else:
                stream, by_path = io.BytesIO(file) if isinstance(file, bytes | bytearray | memoryview) else file, False
            pieces = _pieces(stream if stream.seekable() else _spooled(stream, cleanup), program)
        yield (lambda: iter([Upload(path=str(path.resolve()), program=program)])) if by_path else pieces


def _program_number(file: File) -> int:
    if not isinstance(file, Program):
        return 0
    if not (isinstance(file.number, int) and 1 <= file.number <= MAX_PROGRAM):
        raise InvalidInputError(f"A programme's number is from 1 to {MAX_PROGRAM}.", "NO_SUCH_PROGRAM")
    return file.number


def _can_be_named(path: Path) -> bool:
    real = path.resolve()
    return real.is_file() and convert.text(str(real)) == str(real)


def _spooled(stream: IO[bytes], cleanup: ExitStack) -> IO[bytes]:
    spool = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(stream, spool)
    spool.seek(0)
    return spool


def _pieces(stream: IO[bytes], program: int) -> Pieces:
    if isinstance(stream, io.TextIOBase):
        raise InvalidInputError("The file is open as text; open it with 'rb'.", "UNREADABLE")
    start = stream.tell()
    lock = threading.Lock()  # an attempt that failed may still be reading when the next begins

    def read(position: int) -> bytes:
        with lock, reading():
            stream.seek(position)
            return stream.read(PIECE_BYTES)

    def pieces() -> Iterator[Upload]:
        position = start
        while data := read(position):
            position += len(data)
            yield Upload(data=data, program=program)

    if not read(start):
        raise InvalidInputError("The file is empty.", "EMPTY")
    return pieces
