"""One round of upkeep for a collection: drop dead rows, merge small files, index, and forget old versions.

Every step is one atomic commit that is safe beside readers, writers and even another maintainer, and may be cut short.
"""

import math
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from lance.commit import CommitConflictError

from clipmatch_services.index.catalogue.catalogue import Change, Listing
from clipmatch_services.index.collection import Collection, ingest_at
from clipmatch_services.index.maintenance.lease import sole_maintainer
from clipmatch_services.index.storage.content_table import ContentTable, Ingests, Layout, Piece
from clipmatch_services.index.storage.table import rereading
from clipmatch_services.index.vectors import ivf

ABANDONED_SECONDS = 600  # unpublished rows of this age were left by a writer that died
DEAD_SHARE = 0.1  # of a file's rows, at which it is worth rewriting
MERGE_FILES = 8  # of like size, so that a row is rewritten only a few times
FIRST_INDEX_ROWS = 1 << 16  # fewer are searched faster without one
TAIL_ROWS = 1 << 15  # outside the index, at which it is brought up to date


def maintain(collection: Collection) -> bool:
    """Does what is due. False if another maintainer is at work, and this should be tried again."""
    if not rereading(lambda: _is_due(collection)):
        return True
    with sole_maintainer(collection) as is_mine:
        if not is_mine:
            return False
        try:
            for content in collection.maintained:
                _tidy(collection, content)
        except CommitConflictError:
            return False
        finally:  # above all when the disk is full
            for table in collection.tables:
                table.forget_history()
    return True


def _is_due(collection: Collection) -> bool:
    listing = collection.catalogue.latest()
    if listing.version is None:
        return False
    for content in collection.maintained:
        if (layout := content.layout()) and (
            _is_index_due(content, layout) or any(_rewrites(content, layout, _dead(collection, layout, listing)))
        ):
            return True
    return any(table.has_history() for table in collection.tables)


def _tidy(collection: Collection, content: ContentTable) -> None:
    while layout := content.layout():
        dead = _dead(collection, layout, collection.catalogue.latest())
        if not (rewrites := list(_rewrites(content, layout, dead))):
            if _is_index_due(content, layout):
                ivf.update(content.table, content.kind.vector)
            return
        dead = _fenced(collection, dead)
        for pieces in sorted(rewrites, key=len):  # merges last: they need room, and dropping dead rows makes it
            content.rewrite(pieces, without=dead)


def _dead(collection: Collection, layout: Layout, listing: Listing) -> Ingests:
    """Ingests that have no name and are unlikely to get one."""
    abandoned = max(listing.facts.fence, ingest_at(time.time() - ABANDONED_SECONDS))
    nameless = set(layout.ingests.tolist()).difference(listing.by_ingest)
    return np.array([ingest for ingest in nameless if ingest <= abandoned or ingest in collection.settled], np.int64)


def _fenced(collection: Collection, ingests: Ingests) -> Ingests:
    """Bars these ingests from being published, and returns those that still were not. A barred writer starts again."""
    fence = int(ingests.max(initial=0))
    listing = collection.catalogue.latest()
    if fence > listing.facts.fence:
        _, listing = collection.catalogue.change(
            lambda now: Change(replace(now.facts, fence=max(fence, now.facts.fence)))
        )
    return np.array([ingest for ingest in ingests.tolist() if ingest not in listing.by_ingest], np.int64)


def _rewrites(content: ContentTable, layout: Layout, dead: Ingests) -> Iterator[list[Piece]]:
    """Groups of files, each to become one."""
    file_rows = content.kind.file_rows
    is_index_due = _is_index_due(content, layout)  # once indexed, small files would stay small
    tiers: dict[int, list[Piece]] = {}
    for piece in layout.pieces.values():
        if len(dead) and len(piece.rows_of(dead)) >= DEAD_SHARE * len(piece):
            yield [piece]
        elif len(piece) < file_rows // 2 and piece.file not in layout.version.indexed:
            tier = 0 if is_index_due else int(math.log(len(piece), MERGE_FILES))
            group = tiers.setdefault(tier, [])
            group.append(piece)
            if sum(map(len, group)) >= file_rows:
                yield tiers.pop(tier)
    yield from (group for group in tiers.values() if len(group) >= (2 if is_index_due else MERGE_FILES))


def _is_index_due(content: ContentTable, layout: Layout) -> bool:
    if not content.kind.vector:
        return False
    tail = sum(len(piece) for piece in layout.pieces.values() if piece.file not in layout.version.indexed)
    return tail >= (TAIL_ROWS if layout.version.indexed else FIRST_INDEX_ROWS)
