"""Changes the concepts of one content after it has been added."""

import math
from collections.abc import Callable

import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clipmatch_services.index.concepts.postings import CONCEPTS, WHOLE, Postings
from clipmatch_services.index.storage.content_table import ContentTable
from clipmatch_services.index.storage.retries import attempts
from clipmatch_services.index.storage.table import rereading

Edit = Callable[[pa.Table], pa.Table]  # from a content's rows, without `ingest`, to those that take their place

_COLUMNS = CONCEPTS.schema.remove(0)


def rows_of(content: ContentTable, ingest: int) -> pa.Table:
    """All columns but `ingest`."""

    def read() -> pa.Table:
        if not ((row_map := content.row_map()) and (place := row_map.place(ingest))):
            return _COLUMNS.empty_table()
        fragment, first, stop = place
        return content.table.read(fragment.file, _COLUMNS.names, range(first, stop))

    return rereading(read)


def edit_rows(content: ContentTable, ingest: int, duration: float, edit: Edit) -> None:
    for _ in attempts():
        try:
            rereading(lambda: _rewrite(content, ingest, duration, edit))
            return
        except OSError as failure:
            if "conflict" not in str(failure).lower():  # on S3, another writer took the same file first
                raise


def _rewrite(content: ContentTable, ingest: int, duration: float, edit: Edit) -> None:
    """Rewrites the one file that holds the content's rows, in one commit."""
    table = content.table
    with table.writing():
        row_map = content.row_map()
        if not (row_map and (place := row_map.place(ingest))):
            whole = Postings(duration)
            whole.add(WHOLE, 0, math.inf)
            table.append(_under(ingest, edit(pa.Table.from_batches([whole.rows()]))).to_batches())
            return
        fragment, first, stop = place
        own = table.read(fragment.file, _COLUMNS.names, range(first, stop))
        if (edited := edit(own)).equals(own):
            return
        old = table.read(fragment.file, CONCEPTS.schema.names)
        parts = [old.slice(0, first), _under(ingest, edited), old.slice(stop)]
        written = table.write(batch for part in parts for batch in part.to_batches())
        taken = [row_map.version.fragments[fragment.file].id]
        table.commit(row_map.version, lance.LanceOperation.Update(removed_fragment_ids=taken, new_fragments=written))


def _under(ingest: int, rows: pa.Table) -> pa.Table:
    return rows.add_column(0, "ingest", pa.array(np.full(len(rows), ingest)))


def replaced(rows: pa.Table, names: list[str], new: pa.Table) -> pa.Table:
    """The rows with `new` in place of these attachments. If they are the same, nothing moves."""
    is_named = pc.field("attachment").isin(names)
    return rows if rows.filter(is_named).equals(new) else pa.concat_tables([rows.filter(~is_named), new])
