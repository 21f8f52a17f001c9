"""The thread that runs maintenance: after writes and, in a server, now and then."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from clipmatch.errors import ClipmatchError
from clipmatch_services.index.collection import Collection
from clipmatch_services.index.library import Library
from clipmatch_services.index.maintenance.upkeep import maintain
from clipmatch_services.index.storage.retries import attempts

ERASE_SECONDS = 1800.0  # between the rounds that erase every trace of removed videos
_ROUND_SECONDS = 60.0
_PAUSE_SECONDS = 0.5  # between rounds, so that a burst of writes is dealt with at once
_SERVER_PATIENCE_SECONDS = 5.0  # when stopping: another replica, or the next start, takes the work up

logger = logging.getLogger(__name__)


class Maintainer:
    def __init__(self, library: Library, embedded: bool) -> None:
        self._library = library
        self._embedded = embedded
        self._woken = threading.Event()
        self._closing = threading.Event()
        self._has_written = False
        # A server also erases soon after it starts, in case it never lives for long.
        self._erase_at = time.monotonic() + (ERASE_SECONDS if embedded else _ROUND_SECONDS)
        self._last_failure = ""
        self._thread = threading.Thread(target=self._run, name="clipmatch-maintainer", daemon=True)
        self._thread.start()

    def wake(self) -> None:
        self._has_written = True
        self._woken.set()

    def close(self) -> None:
        """A command finishes the work that its writes made due, since nothing else may run for days."""
        self._closing.set()
        self._woken.set()
        self._thread.join(None if self._embedded else _SERVER_PATIENCE_SECONDS)

    def _run(self) -> None:
        is_last = False
        while not is_last:
            self._woken.wait(_ROUND_SECONDS)
            self._woken.clear()
            is_last = self._closing.is_set()
            if (is_last and self._embedded) or (not is_last and time.monotonic() >= self._erase_at):
                self._erase_at = time.monotonic() + ERASE_SECONDS
                self._erase()
            if self._has_written or not (self._embedded or is_last):
                self._has_written = False
                self._round()
            if self._closing.wait(_PAUSE_SECONDS):
                self._woken.set()

    def _round(self) -> None:
        for collection in self._library.opened():
            with self._logged():
                if not maintain(collection):
                    self.wake()

    def _erase(self) -> None:
        for collection in self._to_erase():
            with self._logged():
                for _ in attempts():
                    if maintain(collection, erase=True):
                        break

    def _to_erase(self) -> list[Collection]:
        """A command erases after its own removals. A server looks everywhere, since others may have been killed."""
        if self._embedded:
            return [collection for collection in self._library.opened() if collection.has_removed]
        with self._logged():
            return list(map(self._library.collection, filter(self._library.serves, self._library.stored_names())))
        return []

    @contextmanager
    def _logged(self) -> Iterator[None]:
        try:
            with self._library.store.explained():
                yield
        except ClipmatchError as error:
            if str(error) != self._last_failure or not self._embedded:
                logger.warning("The library's maintenance is put off. %s", error)
            self._last_failure = str(error)
        except Exception:
            logger.exception("Maintenance failed, and will be tried again.")
