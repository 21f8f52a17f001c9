"""What an add says of its file, and whether the library has heard it before."""

import os
import secrets

from clipmatch._client import uploads
from clipmatch._client.origins import LocalFile, SourceFile
from clipmatch._util.file_state import FileState
from clipmatch.buckets import object_of
from clipmatch.errors import InvalidInputError, reading
from clipmatch.v1.video_pb2 import Entry, Video


def source_file(file: uploads.WholeFile) -> SourceFile | None:
    """None for what can be read only once, such as bytes or a pipe."""
    if stored := object_of(file):
        with reading(stored.name):
            return stored if stored.known else stored.pinned()
    if not isinstance(file, str | os.PathLike):
        return None
    path = uploads.absolute(file)
    with reading(file):
        path.stat()
    return LocalFile(path) if path.is_file() or path.is_dir() else None


def describe_upload(entry: Entry) -> None:
    if not entry.name:
        raise InvalidInputError("Bytes and streams have no name of their own; give one.", "NAME_NEEDED")
    entry.origin = f"upload:{secrets.token_hex(8)}"  # nothing says that the next upload is the same caller's


def describe_file(entry: Entry, file: SourceFile) -> FileState:
    """Fills in the entry's default name, its origin and the file's present state, which it returns."""
    with reading(file.name):
        state = file.state()
    entry.name = entry.name or file.name
    entry.origin, entry.modified_ns, entry.revision = file.origin, state.modified_ns, state.revision
    return state


def stored_state(video: Video) -> FileState:
    """The state of a video's file when it was added."""
    return FileState(video.header.size_bytes, video.entry.modified_ns, video.entry.revision)
