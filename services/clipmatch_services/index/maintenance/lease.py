"""One maintainer at a time. This only saves work: two at once would do no harm."""

import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from clipmatch.errors import ClipmatchError
from clipmatch_services.index.catalogue.catalogue import Catalogue, CatalogueSnapshot, Change
from clipmatch_services.index.collection import Collection
from clipmatch_services.index.storage import folder

LEASE_SECONDS = 60.0  # how long a killed maintainer holds up the others


class _TakenError(Exception):
    """Another replica holds the lease."""


def sole_maintainer(collection: Collection) -> AbstractContextManager[bool]:
    """Yields whether the caller is the one."""
    if collection.store.is_folder:
        return folder.locked(Path(collection.store.location, collection.name, "maintenance.lock"), wait=False)
    return _Lease(collection.catalogue).held()


class _Lease:
    """S3 has no locks, so the catalogue records until when the maintainer is taken to be alive."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._until = 0.0
        self._done = threading.Event()

    @contextmanager
    def held(self) -> Iterator[bool]:
        if not self._extend(LEASE_SECONDS):
            yield False
            return
        renewer = threading.Thread(target=self._renew, name="clipmatch-lease", daemon=True)
        renewer.start()
        try:
            yield True
        finally:
            self._done.set()
            renewer.join()
            self._extend(0)

    def _renew(self) -> None:
        while not self._done.wait(LEASE_SECONDS / 3):
            with suppress(OSError, ValueError, ClipmatchError):  # the maintainer will meet the same failure
                self._extend(LEASE_SECONDS)

    def _extend(self, seconds: float) -> bool:
        until = time.time() + seconds if seconds else 0.0

        def decide(snapshot: CatalogueSnapshot) -> Change:
            if self._until != snapshot.metadata.maintained_until > time.time():
                raise _TakenError
            return Change(replace(snapshot.metadata, maintained_until=until))

        try:
            self._catalogue.change(decide)
        except _TakenError:
            return False
        self._until = until
        return True
