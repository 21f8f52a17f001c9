"""What the page's server remembers between requests."""

from pathlib import Path
from typing import cast

from flask import current_app

from clipmatch.library import Library
from clipmatch.web.adding import Addition
from clipmatch.web.drops import Drops
from clipmatch.web.listing import Listing
from clipmatch.web.questions import Asker
from clipmatch.web.review import Review

KEY = "clipmatch"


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

    def close(self) -> None:
        for job in filter(None, (self.addition.job if self.addition else None, self.review.job)):
            job.stop()


def workspace() -> Workspace:
    """The workspace of the request that is being answered."""
    return cast(Workspace, current_app.extensions[KEY])
