"""Files and pipes as FFmpeg reads them. When an MPEG-TS stream changes, they can be opened again from the change."""

import os
import time
from abc import ABC, abstractmethod
from bisect import bisect_right
from typing import NamedTuple

# FFmpeg never returns while it reads packets of streams that it did not know at the start, so the input ends instead.
_MAX_PICTURELESS_SECONDS = 5.0
_MAX_PICTURELESS_BYTES = 32 << 20
_MAX_COUNTED_WAIT = 0.5  # a longer wait is a stall, in which nothing arrives at all
_TS_PACKET_BYTES = 188


class Input(ABC):
    def __init__(self, descriptor: int) -> None:
        self.has_ended = False
        self._descriptor = descriptor
        self._position = 0
        self._origin = 0  # where FFmpeg's position 0 lies
        self._resume_at: int | None = None  # just past the start of the last picture, in MPEG-TS
        self._pictureless_seconds = 0.0
        self._last_read = time.monotonic()

    @property
    def received_at(self) -> float:
        """The wall-clock time at which the bytes that were read last had arrived."""
        return time.time()

    def read(self, size: int) -> bytes:
        if self._resume_at is not None and (
            self._pictureless_seconds > _MAX_PICTURELESS_SECONDS
            or self._position - self._resume_at > _MAX_PICTURELESS_BYTES
        ):
            return b""
        data, now = self._read(size), time.monotonic()
        self._pictureless_seconds += min(now - self._last_read, _MAX_COUNTED_WAIT)
        self._last_read = now
        self._position += len(data)
        self.has_ended = not data
        return data

    def note_picture(self, position: int | None) -> None:
        """Says that an MPEG-TS picture has been taken, and where FFmpeg found it."""
        self._pictureless_seconds = 0.0
        if position is not None:
            self._resume_at = self._origin + position + _TS_PACKET_BYTES
            self.release(self._resume_at)

    def resume(self) -> bool:
        """Starts again after the last picture, or after all that was read if it had none. False if nothing is left."""
        if self._resume_at is None and self.has_ended:
            return False
        self._origin = self._position = self._position if self._resume_at is None else self._resume_at
        self._resume_at, self._pictureless_seconds, self.has_ended = None, 0.0, False
        self.release(self._origin)
        return True

    @abstractmethod
    def release(self, before: int | None = None) -> None:
        """Says that the bytes before a position, or all that were read, will not be read again."""

    @abstractmethod
    def _read(self, size: int) -> bytes: ...


class FileInput(Input):
    """A file, whose end is waited at for as long as it may still grow."""

    def __init__(self, descriptor: int, wait: float) -> None:
        super().__init__(descriptor)
        self._wait = wait
        self.was_growing = self._is_growing()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        bases = self._origin, self._position, os.fstat(self._descriptor).st_size
        self._position = bases[whence] + offset
        return self.tell()

    def tell(self) -> int:
        return self._position - self._origin

    def release(self, before: int | None = None) -> None:
        pass

    def _read(self, size: int) -> bytes:
        while not (data := os.pread(self._descriptor, size, self._position)) and self._is_growing():
            time.sleep(0.1)
        return data

    def _is_growing(self) -> bool:
        return abs(time.time() - os.fstat(self._descriptor).st_mtime) < self._wait


class _Block(NamedTuple):
    start: int
    data: bytes
    received_at: float

    @property
    def end(self) -> int:
        return self.start + len(self.data)


class PipeInput(Input):
    """A pipe. What came since the last picture is kept, with its times, so that reading it again does not delay it."""

    def __init__(self, descriptor: int) -> None:
        super().__init__(descriptor)
        self._kept: list[_Block] = []
        self._received_at = time.time()

    @property
    def received_at(self) -> float:
        return self._received_at

    def release(self, before: int | None = None) -> None:
        del self._kept[: self._block_at(self._position if before is None else before)]

    def _read(self, size: int) -> bytes:
        number = self._block_at(self._position)
        if number == len(self._kept):
            self._kept.append(_Block(self._position, os.read(self._descriptor, size), time.time()))
        block = self._kept[number]
        self._received_at = block.received_at
        return block.data[self._position - block.start :][:size]

    def _block_at(self, position: int) -> int:
        return bisect_right(self._kept, position, key=lambda block: block.end)
