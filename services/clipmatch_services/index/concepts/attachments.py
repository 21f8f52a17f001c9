"""Subtitles and annotations that come after the video. They join its rows, and so are backed up and removed with it."""

import math
import random
import time
from collections.abc import Iterator, Sequence
from typing import Any

import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clipmatch.concepts.words import folded, spoken_words, words
from clipmatch.errors import InvalidInputError, UnavailableError
from clipmatch.v1.concepts_pb2 import Annotation
from clipmatch.v1.media_pb2 import Summary
from clipmatch_services.index.catalogue.catalogue import Record
from clipmatch_services.index.catalogue.entries import MAX_NAME_BYTES
from clipmatch_services.index.concepts.postings import CONCEPTS, WHOLE, Postings
from clipmatch_services.index.concepts.snapshot import Snapshot
from clipmatch_services.index.storage.content_table import ContentTable
from clipmatch_services.index.storage.table import rereading

MOMENT_SECONDS = 1.0
LONGEST_TAG = 200  # characters; a longer one is prose, and is found by its words alone

_SAME_SECONDS = 0.1  # two containers round one length differently
_ATTEMPTS = 20


def attach(content: ContentTable, record: Record, name: str, annotations: Sequence[Annotation]) -> int:
    """Returns the number of terms that the name now holds."""
    if not 0 < len(name.encode()) <= MAX_NAME_BYTES:
        raise InvalidInputError(f"An attachment needs a name of 1 to {MAX_NAME_BYTES} bytes.", "BAD_NAME")
    duration = record.video.summary.duration
    rows = pa.Table.from_batches([_postings(annotations, duration).rows(name)])
    _store(content, record.ingest, duration, [name], rows)
    return len(rows)


def carry_over(content: ContentTable, old: Record, ingest: int, summary: Summary) -> None:
    """Gives a changed file the attachments that it had, if its footage seems the same, as after a new title."""
    before = old.video.summary
    is_alike = (before.frames, before.shots) == (summary.frames, summary.shots)
    if ingest == old.ingest or not is_alike or abs(before.duration - summary.duration) > _SAME_SECONDS:
        return

    def read() -> pa.Table | None:
        layout = content.layout()
        if not (layout and (place := layout.place(old.ingest))):
            return None
        piece, first, stop = place
        rows = content.table.read(piece.file, CONCEPTS.schema.names[1:], range(first, stop))
        return rows.filter(pc.field("attachment") != "")

    if rows := rereading(read):
        _store(content, ingest, summary.duration, pc.unique(rows["attachment"]).to_pylist(), rows)


def attachments(snapshot: Snapshot) -> Iterator[tuple[str, str, int]]:
    """Each one's video, name and number of terms."""
    for shelf in snapshot.shelves:
        lexicon = shelf.lexicon
        sizes = np.diff(lexicon.runs, append=len(shelf.piece))
        for owner, name, size in zip(shelf.owners(lexicon.runs), lexicon.attachments, sizes.tolist(), strict=True):
            if name:
                yield from ((record.name, name, size) for record in snapshot.slots[shelf.first_slot + owner])


def _postings(annotations: Sequence[Annotation], duration: float) -> Postings:
    postings = Postings(duration)
    cues = []
    for number, each in enumerate(annotations, 1):
        if not 0 <= each.start <= each.end < math.inf:
            raise InvalidInputError(
                f"Annotation {number} must start at 0 or later, and not end before it starts.", "BAD_ANNOTATIONS"
            )
        start, end = each.start, each.end if each.end > each.start else each.start + MOMENT_SECONDS
        for tag in filter(None, dict.fromkeys(map(folded, each.tags))):
            if len(tag) <= LONGEST_TAG:
                postings.add(f"tag:{tag}", start, end)
            if " " in tag or len(tag) > LONGEST_TAG:
                postings.add_words("note", words(tag), start, end)
        postings.add_words("note", words(each.note), start, end)
        if each.said:
            cues.append((start, end, spoken_words(each.said)))
    postings.add_subtitles(cues)
    return postings


def _store(content: ContentTable, ingest: int, duration: float, names: list[Any], rows: pa.Table) -> None:
    for attempt in range(_ATTEMPTS):
        try:
            return rereading(lambda: _replace(content, ingest, duration, names, _under(ingest, rows)))
        except OSError as failure:
            if "conflict" not in str(failure).lower():  # on S3, another writer took the same file first
                raise
            time.sleep(random.uniform(0, 0.05 * (attempt + 1)))
    raise UnavailableError("The library is too busy with other writers. Try again.", "LIBRARY_BUSY")


def _under(ingest: int, rows: pa.Table) -> pa.Table:
    return rows.add_column(0, "ingest", pa.array(np.full(len(rows), ingest)))


def _replace(content: ContentTable, ingest: int, duration: float, names: list[Any], rows: pa.Table) -> None:
    """Rewrites the one file that holds the content's rows, in one commit."""
    table = content.table
    with table.writing():
        layout = content.layout()
        if not (layout and (place := layout.place(ingest))):
            whole = Postings(duration)
            whole.add(WHOLE, 0, math.inf)
            table.append([*_under(ingest, pa.Table.from_batches([whole.rows()])).to_batches(), *rows.to_batches()])
            return
        piece, first, stop = place
        own = table.read(piece.file, CONCEPTS.schema.names, range(first, stop))
        is_named = pc.field("attachment").isin(names)
        if own.filter(is_named).equals(rows):
            return
        old = table.read(piece.file, CONCEPTS.schema.names)
        parts = [old.slice(0, first), own.filter(~is_named), rows, old.slice(stop)]
        written = table.write(batch for part in parts for batch in part.to_batches())
        taken = [layout.version.fragments[piece.file].id]
        table.commit(layout.version, lance.LanceOperation.Update(removed_fragment_ids=taken, new_fragments=written))
