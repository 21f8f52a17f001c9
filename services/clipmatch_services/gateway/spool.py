"""Parts on disk, so that they can be read again in bounded memory."""

import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from clipmatch.errors import ExhaustedError
from clipmatch.v1.media_pb2 import Part


class Scratch:
    """The gateway's temporary files, which together stay under a size."""

    def __init__(self, max_bytes: float) -> None:
        self._free_bytes = max_bytes
        self._lock = threading.Lock()

    @contextmanager
    def spool(self) -> Iterator[tuple[Callable[[Iterable[Part]], None], Callable[[], Iterator[Part]]]]:
        """Functions that write the parts, and read them from the first."""
        sizes: list[int] = []
        with tempfile.NamedTemporaryFile(prefix="clipmatch-") as file:

            def write(parts: Iterable[Part]) -> None:
                for part in parts:
                    data = part.SerializeToString()
                    with self._lock:  # another thread may be giving the spool up
                        if file.closed or len(data) > self._free_bytes:
                            raise ExhaustedError("The gateway has no room for this file now.", "SPOOL_FULL")
                        self._free_bytes -= len(data)
                        sizes.append(len(data))
                        file.write(data)
                        file.flush()

            def read() -> Iterator[Part]:
                with open(file.name, "rb") as reader:  # noqa: PTH123
                    yield from (Part.FromString(reader.read(size)) for size in sizes)

            try:
                yield write, read
            finally:
                with self._lock:
                    self._free_bytes += sum(sizes)
                    file.close()
