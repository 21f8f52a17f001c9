"""What is known of a file or an object without reading it."""

from typing import NamedTuple


class FileState(NamedTuple):
    """A file whose state is the same is taken to be unchanged."""

    size_bytes: int
    modified_ns: int
    revision: str
