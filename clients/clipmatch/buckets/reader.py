"""One version of an object as a seekable file. Only what is read is fetched."""

import errno
import io
import os
from collections import deque

from clipmatch._util.file_state import FileState
from clipmatch.buckets.client import explained, s3
from clipmatch.errors import InvalidInputError, UnavailableError

# A seek fetches little. Reading on from there fetches twice as much each time, so that latency stops mattering.
MIN_RANGE_BYTES, MAX_RANGE_BYTES = 1 << 18, 1 << 23
_KEPT_RANGES = 4  # a demuxer goes to and fro between an index, the picture and the sound
_BODY_ATTEMPTS = 3  # the client repeats a request that fails, but not an answer that breaks off


class RangedReader(io.RawIOBase):
    def __init__(self, bucket: str, key: str, state: FileState) -> None:
        self._bucket, self._key, self._state = bucket, key, state
        self._position = 0
        self._ranges: deque[tuple[int, bytes]] = deque(maxlen=_KEPT_RANGES)  # each with its start

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(offset + (0, self._position, self._state.size_bytes)[whence], 0)
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        """Never less than is asked for, but at the end."""
        end = self._state.size_bytes if size is None or size < 0 else min(self._position + size, self._state.size_bytes)
        pieces = []
        while self._position < end:
            start, data = self._range_at(self._position, end - self._position)
            pieces.append(data[self._position - start : end - start])
            self._position += len(pieces[-1])
        return b"".join(pieces)

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def _range_at(self, position: int, wanted: int) -> tuple[int, bytes]:
        length = max(wanted, MIN_RANGE_BYTES)
        for start, data in self._ranges:
            if start <= position < start + len(data):
                return start, data
            if position == start + len(data):
                length = max(length, 2 * len(data))
        end = min(position + min(length, MAX_RANGE_BYTES), self._state.size_bytes)
        try:
            self._ranges.append((position, self._fetch(position, end)))
        except OSError as error:  # FFmpeg and its callers would take that for damage in the file, and step over it
            reason = "CHANGED" if error.errno == errno.ESTALE else "UNREADABLE"
            raise InvalidInputError(f"s3://{self._bucket}/{self._key}: {error.strerror}.", reason) from None
        return self._ranges[-1]

    def _fetch(self, start: int, end: int, attempt: int = 1) -> bytes:
        etag = self._state.revision
        with explained(self._bucket):
            asked = {"Range": f"bytes={start}-{end - 1}", "IfMatch": f'"{etag}"'}
            answer = s3().get_object(Bucket=self._bucket, Key=self._key, **asked)
        try:
            with explained(self._bucket), answer["Body"]:
                if answer["ETag"].strip('"') != etag or answer["ContentLength"] != end - start:
                    raise OSError(errno.ESTALE, "The object has changed")
                return bytes(answer["Body"].read())
        except UnavailableError:
            if attempt == _BODY_ATTEMPTS:
                raise
        return self._fetch(start, end, attempt + 1)
