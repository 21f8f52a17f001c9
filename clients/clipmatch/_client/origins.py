"""The places that added files come from. An entry's `origin` names its file, so that it can be looked at again.

A place is this machine's disk, or a bucket in the store that this process is set up for.
"""

import os
import re
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Protocol

from clipmatch._util.file_state import FileState
from clipmatch.buckets import client, objects
from clipmatch.v1.video_pb2 import Video


class SourceFile(Protocol):
    @property
    def name(self) -> str:
        """The name that its video gets by default."""

    @property
    def origin(self) -> str: ...

    def state(self) -> FileState:
        """Raises OSError if the file cannot be reached."""

    def is_missing(self) -> bool:
        """Whether it is known to be gone. A file that may not be looked at is not."""

    def open(self) -> BinaryIO: ...


@dataclass(frozen=True)
class LocalFile:
    path: Path  # absolute

    @property
    def name(self) -> str:
        return escape_undecodable(str(self.path))

    @property
    def origin(self) -> str:
        return _local_prefix() + self.name

    def state(self) -> FileState:
        # `cp -p` can set the modification time back, but not the time of the last change to the inode.
        stat = self.path.stat()
        revision = "" if stat.st_ctime_ns == stat.st_mtime_ns else str(stat.st_ctime_ns)
        return FileState(stat.st_size, stat.st_mtime_ns, revision)

    def is_missing(self) -> bool:
        try:
            self.path.stat()
        except (OSError, ValueError) as error:
            return isinstance(error, FileNotFoundError | NotADirectoryError)
        return False

    def open(self) -> BinaryIO:
        return self.path.open("rb")


def file_at(origin: str) -> SourceFile | None:
    """The file that an entry was added from. None for an upload, and for a file of another machine or store."""
    if added := objects.added_from(origin):
        return added[1] if added[0] == client.endpoint() else None
    if not origin.startswith(prefix := _local_prefix()):
        return None
    return local_file(origin.removeprefix(prefix))


def is_same_place(first: str, second: str) -> bool:
    """Whether two origins may be one file. A store can have several addresses, such as inside a cluster and outside."""
    one, other = objects.added_from(first), objects.added_from(second)
    return one[1] == other[1] if one and other else first == second


def file_named(name: str) -> SourceFile:
    return objects.object_of(name) or local_file(name)


def local_file(name: str) -> LocalFile:
    """The file of this `name`, in which the bytes that are not UTF-8 are spelled out."""
    unescaped = re.sub(r"\\x([89a-f][0-9a-f])", lambda byte: chr(0xDC00 + int(byte[1], 16)), name)
    return LocalFile(Path(name if unescaped == name or os.path.lexists(name) else unescaped))


def is_missing(video: Video) -> bool:
    file = file_at(video.entry.origin)
    return video.replaced or (file is not None and file.is_missing())


def escape_undecodable(value: str) -> str:
    """Spells out the bytes of a file name that are not UTF-8, which a message cannot carry."""
    return value.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _local_prefix() -> str:
    return escape_undecodable(f"{socket.gethostname()}:")
