"""A library: the collections under one folder or URL."""

import re
import threading

from cachetools import LRUCache

from clipmatch.errors import InvalidInputError, PreconditionError
from clipmatch_services.common.wiring import DEFAULT_COLLECTION
from clipmatch_services.index.collection import Collection
from clipmatch_services.index.storage.store import Store

COLLECTION_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,62}")  # some file systems would take "Ads" and "ads" for one
MAX_OPEN_COLLECTIONS = 256
UNFINISHED_BACKUP = "unfinished-backup"  # a marker that the target of a backup has until the copy is whole


class Library:
    def __init__(self, location: str) -> None:
        self.store = Store(location)
        self._collections: LRUCache[str, Collection] = LRUCache(MAX_OPEN_COLLECTIONS)
        self._opening = threading.Lock()

    def collection(self, name: str = "") -> Collection:
        name = name or DEFAULT_COLLECTION
        if not COLLECTION_NAME.fullmatch(name):
            raise InvalidInputError(
                f"{name[:80]!r} cannot name a collection. Use up to 63 lower-case letters, digits, - and _.",
                "BAD_COLLECTION",
            )
        with self._opening:
            if known := self._collections.get(name):
                return known
        self.check_finished()
        with self._opening:
            return self._collections.setdefault(name, Collection(self.store, name))

    def check_finished(self) -> None:
        with self.store.explained():
            if self.store.has_marker(UNFINISHED_BACKUP):
                raise PreconditionError(
                    f"{self.store.location} is a backup that has not finished. Run the same `clipmatch backup` again.",
                    "UNFINISHED_BACKUP",
                )

    def stored_names(self) -> list[str]:
        """The names of the folders that may hold a collection."""
        return list(filter(COLLECTION_NAME.fullmatch, self.store.folders()))

    def opened(self) -> list[Collection]:
        with self._opening:
            return list(self._collections.values())
