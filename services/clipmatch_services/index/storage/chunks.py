"""Reads chunks by time."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from clipmatch.errors import InvalidInputError
from clipmatch.v1.index_pb2 import ContentRange
from clipmatch.v1.media_pb2 import Chunk, TimeRange
from clipmatch_services.index.catalogue.catalogue import CatalogueSnapshot
from clipmatch_services.index.storage import rows
from clipmatch_services.index.storage.content_table import ContentTable, RowMap
from clipmatch_services.index.storage.table import rereading

_READ_CHUNKS = 64
_MESSAGE_BYTES = 1 << 20


def read_chunks(
    snapshot: CatalogueSnapshot, chunks: ContentTable, ranges: Sequence[ContentRange], *, pictures: bool
) -> Iterator[tuple[str, list[Chunk]]]:
    """Yields runs of chunks with their content's hash. Content that has been removed meanwhile is left out."""
    wanted: dict[str, list[TimeRange]] = {}
    for stretch in ranges:
        if not (stretch.range.end == 0 or stretch.range.start <= stretch.range.end):
            raise InvalidInputError("A time range must not end before it starts.", "BAD_RANGE")
        content_hash = snapshot.named(stretch.name).content_hash if stretch.HasField("name") else stretch.id
        wanted.setdefault(content_hash, []).append(stretch.range)
    reader = ChunkReader(chunks, rows.PICTURE_COLUMNS if pictures else rows.TRACK_COLUMNS)
    for content_hash, stretches in wanted.items():
        ingest = snapshot.ingest_of.get(content_hash, 0)
        numbers = reader.numbers(ingest, stretches)
        for first in range(0, len(numbers), _READ_CHUNKS):
            for run in _runs(rereading(partial(reader.read, ingest, numbers[first : first + _READ_CHUNKS]))):
                yield content_hash, run


def add_views(chunks: Sequence[Chunk], views: ContentTable, ingest: int) -> None:
    """Gives the keyframes of an ingest's chunks their stored views."""
    keyframes = {keyframe.time: keyframe for chunk in chunks for keyframe in chunk.keyframes}

    def read() -> None:
        if (row_map := views.row_map()) and (place := row_map.place(ingest)):
            fragment, first, end = place
            own = np.arange(first, end)
            if wanted := own[np.isin(fragment.values("time", own), list(keyframes))].tolist():
                for time, view in rows.views_of(views.table.read(fragment.file, rows.VIEW_COLUMNS, wanted)):
                    keyframes[time].views.append(view)

    rereading(read)


class ChunkReader:
    """Addresses chunks by their number within an ingest, which holds even if compaction moves them mid-stream."""

    def __init__(self, chunks: ContentTable, columns: Sequence[str]) -> None:
        self._chunks = chunks
        self._columns = columns
        self._row_map: RowMap | None = rereading(chunks.row_map)

    def numbers(self, ingest: int, stretches: Sequence[TimeRange]) -> list[int]:
        if not (self._row_map and (place := self._row_map.place(ingest))):
            return []
        fragment, first, end = place
        starts, ends = fragment.columns["start"][first:end], fragment.columns["end"][first:end]
        touched = np.zeros(end - first, bool)
        for stretch in stretches:
            # The second test is for an image, whose one chunk has no length.
            touched |= ((ends > stretch.start) | (starts >= stretch.start)) & (starts < (stretch.end or np.inf))
        return np.flatnonzero(touched).tolist()

    def read(self, ingest: int, numbers: Sequence[int]) -> list[Chunk]:
        row_map, self._row_map = (
            self._row_map or self._chunks.row_map(),
            None,
        )  # a failure leaves it to be looked up again
        chunks = []
        if row_map and (place := row_map.place(ingest)):
            fragment, first, _ = place
            table = self._chunks.table.read(fragment.file, self._columns, [first + number for number in numbers])
            chunks = rows.chunks_of(table)
        self._row_map = row_map
        return chunks


def _runs(chunks: list[Chunk]) -> Iterator[list[Chunk]]:
    run: list[Chunk] = []
    size = 0
    for chunk in chunks:
        if run and size + chunk.ByteSize() > _MESSAGE_BYTES:
            yield run
            run, size = [], 0
        run.append(chunk)
        size += chunk.ByteSize()
    if run:
        yield run
