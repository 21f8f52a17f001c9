"""A leg is as much of a stream as goes to the server in one call: from a keyframe to a drop or a change of format."""

import threading
from collections import deque
from collections.abc import Iterator

from clipmatch.errors import PreconditionError

_MAX_BYTES = 64 << 20  # that wait for the server before the reader is held back
_MAX_REPLAYED_BYTES = 16 << 20


class Leg:
    """The pieces between the reader and the call. Until the server answers they are kept, so that it can be retried."""

    def __init__(self, start: float) -> None:
        self.start = self.end = start  # in media time
        self.is_closed = self.is_abandoned = False
        self._unsent: deque[bytes] = deque()
        self._unsent_bytes = 0
        self._sent: list[bytes] | None = []
        self._attempt = 0
        self._changed = threading.Condition()

    @property
    def is_waiting(self) -> bool:
        """Whether the server has yet to take some of it, or to answer its end."""
        return bool(self._unsent) or self.is_closed

    def put(self, piece: bytes) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._unsent_bytes < _MAX_BYTES or self.is_abandoned)
            if not self.is_abandoned:
                self._unsent.append(piece)
                self._unsent_bytes += len(piece)
                self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self.is_closed = True
            self._changed.notify_all()

    def abandon(self) -> None:
        with self._changed:
            self.is_abandoned, self._sent = True, None
            self._unsent.clear()
            self._changed.notify_all()

    def acknowledge(self) -> None:
        with self._changed:
            self._sent = None

    def pieces(self) -> Iterator[bytes]:
        """All of it from the start, for a new attempt at the call."""
        with self._changed:
            if self._sent is None:
                raise LegLostError("The server was lost.", "LOST")
            self._unsent.extendleft(reversed(self._sent))
            self._unsent_bytes += sum(map(len, self._sent))
            self._sent = []
            self._attempt += 1
            self._changed.notify_all()
            attempt = self._attempt
        return iter(lambda: self._take(attempt), b"")

    def _take(self, attempt: int) -> bytes:
        with self._changed:
            self._changed.wait_for(lambda: self.is_waiting or self.is_abandoned or attempt != self._attempt)
            if not self._unsent or attempt != self._attempt:
                return b""
            piece = self._unsent.popleft()
            self._unsent_bytes -= len(piece)
            if self._sent is not None:
                self._sent.append(piece)
                if sum(map(len, self._sent)) > _MAX_REPLAYED_BYTES:
                    self._sent = None
            self._changed.notify_all()
            return piece


class LegLostError(PreconditionError):
    """The call broke off, and the leg cannot be sent again. Unlike an UnavailableError, it is not retried."""
