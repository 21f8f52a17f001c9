"""What an add says of its file, and whether the library has heard it before."""

import os
import secrets
import socket

from clipmatch._client import convert, uploads
from clipmatch.errors import InvalidInputError, reading
from clipmatch.v1.video_pb2 import Entry, Video


def identify(entry: Entry, file: uploads.File) -> int | None:
    """Fills in the entry's origin, modification time and default name. Returns the size of a file on disk."""
    if isinstance(file, str | os.PathLike):
        path = uploads.absolute(file)
        with reading():
            facts = path.stat()
        if path.is_file() or path.is_dir():
            entry.name = entry.name or convert.text(str(path))
            entry.origin = convert.text(f"{socket.gethostname()}:{path}")
            entry.modified_ns = facts.st_mtime_ns
            return facts.st_size
    if not entry.name:
        raise InvalidInputError("Bytes and streams have no name of their own; give one.", "NAME_NEEDED")
    entry.origin = f"upload:{secrets.token_hex(8)}"  # nothing says that the next upload is the same caller's
    return None


def is_unchanged(entry: Entry, size_bytes: int, held: Video) -> bool:
    known = held.entry.origin, held.entry.modified_ns, held.header.size_bytes
    return known == (entry.origin, entry.modified_ns, size_bytes)


def with_annotations_of(held: Entry, entry: Entry) -> Entry:
    """The entry with the labels and recording time that it had, where it gives no others."""
    merged = Entry(labels=held.labels)
    merged.MergeFrom(entry)
    if held.HasField("recorded_at") and not entry.HasField("recorded_at"):
        merged.recorded_at.CopyFrom(held.recorded_at)
    return merged
