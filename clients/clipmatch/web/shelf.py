"""What the page's server remembers between requests: a few recent things, by key."""

import secrets
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from clipmatch.errors import NotFoundError

T = TypeVar("T")


class Shelf(Generic[T]):
    def __init__(self, size: int, complaint: str, discard: Callable[[T], object] = lambda _: None) -> None:
        self._size = size
        self._complaint = complaint
        self._discard = discard
        self._items: dict[str, T] = {}  # the last used comes last
        self._lock = threading.Lock()

    def put(self, item: T) -> str:
        key = secrets.token_hex(8)
        with self._lock:
            self._items[key] = item
            if len(self._items) > self._size:
                self._discard(self._items.pop(next(iter(self._items))))
        return key

    def __getitem__(self, key: str) -> T:
        with self._lock:
            if key not in self._items:
                raise NotFoundError(self._complaint)
            self._items[key] = item = self._items.pop(key)
        return item
