"""Copies a library, even one in use. The copy is a library itself, so a restore is a copy the other way."""

from collections.abc import Collection as Container
from functools import partial
from pathlib import Path

import numpy as np
from lance.file import LanceFileSession

from clipmatch.errors import AlreadyExistsError, NotFoundError
from clipmatch_services.index.catalogue.catalogue import Listing
from clipmatch_services.index.collection import Collection
from clipmatch_services.index.library import COLLECTION_NAME, Library
from clipmatch_services.index.maintenance.upkeep import maintain
from clipmatch_services.index.storage.content_table import ContentTable
from clipmatch_services.index.storage.table import Table, rereading


def copy_library(source_location: str, target_location: str) -> dict[str, int]:
    """Returns the number of videos in each collection. A copy that was cut short goes on when it is run again."""
    source, target = Library(source_location), Library(target_location)
    with source.store.explained():
        names = _collections(source)
    if not names:
        raise NotFoundError(f"There is no library at {source.store.location}.", "NO_LIBRARY")
    with target.store.explained():
        if any(target.collection(name).catalogue.latest().by_name for name in _collections(target)):
            raise AlreadyExistsError(f"{target.store.location} already holds videos. Copy to a new place.", "NOT_EMPTY")
        listings = {name: _copy_rows(source.collection(name), target.collection(name)) for name in names}
        for name, listing in listings.items():
            target.collection(name).catalogue.start_from(listing)
        for name in names:
            maintain(target.collection(name))
    return {name: len(listing.by_name) for name, listing in listings.items()}


def _collections(library: Library) -> list[str]:
    store = library.store
    if store.is_folder and not Path(store.location).is_dir():
        return []
    folders = LanceFileSession(store.location, store.options).list_with_delimiter().common_prefixes
    names = filter(COLLECTION_NAME.fullmatch, sorted(folder.strip("/") for folder in folders))
    return [name for name in names if library.collection(name).catalogue.latest().version]


def _copy_rows(source: Collection, target: Collection) -> Listing:
    """Returns a listing of the source for which the target now has every row."""
    listing = source.catalogue.latest()
    while True:
        for name, content in source.contents.items():
            rereading(partial(_copy_content, content, target.contents[name], listing.by_ingest))
        _copy_projections(source.projections, target.projections)
        # An ingest that still has a name has had one all along, so none of its rows were cleaned up meanwhile.
        newer = source.catalogue.latest()
        if listing.by_ingest.keys() <= newer.by_ingest.keys():
            return listing
        listing = newer


def _copy_content(source: ContentTable, target: ContentTable, ingests: Container[int]) -> None:
    copied = target.layout()
    missing = np.setdiff1d(np.fromiter(ingests, np.int64), copied.ingests if copied else np.zeros(0, np.int64))
    for piece in layout.pieces.values() if (layout := source.layout()) else []:
        if len(wanted := np.intersect1d(piece.ingests, missing)):
            target.table.append(source.batches(piece, wanted))


def _copy_projections(source: Table, target: Table) -> None:
    if (version := source.latest()) and not target.created().fragments:
        target.append(version.dataset.to_batches())
