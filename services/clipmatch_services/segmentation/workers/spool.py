"""Where a file is read from: where it lies, or a spool on disk, since most MP4s keep their index at the end."""

import os
import shutil
import stat
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import FileIO
from pathlib import Path
from typing import BinaryIO

from clipmatch.errors import ExhaustedError, InvalidInputError
from clipmatch_services.segmentation.limits import GIB, Limits


def open_file(path: str | os.PathLike[str]) -> FileIO:
    """Opens by descriptor, so that FFmpeg never sees the name, and judges by content alone."""
    try:
        facts = Path(path).stat()
        if not stat.S_ISREG(facts.st_mode):
            raise InvalidInputError("it is not a regular file", "UNREADABLE")
        if not facts.st_size:
            raise InvalidInputError("the file is empty", "EMPTY")
        return FileIO(os.open(path, os.O_RDONLY))
    except OSError as error:
        raise InvalidInputError(f"cannot read it: {error.strerror}", "UNREADABLE") from error


class Spool:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._lock = threading.Lock()
        self._held_bytes = 0

    @contextmanager
    def hold(self, pieces: Iterable[bytes]) -> Iterator[BinaryIO]:
        """The file has no name, so that nothing is left behind even if the service is killed."""
        size = 0
        try:
            with tempfile.TemporaryFile() as file:
                for piece in pieces:
                    self._reserve(size, len(piece))
                    size += len(piece)
                    file.write(piece)
                if not size:
                    raise InvalidInputError("the file is empty", "EMPTY")
                file.flush()
                yield file
        finally:
            with self._lock:
                self._held_bytes -= size

    def _reserve(self, size: int, more: int) -> None:
        if size + more > self._limits.upload_bytes:
            limit = self._limits.upload_bytes / GIB
            raise InvalidInputError(
                f"it is larger than the limit of {limit:g} GiB for an upload; split it", "TOO_LARGE"
            )
        room = shutil.disk_usage(tempfile.gettempdir()).free - self._limits.spare_disk_bytes
        with self._lock:
            if more > min(room, self._limits.spool_bytes - self._held_bytes):
                raise ExhaustedError("the server has no room for this upload now; try again later", "SPOOL_FULL")
            self._held_bytes += more
