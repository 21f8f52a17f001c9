"""Tells a caller how far its file has come, while it waits for results."""

import contextvars
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Generic, TypeVar

from clipmatch.v1.gateway_pb2 import Progress
from clipmatch.v1.media_pb2 import Part

INTERVAL_SECONDS = 0.25

Response = TypeVar("Response")
T = TypeVar("T")


class Meter(Generic[Response]):
    def __init__(self, response: Callable[..., Response]) -> None:
        self._response = response
        self._done = self._total = 0.0
        self._waiter = ThreadPoolExecutor(1, "clipmatch-progress")  # its thread ends when the meter is dropped

    def watch(self, parts: Iterable[Part]) -> Iterator[Part]:
        for part in parts:
            self._total = part.header.claimed_duration or self._total
            self._done = part.chunk.end or self._done
            yield part

    def during(self, work: Callable[[], T]) -> Generator[Response, None, T]:
        """Yields progress until the work is done, and returns its result."""
        result = self._waiter.submit(contextvars.copy_context().run, work)
        while not wait([result], INTERVAL_SECONDS).done:
            yield self._response(progress=Progress(done=self._done, total=self._total))
        return result.result()

    def relay(self, answers: Iterator[Response]) -> Iterator[Response]:
        """The answers, with progress in the pauses between them."""
        while (answer := (yield from self.during(lambda: next(answers, None)))) is not None:
            yield answer
