"""A library: the collections under one folder or URL."""

import re
import threading

from clipmatch.errors import InvalidInputError
from clipmatch_services.common.wiring import DEFAULT_COLLECTION
from clipmatch_services.index.collection import Collection
from clipmatch_services.index.storage.store import Store

COLLECTION_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,62}")  # some file systems would take "Ads" and "ads" for one


class Library:
    def __init__(self, location: str) -> None:
        self.store = Store(location)
        self._collections: dict[str, Collection] = {}
        self._opening = threading.Lock()

    def collection(self, name: str = "") -> Collection:
        name = name or DEFAULT_COLLECTION
        if not COLLECTION_NAME.fullmatch(name):
            raise InvalidInputError(
                f"{name[:80]!r} cannot name a collection. Use up to 63 lower-case letters, digits, - and _.",
                "BAD_COLLECTION",
            )
        with self._opening:
            if name not in self._collections:
                self._collections[name] = Collection(self.store, name)
            return self._collections[name]

    def opened(self) -> list[Collection]:
        with self._opening:
            return list(self._collections.values())
