"""Recognises a file that has been moved or renamed, by its content, and has its video follow it."""

import hashlib
import logging
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from clipmatch._client import entries, identity, origins
from clipmatch._client.origins import SourceFile
from clipmatch._client.session import Session
from clipmatch._util.file_state import FileState
from clipmatch._util.replaced_names import former_name
from clipmatch.buckets import objects
from clipmatch.errors import AlreadyExistsError, NotFoundError, reading
from clipmatch.v1 import gateway_pb2 as pb
from clipmatch.v1.video_pb2 import Entry, Video

_logger = logging.getLogger("clipmatch")


class Moved(NamedTuple):
    video: Video
    former_origin: str


def recognise(session: Session, entry: Entry, file: SourceFile, state: FileState) -> Moved | None:
    """Stores a file without sending it, if it is that of a video which has lost its file, or has only been touched."""
    find_hash = _hash_by_etag if isinstance(file, objects.S3Object) else _hash_by_reading
    if not (state.size_bytes and (content_hash := find_hash(session, file, state))):
        return None
    videos = entries.with_content(session, content_hash)
    own = [video for video in videos if (video.entry.name, video.entry.origin) == (entry.name, entry.origin)]
    return _move_first(session, own or _predecessors(videos, entry), entry)


def _hash_by_reading(session: Session, file: SourceFile, state: FileState) -> str | None:
    if not _of_size(session, state, page_size=1):
        return None
    with reading(file.name), file.open() as stream:
        content_hash: str = hashlib.file_digest(stream, "sha256").hexdigest()  # type: ignore[call-overload]
        return content_hash if file.state() == state else None


def _hash_by_etag(session: Session, file: SourceFile, state: FileState) -> str | None:
    """An object is not fetched just to be hashed. If its ETag is new, it is sent, and `claim` may still move it."""
    alike = _of_size(session, state, page_size=1000) if objects.is_digest(state.revision) else ()
    twins = (video for video in alike if video.entry.revision == state.revision and not video.header.program)
    return next((video.header.content_hash for video in twins), None)


def _of_size(session: Session, state: FileState, page_size: int) -> Sequence[Video]:
    request = pb.ListVideosRequest(collection=session.collection, size_bytes=state.size_bytes, page_size=page_size)
    return session.call(lambda stub: stub.ListVideos(request)).videos


def claim(session: Session, entry: Entry, content_hash: str) -> Moved | None:
    """Has a file that was just stored take over from a video of the same content that has lost its file."""
    return _move_first(session, _predecessors(entries.with_content(session, content_hash), entry), entry)


def rehome(session: Session, name: str, replaced: Video) -> None:
    """A video has been set aside. Its file may have moved, and have been added under its new name first."""
    for twin in entries.with_content(session, replaced.header.content_hash):
        file = twin.entry
        place = Entry(name=file.name, origin=file.origin, modified_ns=file.modified_ns, revision=file.revision)
        if _is_in_place(twin) and _move_first(session, _predecessors([replaced], place), place):
            return
    _logger.warning(
        "%r: warning: this is now other footage, or its times have shifted, so it does not keep its labels, recording "
        "time and annotations. `clipmatch list --missing` has them, and they return if the former file is added again.",
        name,
    )


def _move_first(session: Session, candidates: list[Video], entry: Entry) -> Moved | None:
    for video in candidates:
        move = pb.Move(name=video.entry.name, content_hash=video.header.content_hash)
        with suppress(NotFoundError, AlreadyExistsError):  # another file has claimed it, or their labels differ
            response = entries.update_entry(session, entry, move)
            if response.HasField("replaced"):
                rehome(session, entry.name, response.replaced)
            return Moved(response.video, video.entry.origin)
    return None


def _predecessors(videos: list[Video], entry: Entry) -> list[Video]:
    """The videos that the entry may continue. Of identical files, the one whose path ends most alike comes first."""
    chosen = _chosen_name(entry.name, entry.origin)
    lost = [
        video
        for video in videos
        if origins.is_missing(video)
        and _chosen_name(former_name(video.entry.name) if video.replaced else video.entry.name, video.entry.origin)
        == chosen
    ]
    return sorted(lost, key=lambda video: -_common_ending(video.entry.origin, entry.origin))


def _common_ending(*paths: str) -> int:
    pairs = zip(*(reversed(path.split("/")) for path in paths), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _chosen_name(name: str, origin: str) -> str | None:
    """What a name has besides its file's path. A name that a user chose never gives way to a path."""
    file = origins.file_at(origin)
    return name.removeprefix(file.name) if file else None


def _is_in_place(video: Video) -> bool:
    with suppress(OSError):
        file = origins.file_at(video.entry.origin)
        return file is not None and not video.replaced and file.state() == identity.stored_state(video)
    return False
