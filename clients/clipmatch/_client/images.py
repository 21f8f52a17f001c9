"""Adds still images many at a time. A file that is large, changed, moved or unreadable goes through `add` instead."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from clipmatch._client import adding, convert, identity
from clipmatch._client.origins import SourceFile
from clipmatch._client.session import Session
from clipmatch._util.file_state import FileState
from clipmatch.concepts import subtitles
from clipmatch.errors import ClipmatchError, InvalidInputError
from clipmatch.records import Video
from clipmatch.v1 import video_pb2
from clipmatch.v1.images_pb2 import AddImagesRequest, Image
from clipmatch.v1.media_pb2 import MEDIA_KIND_IMAGE

_MAX_IMAGES_PER_CALL = 128
_MAX_BYTES_PER_CALL = 8 << 20


@dataclass
class _File:
    source: SourceFile
    entry: video_pb2.Entry
    state: FileState

    def is_stored_as(self, video: video_pb2.Video) -> bool:
        is_same = video.entry.origin == self.entry.origin and identity.stored_state(video) == self.state
        return is_same and video.header.kind == MEDIA_KIND_IMAGE and adding.has_facts(video.entry, self.entry)

    def read(self) -> bytes:
        """The file's bytes, or none if it cannot be read or has changed."""
        with suppress(OSError), self.source.open() as stream:
            data = stream.read(self.state.size_bytes + 1)
            if self.source.state() == self.state:
                return data
        return b""


def add_images(
    session: Session,
    paths: Iterable[str | os.PathLike[str]],
    labels: Mapping[str, str],
    recorded_at: datetime | None,
    on_error: Callable[[str, ClipmatchError], object] | None,
) -> dict[str, Video]:
    given, added = list(dict.fromkeys(os.fspath(path) for path in paths)), dict[str, Video]()
    for first in range(0, len(given), _MAX_IMAGES_PER_CALL):
        some = given[first : first + _MAX_IMAGES_PER_CALL]
        files = dict(_small_files(some, convert.entry_message("", labels, recorded_at)))
        held = _store(session, list(files.values()))
        for path in some:
            try:
                if (file := files.get(path)) and (video := held.get(file.entry.name)) and file.is_stored_as(video):
                    added[path] = convert.video(video)
                else:
                    added[path] = adding.add(session, path, labels=labels, recorded_at=recorded_at)
            except ClipmatchError as error:
                if not on_error:
                    raise type(error)(f"{path}: {str(error).removeprefix(f'{path}: ')}", error.reason) from None
                on_error(path, error)
    return added


def _small_files(paths: list[str], facts: video_pb2.Entry) -> Iterator[tuple[str, _File]]:
    for path in paths:
        with suppress(InvalidInputError):
            if (source := identity.source_file(path)) and not subtitles.beside(Path(path).absolute()):
                entry = video_pb2.Entry()
                entry.CopyFrom(facts)
                if (state := identity.describe_file(entry, source)).size_bytes <= _MAX_BYTES_PER_CALL:
                    yield path, _File(source, entry, state)


def _store(session: Session, files: list[_File]) -> dict[str, video_pb2.Video]:
    """Sends the files whose names are free, and returns what all the names then hold."""
    held = _send(session, [Image(entry=file.entry) for file in files])
    images: list[Image] = []
    size = 0
    for file in [file for file in files if file.entry.name not in held]:
        if size + file.state.size_bytes > _MAX_BYTES_PER_CALL:
            held |= _send(session, images)
            images, size = [], 0
        images.append(Image(entry=file.entry, data=file.read()))
        size += file.state.size_bytes
    return held | _send(session, images)


def _send(session: Session, images: list[Image]) -> dict[str, video_pb2.Video]:
    request = AddImagesRequest(collection=session.collection, images=images)
    with suppress(InvalidInputError):  # one bad name fails them all, and `add` will say which it is
        videos = session.call(lambda stub: stub.AddImages(request)).videos if images else ()
        return {video.entry.name: video for video in videos}
    return {}
