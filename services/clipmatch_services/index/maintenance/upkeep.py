"""One round of upkeep for a collection: drop dead rows, merge small files, index, and forget old versions.

Every step is one atomic commit that is safe beside readers, writers and even another maintainer, and may be cut short.
"""

import math
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from lance.commit import CommitConflictError

from clipmatch_services.index.catalogue.catalogue import CatalogueSnapshot, Change
from clipmatch_services.index.collection import Collection, ingest_at
from clipmatch_services.index.maintenance.lease import sole_maintainer
from clipmatch_services.index.storage.content_table import ContentTable, Fragment, Ingests, RowMap
from clipmatch_services.index.storage.retries import attempts
from clipmatch_services.index.storage.table import rereading
from clipmatch_services.index.vectors import ivf

ABANDONED_SECONDS = 600  # unpublished rows of this age were left by a writer that died
DEAD_SHARE = 0.1  # of a file's rows, at which it is worth rewriting
MERGE_FILES = 8  # of like size, so that a row is rewritten only a few times
FIRST_INDEX_ROWS = 1 << 16  # fewer are searched faster without one
TAIL_ROWS = 1 << 15  # outside the index, at which it is brought up to date


def maintain(collection: Collection, *, erase: bool = False) -> bool:
    """Does what is due. False if another maintainer is at work, and this should be tried again.

    With `erase`, dead rows are dropped however few they are, and so are the old versions that hold them.
    """
    if not rereading(lambda: collection.catalogue.latest().version if erase else _is_due(collection)):
        return True
    with sole_maintainer(collection) as is_mine:
        if not is_mine:
            return False
        unopened = list(collection.unopened_tables()) if erase else []
        try:
            for content in (*collection.maintained, *unopened):
                _tidy(collection, content, erase)
        except CommitConflictError:
            return False
        finally:  # above all when the disk is full
            for table in (*collection.tables, *(content.table for content in unopened)):
                table.forget_history()
    return True


def purge(collection: Collection) -> None:
    """Erases every row that has no name, whoever removed it. A writer that was about to name some writes them again."""
    for content in (*collection.maintained, *collection.unopened_tables()):
        if row_map := rereading(content.row_map):
            collection.settled.update(row_map.ingests.tolist())
    for _ in attempts():
        if maintain(collection, erase=True):
            return


def _is_due(collection: Collection) -> bool:
    snapshot = collection.catalogue.latest()
    if snapshot.version is None:
        return False
    for content in collection.maintained:
        if (row_map := content.row_map()) and (
            _is_index_due(content, row_map) or any(_rewrites(content, row_map, _dead(collection, row_map, snapshot)))
        ):
            return True
    return any(table.has_history() for table in collection.tables)


def _tidy(collection: Collection, content: ContentTable, erase: bool) -> None:
    while row_map := content.row_map():
        dead = _dead(collection, row_map, collection.catalogue.latest())
        if not (rewrites := list(_rewrites(content, row_map, dead, erase))):
            if _is_index_due(content, row_map):
                ivf.update(content.table, content.kind.vector)
            elif not row_map.version.indexed:
                content.table.drop_indexes()
            return
        dead = _fenced(collection, dead)
        if emptied := [fragment for fragment in row_map.fragments.values() if np.isin(fragment.ingests, dead).all()]:
            content.rewrite(emptied, without=dead)  # in one commit, as there may be thousands
            continue
        for fragments in sorted(rewrites, key=len):  # merges last: they need room, and dropping dead rows makes it
            content.rewrite(fragments, without=dead)


def _dead(collection: Collection, row_map: RowMap, snapshot: CatalogueSnapshot) -> Ingests:
    """Ingests that have no name and are unlikely to get one."""
    abandoned = max(snapshot.metadata.fence, ingest_at(time.time() - ABANDONED_SECONDS))
    nameless = set(row_map.ingests.tolist()).difference(snapshot.by_ingest)
    return np.array([ingest for ingest in nameless if ingest <= abandoned or ingest in collection.settled], np.int64)


def _fenced(collection: Collection, ingests: Ingests) -> Ingests:
    """Bars these ingests from being published, and returns those that still were not. A barred writer starts again."""
    fence = int(ingests.max(initial=0))
    snapshot = collection.catalogue.latest()
    if fence > snapshot.metadata.fence:
        _, snapshot = collection.catalogue.change(
            lambda now: Change(replace(now.metadata, fence=max(fence, now.metadata.fence)))
        )
    return np.array([ingest for ingest in ingests.tolist() if ingest not in snapshot.by_ingest], np.int64)


def _rewrites(content: ContentTable, row_map: RowMap, dead: Ingests, erase: bool = False) -> Iterator[list[Fragment]]:
    """Groups of files, each to become one."""
    file_rows = content.kind.file_rows
    is_index_due = _is_index_due(content, row_map)  # once indexed, small files would stay small
    tiers: dict[int, list[Fragment]] = {}
    for fragment in row_map.fragments.values():
        if len(dead) and len(fragment.rows_of(dead)) >= (1 if erase else DEAD_SHARE * len(fragment)):
            yield [fragment]
        elif len(fragment) < file_rows // 2 and fragment.file not in row_map.version.indexed:
            tier = 0 if is_index_due else int(math.log(len(fragment), MERGE_FILES))
            group = tiers.setdefault(tier, [])
            group.append(fragment)
            if sum(map(len, group)) >= file_rows:
                yield tiers.pop(tier)
    yield from (group for group in tiers.values() if len(group) >= (2 if is_index_due else MERGE_FILES))


def _is_index_due(content: ContentTable, row_map: RowMap) -> bool:
    if not content.kind.vector:
        return False
    tail = sum(len(fragment) for fragment in row_map.fragments.values() if fragment.file not in row_map.version.indexed)
    return tail >= (TAIL_ROWS if row_map.version.indexed else FIRST_INDEX_ROWS)
