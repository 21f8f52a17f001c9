"""Parts on disk, so that they can be read again in bounded memory."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from clipmatch.v1.media_pb2 import Part


@contextmanager
def spool() -> Iterator[tuple[Callable[[Iterable[Part]], None], Callable[[], Iterator[Part]]]]:
    """Functions that write the parts, and read them from the first."""
    with tempfile.NamedTemporaryFile(prefix="clipmatch-") as file:
        sizes: list[int] = []

        def write(parts: Iterable[Part]) -> None:
            sizes.extend(file.write(part.SerializeToString()) for part in parts)
            file.flush()

        def read() -> Iterator[Part]:
            with open(file.name, "rb") as reader:  # noqa: PTH123
                yield from (Part.FromString(reader.read(size)) for size in sizes)

        yield write, read
