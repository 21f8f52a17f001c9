"""Bounded queues: a call runs, waits its turn, or is refused at once."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from clipmatch.errors import ExhaustedError
from clipmatch.rpc.scope import Scope
from clipmatch.rpc.status import OVERLOADED
from clipmatch_services.hosting import policy
from clipmatch_services.hosting.calls import Call


class Lane:
    """First come, first served."""

    def __init__(self, running: int, waiting: int) -> None:
        self.capacity = running + waiting
        self._running = running
        self._line: list[Scope] = []
        self._moved = threading.Condition()

    @contextmanager
    def turn(self, scope: Scope) -> Iterator[None]:
        with self._moved:
            if len(self._line) >= self.capacity:
                raise ExhaustedError("The server is busy; try again soon, or add replicas.", OVERLOADED)
            self._line.append(scope)
        try:
            scope.on_cancel(self._wake)
            with self._moved:
                self._moved.wait_for(lambda: scope.cause or self._line.index(scope) < self._running)
            scope.sleep(0)
            yield
        finally:
            with self._moved:
                self._line.remove(scope)
            self._wake()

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
                queues = service == "gateway"
                self._lanes[service, name] = Lane(running, waiting) if queues else Lane(running + waiting, 0)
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
