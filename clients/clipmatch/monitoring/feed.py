"""Keeps a reader process on a source, and starts another when a live URL drops or its picture stops."""

import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path

from clipmatch.errors import InvalidInputError
from clipmatch.monitoring import reader
from clipmatch.monitoring.clock import StreamClock
from clipmatch.monitoring.legs import Leg
from clipmatch.monitoring.reader.messages import (
    Arrival,
    Closed,
    Job,
    Kind,
    LegBegins,
    LegEnds,
    NewLeg,
    Notice,
    Opened,
    Piece,
)

OPEN_SECONDS = 15.0
QUIET_SECONDS = 5.0  # a URL that sends no picture for this long has dropped the stream
PLAYLIST_QUIET_SECONDS = 30.0  # its segments come many seconds apart
STALL_SECONDS = 15.0  # a pipe or a file is never given up, but its silence is said after this long
_RECONNECT_SECONDS = 1.0
_POLL_SECONDS = 0.2
_MAX_REMEMBERED_PACKETS = 10_000
_MAX_WAITING_LEGS = 4


@dataclass(frozen=True)
class Dropped:
    cause: str


class Feed:
    """`run` fills legs with the stream, and `next_leg` hands them to another thread."""

    def __init__(
        self, source: str, wait: float, tell: Callable[[Notice | Dropped], None], by_sound: bool = False
    ) -> None:
        self._by_sound = by_sound
        self._source, self._wait, self._tell = source, wait, tell
        self._kind: Kind = "file" if Path(source).is_file() else "url" if "://" in source else "pipe"
        self.clock = StreamClock()
        self.opened: Opened | None = None  # what the source first turned out to be
        self.ending = ""  # why a live source has ended, unless that is plain
        self._arrivals: deque[Arrival] = deque(maxlen=_MAX_REMEMBERED_PACKETS)
        self._leg: Leg | None = None
        self._waiting: deque[Leg] = deque()
        self._changed = threading.Condition()
        self._process: subprocess.Popen[bytes] | None = None
        self._is_over = False

    @property
    def end(self) -> float:
        """The media time of the last picture."""
        return self._arrivals[-1].time if self._arrivals else 0.0

    def run(self) -> None:
        try:
            while not self._is_over:
                closed = self._follow()
                if self._is_over or not self._reconnects():
                    self._conclude(closed)
                    return
                self.clock.finish()
                self._tell(Dropped(closed.cause))
                with self._changed:
                    self._changed.wait_for(lambda: self._is_over, _RECONNECT_SECONDS)
        finally:
            self.clock.finish()
            with self._changed:
                self._is_over = True
                self._changed.notify_all()

    def next_leg(self) -> Leg | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._is_over)
            self._changed.notify_all()
            return self._waiting.popleft() if self._waiting else None

    def close(self) -> None:
        """Frees the source, such as its UDP port, at once."""
        with self._changed:
            self._is_over = True
            self._waiting.clear()
            self._changed.notify_all()
            leg, process = self._leg, self._process
        if leg:
            leg.abandon()
        if process:
            process.kill()
            process.wait()

    def _reconnects(self) -> bool:
        """Only to a live URL that has worked: a wrong address fails at once."""
        return self._kind == "url" and self.opened is not None and not (self.opened.is_finished or self.ending)

    def _conclude(self, closed: Closed) -> None:
        if closed.error:
            raise closed.error
        if not self._arrivals:
            raise InvalidInputError("The stream ended before its first keyframe.", "NOT_MEDIA")
        if self._kind == "file" and self.opened and not self.opened.is_finished:
            self.ending = f"The file has not grown for {self._wait:g} s, so the watch ends. Use --wait to wait longer."

    def _follow(self) -> Closed:
        """One reader, from its start to its end."""
        with self._reader() as connection:
            try:
                connection.send(Job(self._source, self._kind, self._wait, tuple(self._arrivals), self._by_sound))
                return self._listen(connection)
            except (EOFError, ConnectionError):
                return _failure("its reader crashed")
            finally:
                self._end_leg()

    @contextmanager
    def _reader(self) -> Iterator[Connection]:
        with ExitStack() as cleanup:
            near, far = map(cleanup.enter_context, Pipe())
            stdin = None if self._source == "-" else subprocess.DEVNULL
            try:
                if self._kind != "url" and self._source != "-":
                    stdin = cleanup.enter_context(Path(self._source).open("rb")).fileno()
            except OSError as error:
                raise InvalidInputError(f"Cannot open the stream: {error.strerror}.", "UNREADABLE") from None
            command = [sys.executable, "-P", "-m", reader.__name__, str(far.fileno())]
            # In a group of its own, it leaves Ctrl-C to this process.
            process = subprocess.Popen(
                command, stdin=stdin, stdout=subprocess.DEVNULL, pass_fds=[far.fileno()], process_group=0
            )
            cleanup.callback(process.wait)
            cleanup.callback(process.kill)
            far.close()
            with self._changed:
                self._process = process
                if self._is_over:
                    process.kill()
            yield near

    def _listen(self, connection: Connection) -> Closed:
        limit, is_open = OPEN_SECONDS, False
        while True:
            if not self._await_message(connection, limit):
                return _failure("nothing arrives", "The stream broke off" if is_open else "Cannot open the stream")
            match connection.recv():
                case Opened() as opened:
                    limit, is_open = PLAYLIST_QUIET_SECONDS if opened.is_playlist else QUIET_SECONDS, True
                    if not self.opened:
                        self.clock = StreamClock(has_backlog=self._kind == "file" and not opened.is_finished)
                        self.opened = opened
                    elif opened.is_finished and not self.opened.is_finished:
                        self.ending = "The broadcast is over."
                        return Closed("it ended")
                case LegBegins(start):
                    self._begin_leg(Leg(start))
                case Piece() as piece:
                    self._add(piece, connection)
                case LegEnds():
                    self._end_leg()
                case Notice() as notice:
                    self._tell(notice)
                case Closed() as closed:
                    return closed

    def _await_message(self, connection: Connection, limit: float) -> bool:
        """Messages come only with pictures, so sound or other packets alone count as silence."""
        began, has_said = time.monotonic(), False
        while not connection.poll(_POLL_SECONDS):
            self.clock.idle(silence := time.monotonic() - began)
            if self._kind == "url" and silence > limit:
                return False
            if self._kind != "url" and silence > STALL_SECONDS and not has_said:
                has_said = True
                kind = "sound" if self._by_sound else "picture"
                self._tell(Notice(f"No {kind} has come for {STALL_SECONDS:g} s. Still waiting."))
        return True

    def _add(self, piece: Piece, connection: Connection) -> None:
        self._arrivals += piece.arrivals
        if self.opened and not self.opened.is_finished:
            for arrival in piece.arrivals:
                self.clock.arrive(arrival)
        if not (leg := self._leg):
            return
        leg.end = self.end
        if piece.data:
            leg.put(piece.data)
        if leg.is_abandoned:
            self._leg = None
            with suppress(ConnectionError):  # it has ended, and its last messages are still to be read
                connection.send(NewLeg())

    def _begin_leg(self, leg: Leg) -> None:
        with self._changed:
            self._changed.wait_for(lambda: len(self._waiting) < _MAX_WAITING_LEGS or self._is_over)
            if not self._is_over:
                self._leg = leg
                self._waiting.append(leg)
                self._changed.notify_all()

    def _end_leg(self) -> None:
        if self._leg:
            self._leg.close()
            self._leg = None


def _failure(cause: str, what: str = "The stream broke off") -> Closed:
    return Closed(cause, InvalidInputError(f"{what}: {cause}.", "UNREADABLE"))
