"""Notices callers that stop sending their upload or reading their answer, and ends their calls."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from clipmatch.errors import DeadlineError
from clipmatch_services.hosting import policy
from clipmatch_services.hosting.interceptor import Call

MIN_BYTES_PER_SECOND = 128 << 10  # a slower caller falls behind, so that a trickle counts as a stall
MAX_LAG_SECONDS = 2.0  # a call whose caller is further behind no longer holds up those that wait
POLL_SECONDS = 0.5


class Flow:
    """One direction of a call, and how long it has kept the server waiting."""

    def __init__(self) -> None:
        self._waiting_since: float | None = None
        self._lag = 0.0

    def idle_seconds(self) -> float:
        since = self._waiting_since
        return 0 if since is None else time.monotonic() - since

    def is_stalled(self) -> bool:
        return self._waiting_since is not None and self._lag + self.idle_seconds() >= MAX_LAG_SECONDS

    def received(self, requests: Iterator[Any]) -> Iterator[Any]:
        self._waiting_since = time.monotonic()
        for request in requests:
            self._moved(request.ByteSize())
            yield request
            self._waiting_since = time.monotonic()
        self._moved(0)

    @contextmanager
    def sending(self, response: Any) -> Iterator[None]:
        self._waiting_since = time.monotonic()
        yield
        self._moved(response.ByteSize())

    def _moved(self, size: int) -> None:
        lag = self._lag + self.idle_seconds() - size / MIN_BYTES_PER_SECOND
        self._lag, self._waiting_since = min(max(lag, 0), MAX_LAG_SECONDS), None


class StallWatch:
    """A layer for the gateway's public listener. It goes before the guard, which waits for a call's first message."""

    def __init__(self, idle_seconds: float, stopped: threading.Event) -> None:
        self._idle_seconds = idle_seconds
        self._watched: dict[Flow, tuple[Call, str]] = {}  # with what its caller has failed to do
        threading.Thread(target=self._watch, args=[stopped], name="clipmatch-stalls", daemon=True).start()

    @contextmanager
    def __call__(self, call: Call) -> Iterator[None]:
        if call.service not in ("gateway", "reflection"):  # the other services wait on the gateway, which is watched
            yield
            return
        upload, answer = Flow(), Flow()
        call.sending, call.is_stalled = answer.sending, lambda: upload.is_stalled() or answer.is_stalled()
        self._watched[answer] = call, "read"
        if isinstance(call.request, Iterator):
            call.request = self._upload(call, upload, call.request)
        try:
            yield
        finally:
            self._watched.pop(upload, None)
            del self._watched[answer]

    def _upload(self, call: Call, flow: Flow, requests: Iterator[Any]) -> Iterator[Any]:
        self._watched[flow] = call, "sent"
        may_pause = call.service == "gateway" and policy.GATEWAY[call.method].may_pause
        try:
            for request in flow.received(requests):
                if may_pause:  # from its first message on
                    self._watched.pop(flow, None)
                yield request
        finally:
            self._watched.pop(flow, None)

    def _watch(self, stopped: threading.Event) -> None:
        while not stopped.wait(POLL_SECONDS):
            for flow, (call, verb) in self._watched.copy().items():
                if flow.idle_seconds() < self._idle_seconds:
                    continue
                if call.scope.cause:  # its own thread is the one that waits, so it could not give the reason
                    call.drop()
                cause = f"The caller {verb} nothing for {self._idle_seconds:g} s, so the server ended the call."
                call.scope.cancel(DeadlineError(cause, "CALLER_IDLE"))
