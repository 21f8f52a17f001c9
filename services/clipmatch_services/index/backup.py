"""Copies a library, even one in use. The copy is a library itself, so a restore is a copy the other way."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from clipmatch.descriptions import PICTURES
from clipmatch.errors import AlreadyExistsError, NotFoundError
from clipmatch_services.index.catalogue.catalogue import CatalogueSnapshot
from clipmatch_services.index.collection import CHUNKS, VIEWS, Collection
from clipmatch_services.index.concepts.postings import CONCEPTS
from clipmatch_services.index.library import UNFINISHED_BACKUP, Library
from clipmatch_services.index.maintenance.upkeep import purge
from clipmatch_services.index.storage.content_table import ContentTable
from clipmatch_services.index.storage.table import Table, rereading


def copy_library(source_location: str, target_location: str) -> dict[str, int]:
    """Returns the number of videos in each collection. A copy that was cut short goes on when it is run again."""
    source, target = Library(source_location), Library(target_location)
    source.check_finished()
    with source.store.explained():
        names = [name for name in source.stored_names() if source.collection(name).catalogue.latest().version]
    if not names:
        raise NotFoundError(f"There is no library at {source.store.location}.", "NO_LIBRARY")
    with target.store.explained():
        _claim(target)
        videos = {}
        for name in sorted({*names, *target.stored_names()}):  # an earlier attempt may have copied others
            copy = Collection(target.store, name)
            snapshot = _copy_rows(source.collection(name), copy)
            copy.catalogue.start_from(snapshot)
            purge(copy)
            videos[name] = len(snapshot.by_name) - len(snapshot.replaced)
        target.store.clear_marker(UNFINISHED_BACKUP)
    return {name: videos[name] for name in names}


def _claim(target: Library) -> None:
    if target.store.has_marker(UNFINISHED_BACKUP):
        return
    if any(target.collection(name).catalogue.latest().by_name for name in target.stored_names()):
        raise AlreadyExistsError(f"{target.store.location} already holds videos. Copy to a new place.", "NOT_EMPTY")
    target.store.set_marker(UNFINISHED_BACKUP)


def _copy_rows(source: Collection, target: Collection) -> CatalogueSnapshot:
    """Returns a snapshot of the source for which the target now has every row."""
    snapshot = source.catalogue.latest()
    while True:
        # Attachments change under one ingest, so they are copied first, and never kept from an earlier attempt.
        rereading(partial(_copy_afresh, source.contents[CONCEPTS.name], target.contents[CONCEPTS.name], snapshot))
        for name in (CHUNKS.name, VIEWS.name):
            rereading(partial(_copy_content, source.contents[name], target.contents[name], snapshot.by_ingest))
        for table in source.unopened_tables():  # of the derived ones, only these take long to make again
            if table.kind.name.startswith(f"looks-{PICTURES}-"):
                copy = ContentTable(target.store, target.name, table.kind)
                rereading(partial(_copy_content, table, copy, snapshot.by_ingest))
        _copy_projections(source.projections, target.projections)
        # An ingest that still has a name has had one all along, so none of its rows were cleaned up meanwhile.
        newer = source.catalogue.latest()
        if snapshot.by_ingest.keys() <= newer.by_ingest.keys():
            return snapshot
        snapshot = newer


def _copy_afresh(source: ContentTable, target: ContentTable, snapshot: CatalogueSnapshot) -> None:
    if (copied := target.row_map()) and copied.fragments:
        target.rewrite(list(copied.fragments.values()), without=copied.ingests)
    _copy_content(source, target, snapshot.by_ingest)


def _copy_content(source: ContentTable, target: ContentTable, ingests: Iterable[int]) -> None:
    copied = target.row_map()
    missing = np.setdiff1d(np.fromiter(ingests, np.int64), copied.ingests if copied else np.zeros(0, np.int64))
    for fragment in row_map.fragments.values() if (row_map := source.row_map()) else []:
        if len(wanted := np.intersect1d(fragment.ingests, missing)):
            target.table.append(source.batches(fragment, wanted))


def _copy_projections(source: Table, target: Table) -> None:
    if (version := source.latest()) and not target.created().fragments:
        target.append(version.dataset.to_batches())
