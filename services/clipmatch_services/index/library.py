"""A library: the collections under one folder or URL."""

import threading
from collections.abc import Callable, Sequence
from itertools import compress

from cachetools import LRUCache

from clipmatch.errors import ClipmatchError, PreconditionError
from clipmatch_services.common.collection_names import DEFAULT_COLLECTION, NAME, checked_name, fits_any
from clipmatch_services.index.catalogue.catalogue import Catalogue
from clipmatch_services.index.collection import Collection
from clipmatch_services.index.storage.store import Store

MAX_OPEN_COLLECTIONS = 1024
UNFINISHED_BACKUP = "unfinished-backup"  # a marker that the target of a backup has until the copy is whole


class Library:
    def __init__(self, location: str, serves: Callable[[str], bool] = lambda name: True) -> None:
        self.store = Store(location)
        self.serves = serves
        self._listed: LRUCache[str, Catalogue] = LRUCache(MAX_OPEN_COLLECTIONS)  # only their metadata is read
        self._collections: LRUCache[str, Collection] = LRUCache(MAX_OPEN_COLLECTIONS)
        self._opening = threading.Lock()

    def collection(self, name: str = "") -> Collection:
        name = checked_name(name or DEFAULT_COLLECTION)
        if not self.serves(name):
            raise PreconditionError(
                f"This index does not serve the collection {name}. "
                "Give the gateway and matching an --index-group for it.",
                "WRONG_INDEX",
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
        return list(filter(NAME.fullmatch, self.store.folders()))

    def names(self, patterns: Sequence[str]) -> list[str]:
        """The collections that fit, and have been added to since they were last dropped. None of them is loaded."""
        names = [name for name in self.stored_names() if fits_any(name, patterns)]
        return list(compress(names, self.store.each(self._exists, names)))

    def _exists(self, name: str) -> bool:
        with self._opening:
            catalogue = self._listed.setdefault(name, Catalogue(self.store, name))
        try:
            with self.store.explained():
                return bool(catalogue.metadata().descriptor_version)
        except ClipmatchError:
            return True  # so that a query says that it could not be searched

    def opened(self) -> list[Collection]:
        with self._opening:
            return list(self._collections.values())
