"""What is cut, what was written, and where the file of a library video is."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from clipmatch._util.file_state import FileState
from clipmatch.buckets import S3Object, client, objects
from clipmatch.errors import ClipmatchError, InvalidInputError, NotFoundError
from clipmatch.records import Record, Video

File = str | os.PathLike[str] | S3Object | BinaryIO


class SeekPoint(NamedTuple):
    """A keyframe that was passed while reading through a file whose timestamps leap."""

    time: float
    stamp: float
    part: int  # of a transport stream whose streams change
    position: int  # bytes into that part


SeekIndex = dict[int, SeekPoint]  # by the whole second of its time


@dataclass(frozen=True)
class Piece:
    """A range of a file."""

    file: File
    start: float = 0
    end: float | None = None
    duration: float | None = None  # of the whole file, if known; it spares reading a long MPEG-TS from its start
    program: int = 0  # of a transport stream; 0 is the first with a picture
    seek_index: SeekIndex = field(default_factory=dict)  # filled by reading; share it between pieces of one file

    def __post_init__(self) -> None:
        if not self.start >= 0 or not (self.end is None or self.end > self.start):
            raise InvalidInputError("A range must start at 0 or later, and end after its start.", "RANGE")


@dataclass(frozen=True)
class Written(Record):
    """What a clip holds, on its source's clock."""

    start: float
    end: float
    has_sound: bool
    frame_times: tuple[float, ...] = field(repr=False)  # empty for a sound

    @property
    def frames(self) -> int:
        return len(self.frame_times)

    def _json_fields(self) -> dict[str, Any]:
        return {"start": self.start, "end": self.end, "frames": self.frames, "has_sound": self.has_sound}


def file_of(video: Video) -> Path | S3Object | None:
    """The file that a video was added from or is named after, if this machine has it and it has kept its size.

    An object is not looked at here. Reading it fails unless it is the version that was added.
    """
    if added := objects.added_from(video.origin):
        # A store can have several addresses, but a key from a private store is never sent to AWS.
        is_at_hand = bool(added[0]) == bool(client.endpoint()) and not video.file_missing
        return replace(added[1], known=FileState(video.size_bytes, 0, video.revision)) if is_at_hand else None
    path = _local_path(video) or Path(video.name)
    try:
        is_unchanged = path.is_absolute() and path.is_file() and path.stat().st_size == video.size_bytes
    except (OSError, ValueError):
        return None
    return path if is_unchanged and not video.file_missing else None


def has_changed(video: Video) -> bool:
    """Whether a video was added from this machine or from a bucket, and its file may no longer be what it was."""
    if isinstance(file := file_of(video), S3Object):
        try:
            return file.pinned().state().revision != video.revision
        except (OSError, ClipmatchError):
            return True
    return bool(_local_path(video)) and not file_of(video)


def required_file_of(video: Video) -> Path | S3Object:
    if file := file_of(video):
        return file
    cause = "its file is not on this machine, or has changed since it was added"
    if added := objects.added_from(video.origin):
        remedy = f"set AWS_ENDPOINT_URL to {added[0]}" if added[0] else "unset AWS_ENDPOINT_URL"
        cause = "its object has been deleted" if video.file_missing else f"it lies in another store; {remedy}"
    raise NotFoundError(f"{video.name}: {cause}.")


def piece_of(video: Video, start: float, end: float | None) -> Piece:
    return Piece(required_file_of(video), start, end, video.duration, video.program)


def _local_path(video: Video) -> Path | None:
    from clipmatch._client import origins  # it loads the protocol, which a plain cut does not need

    added = origins.file_at(video.origin)
    return added.path if isinstance(added, origins.LocalFile) else None
