"""A range of a file's bytes, as a file of its own."""

import io
import os
from typing import BinaryIO


class Window(io.RawIOBase):
    """It keeps its own position, so several can read one file in turn."""

    def __init__(self, file: BinaryIO, start: int = 0) -> None:
        self._file = file
        self._start = self._position = start
        self._file_size = file.seek(0, os.SEEK_END)

    def _end(self) -> int:
        return self._file_size

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (self._start, self._position, self._end())[whence]
        if position < self._start:
            return -1  # FFmpeg takes this as a failed seek; damaged files ask for them
        self._position = position
        return position - self._start

    def read(self, size: int = -1) -> bytes:
        left = self._end() - self._position
        if left <= 0:
            return b""
        self._file.seek(self._position)
        data = self._file.read(left if size < 0 else min(size, left))
        self._position += len(data)
        return data
