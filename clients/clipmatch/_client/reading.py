"""Reads a file that something else may be writing to."""

import io
import zlib
from typing import BinaryIO

from clipmatch._client.origins import SourceFile
from clipmatch._util.file_state import FileState
from clipmatch.errors import InvalidInputError


class CheckedReader(io.RawIOBase):
    """The bytes that a file had in one state. It may grow meanwhile; after any other change, the last read fails."""

    def __init__(self, file: SourceFile, state: FileState) -> None:
        self._file = file
        self._state = state
        self._checksums: dict[tuple[int, int], int] = {}  # by the position and length of each read
        self._stream: BinaryIO = io.BytesIO()  # for `close`, should the file not open
        self._stream = file.open()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._stream.seek(offset, whence)

    def read(self, size: int | None = -1) -> bytes:
        position = self._stream.tell()
        left = self._state.size_bytes - position
        data = self._stream.read(left if size is None or size < 0 else min(size, left))
        if data:
            self._checksums[position, len(data)] = zlib.crc32(data)
        elif left or not self._is_unchanged():
            raise InvalidInputError("The file changed while it was read. Add it again once it is written.", "CHANGED")
        return data

    def close(self) -> None:
        self._stream.close()
        super().close()

    def _is_unchanged(self) -> bool:
        if not self._file.is_missing() and self._file.state() == self._state:
            return True
        for (position, length), checksum in self._checksums.items():
            self._stream.seek(position)
            if zlib.crc32(self._stream.read(length)) != checksum:
                return False
        return True
