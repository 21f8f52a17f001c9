"""The request that the current thread works for. Calls made within it share its id, deadline and cancellation."""

import contextvars
import secrets
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from clipmatch.errors import CancelledError

REQUEST_ID_KEY = "x-request-id"
QUEUE_KEY = "clipmatch-lane"

T = TypeVar("T")


class Scope:
    def __init__(self, request_id: str = "", timeout: float | None = None, queue: str = "") -> None:
        self.request_id = request_id or secrets.token_hex(8)
        self.queue = queue  # the kind of work, by which every service admits it
        self.cause: Exception | None = None  # why it was cancelled
        self._deadline = None if timeout is None else time.monotonic() + timeout
        self._cancelled = threading.Event()
        self._callbacks: set[Callable[[], object]] = set()
        self._lock = threading.Lock()

    def time_left(self) -> float | None:
        return None if self._deadline is None else max(self._deadline - time.monotonic(), 0)

    def cancel(self, cause: Exception | None = None) -> None:
        """Cancels every call of the scope. The first cause is kept, as later failures only follow from it."""
        with self._lock:
            self.cause = self.cause or cause or CancelledError("The call was cancelled.")
            callbacks, self._callbacks = self._callbacks, set()
        self._cancelled.set()
        for callback in callbacks:
            callback()

    def on_cancel(self, callback: Callable[[], object]) -> None:
        with self._lock:
            if self.cause is None:
                self._callbacks.add(callback)
                return
        callback()

    def forget(self, callback: Callable[[], object]) -> None:
        with self._lock:
            self._callbacks.discard(callback)

    def sleep(self, seconds: float) -> None:
        """Waits, and raises the cause at once if the scope is cancelled."""
        self._cancelled.wait(seconds)
        if self.cause:
            raise self.cause

    def run(self, work: Callable[[], T]) -> T:
        """Does `work` with this as the current scope."""
        context = contextvars.copy_context()
        context.run(current_scope.set, self)
        return context.run(work)


current_scope: contextvars.ContextVar[Scope | None] = contextvars.ContextVar("clipmatch_scope", default=None)
