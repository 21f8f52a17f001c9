"""Holds a fingerprint's rows until all of it has arrived, so that an add that fails leaves nothing in the library."""

from collections.abc import Iterator, Sequence
from tempfile import SpooledTemporaryFile

import pyarrow as pa

from clipmatch.v1.media_pb2 import Chunk
from clipmatch_services.index.storage.content_table import Kind

_MEMORY_BYTES = 8 << 20


class RowSpool:
    """The rows for one content table: in memory while they are few, then in a temporary file."""

    def __init__(self, kind: Kind) -> None:
        self._kind = kind
        self._file = SpooledTemporaryFile(_MEMORY_BYTES)  # noqa: SIM115
        self._sizes: list[int] = []

    def add(self, chunks: Sequence[Chunk]) -> None:
        if self._kind.rows_of and (batch := self._kind.rows_of(chunks)):
            self._sizes.append(self._file.write(batch.serialize()))

    def batches(self) -> Iterator[pa.RecordBatch]:
        self._file.seek(0)
        for size in self._sizes:
            yield pa.ipc.read_record_batch(pa.py_buffer(self._file.read(size)), self._kind.schema.remove(0))

    def close(self) -> None:
        self._file.close()
