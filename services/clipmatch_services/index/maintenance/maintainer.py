"""The thread that runs maintenance: after writes and, in a server, now and then."""

import logging
import threading

from clipmatch.errors import ClipmatchError
from clipmatch_services.index.library import Library
from clipmatch_services.index.maintenance.upkeep import maintain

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
            if self._has_written or not (self._embedded or is_last):
                self._has_written = False
                self._round()
            if self._closing.wait(_PAUSE_SECONDS):
                self._woken.set()

    def _round(self) -> None:
        for collection in self._library.opened():
            try:
                with self._library.store.explained():
                    if not maintain(collection):
                        self.wake()
            except ClipmatchError as error:
                # A command has already told its user why the library cannot be written.
                logger.log(logging.INFO if self._embedded else logging.WARNING, "Maintenance is put off. %s", error)
            except Exception:
                logger.exception("Maintenance failed, and will be tried again.")
