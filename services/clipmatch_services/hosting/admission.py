"""Bounded queues: a call runs, waits its turn, or is refused at once."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile

from clipmatch.errors import ExhaustedError
from clipmatch.rpc.scope import Scope
from clipmatch.rpc.status import OVERLOADED
from clipmatch_services.hosting import policy
from clipmatch_services.hosting.interceptor import Call

_GLANCE_SECONDS = 0.5  # between looks at whether a turn has run out


class Lane:
    """First come, first served."""

    def __init__(self, running: int, waiting: int, turn_seconds: float = math.inf) -> None:
        self.capacity = running + waiting
        self._running = running
        self._turn_seconds = turn_seconds
        self._line: dict[Scope, float] = {}  # when each call's turn ends, in order of arrival
        self._moved = threading.Condition()

    @contextmanager
    def turn(self, scope: Scope) -> Iterator[None]:
        with self._moved:
            if len(self._line) >= self.capacity:
                raise ExhaustedError("The server is busy; try again soon, or add replicas.", OVERLOADED)
            self._line[scope] = math.inf
        try:
            scope.on_cancel(self._wake)
            with self._moved:
                while not (scope.cause or self._is_due(scope)):
                    self._moved.wait(min(self._turn_seconds, _GLANCE_SECONDS))
                self._line[scope] = time.monotonic() + self._turn_seconds
            scope.sleep(0)
            yield
        finally:
            with self._moved:
                del self._line[scope]
            self._wake()

    def _is_due(self, scope: Scope) -> bool:
        now = time.monotonic()
        ahead = takewhile(lambda other: other is not scope, self._line)
        return sum(self._line[other] > now for other in ahead) < self._running

    def _wake(self) -> None:
        with self._moved:
            self._moved.notify_all()


class Admission:
    """Only the gateway queues. A search holds several services at once, so waiting behind it could deadlock."""

    def __init__(self, concurrency: int, services: list[str]) -> None:
        self._lanes: dict[tuple[str, str], Lane] = {}
        for name, room in policy.LANES.items():
            running, waiting = math.ceil(room.running * concurrency), math.ceil(room.waiting * concurrency)
            for service in services:
                at_once = running if service == "gateway" else running + waiting
                self._lanes[service, name] = Lane(at_once, running + waiting - at_once, room.turn_seconds)
        self.capacity = sum(lane.capacity for lane in self._lanes.values())

    @contextmanager
    def __call__(self, call: Call) -> Iterator[None]:
        if call.service == "reflection":
            yield
            return
        if call.service == "gateway":
            call.scope.lane = policy.GATEWAY[call.method].lane
        lane = call.scope.lane if call.scope.lane in policy.LANES else "search"
        with self._lanes[call.service, lane].turn(call.scope):
            yield
