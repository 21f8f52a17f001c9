"""Lets small writes that arrive together share one commit, which costs far more than their rows do."""

import threading
import time
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

Write = TypeVar("Write")

_LINGER_SECONDS = 0.15


class GroupCommit(Generic[Write]):
    """The first caller to get the lock commits for all that wait. A caller that comes alone never waits for others."""

    def __init__(self, commit: Callable[[Sequence[Write]], None]) -> None:
        self._commit = commit
        self._waiting: list[Write] = []
        self._listing, self._committing = threading.Lock(), threading.Lock()
        self._last_size = 0

    def submit(self, write: Write) -> None:
        """Returns once a commit has been tried for it. Only the caller that tried gets the error of a failure."""
        with self._listing:
            self._waiting.append(write)
        with self._committing:
            with self._listing:
                if not any(each is write for each in self._waiting):
                    return
                is_busy = max(self._last_size, len(self._waiting)) > 1
            if is_busy:
                time.sleep(_LINGER_SECONDS)
            with self._listing:
                group, self._waiting = self._waiting, []
            self._last_size = len(group)
            self._commit(group)
