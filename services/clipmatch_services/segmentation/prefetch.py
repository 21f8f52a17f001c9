"""Runs an iterator ahead of its reader, so that the decoder keeps going while a chunk is analysed."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

_BATCH = 32  # items handed over at once: waking a thread costs more than shrinking a frame
_BATCHES_AHEAD = 6

T = TypeVar("T")


def prefetch(items: Iterator[T]) -> Generator[T]:
    """Once this is closed, nothing touches `items` any more."""
    thread = ThreadPoolExecutor(1)
    try:
        batches: deque[Future[list[T]]] = deque(
            thread.submit(list, islice(items, _BATCH)) for _ in range(_BATCHES_AHEAD)
        )
        while batch := batches.popleft().result():
            batches.append(thread.submit(list, islice(items, _BATCH)))
            yield from batch
    finally:
        thread.shutdown(cancel_futures=True)
