"""What the page's server remembers between requests."""

import threading
from collections.abc import Hashable
from pathlib import Path
from typing import cast

from cachetools import LRUCache, cached
from flask import current_app

from clipmatch.cutting.files import SeekIndex
from clipmatch.library import Library
from clipmatch.web.adding import Addition
from clipmatch.web.drops import Drops
from clipmatch.web.listing import Listing
from clipmatch.web.questions import Asker
from clipmatch.web.review import Review

KEY = "clipmatch"

_MAX_SEEK_INDEXES = 16


class Workspace:
    def __init__(self, library: Library, folder: Path) -> None:
        """`folder` is private, and lasts as long as the page."""
        self.library = library
        self.folder = folder
        self.drops = Drops(folder)
        self.listing = Listing(library)
        self.asker = Asker(library)
        self.review = Review(library)
        self.addition: Addition | None = None
        self.seek_index = cached(LRUCache(_MAX_SEEK_INDEXES), lock=threading.Lock())(_new_seek_index)

    def close(self) -> None:
        for job in filter(None, (self.addition.job if self.addition else None, self.review.job)):
            job.stop()


def _new_seek_index(file: Hashable) -> SeekIndex:
    return {}


def workspace() -> Workspace:
    """The workspace of the request that is being answered."""
    return cast(Workspace, current_app.extensions[KEY])
