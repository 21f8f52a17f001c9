"""Bounded queues: a call runs, waits its turn, or is refused at once."""

import math
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from clipmatch.errors import ExhaustedError
from clipmatch.rpc.status import OVERLOADED
from clipmatch_services.hosting import policy
from clipmatch_services.hosting.interceptor import Call

POLL_SECONDS = 0.5  # between checks of whether a turn has run out or a caller has stalled
MAX_SHARE = 0.75  # of a queue's places, for one token among several


@dataclass(eq=False)
class _Place:
    call: Call
    turn_ends: float | None = None  # None while it waits

    def holds_up_others(self) -> bool:
        return self.turn_ends is not None and self.turn_ends > time.monotonic() and not self.call.is_stalled()


class Queue:
    """The caller with the fewest running calls goes next, and each caller's calls go in order of arrival."""

    def __init__(self, running: int, waiting: int, turn_seconds: float = math.inf) -> None:
        self.capacity = running + waiting
        self._running = running
        self._turn_seconds = turn_seconds
        self._places: list[_Place] = []  # in order of arrival
        self._moved = threading.Condition()

    @contextmanager
    def turn(self, call: Call) -> Iterator[None]:
        place, scope = _Place(call), call.scope
        with self._moved:
            self._check_room(call.caller)
            self._places.append(place)
        try:
            scope.on_cancel(self._wake)
            with self._moved:
                while not (scope.cause or self._next() is place):
                    self._moved.wait(min(self._turn_seconds, POLL_SECONDS))
                place.turn_ends = time.monotonic() + self._turn_seconds
                self._moved.notify_all()
            scope.sleep(0)
            yield
        finally:
            with self._moved:
                self._places.remove(place)
            self._wake()

    def _check_room(self, caller: bytes) -> None:
        if len(self._places) >= self.capacity:
            raise ExhaustedError("The server is busy; try again soon, or add replicas.", OVERLOADED)
        if caller and sum(place.call.caller == caller for place in self._places) >= int(MAX_SHARE * self.capacity):
            raise ExhaustedError("This token has too many calls open; try again soon.", OVERLOADED)

    def _next(self) -> _Place | None:
        """The call that may start now, if any may."""
        running = Counter(place.call.caller for place in self._places if place.holds_up_others())
        waiting = (place for place in self._places if place.turn_ends is None)
        first = min(waiting, key=lambda place: running[place.call.caller], default=None)
        # While one caller has every turn, another gets one more, since a turn can last for hours.
        is_shut_out = first is not None and len(running) == 1 and first.call.caller not in running
        return first if running.total() < self._running or is_shut_out else None

    def _wake(self) -> None:
        with self._moved:
            self._moved.notify_all()


class Admission:
    """Only the gateway queues. A search holds several services at once, so waiting behind it could deadlock."""

    def __init__(self, concurrency: int, services: list[str]) -> None:
        self._queues: dict[tuple[str, str], Queue] = {}
        for name, limits in policy.QUEUES.items():
            running, waiting = math.ceil(limits.running * concurrency), math.ceil(limits.waiting * concurrency)
            for service in services:
                at_once = running if service == "gateway" else running + waiting
                self._queues[service, name] = Queue(at_once, running + waiting - at_once, limits.turn_seconds)
        self.capacity = sum(queue.capacity for queue in self._queues.values())

    @contextmanager
    def __call__(self, call: Call) -> Iterator[None]:
        if call.service == "reflection":
            yield
            return
        if call.service == "gateway":
            call.scope.queue = policy.GATEWAY[call.method].queue
        name = call.scope.queue if call.scope.queue in policy.QUEUES else "search"
        with self._queues[call.service, name].turn(call):
            yield
