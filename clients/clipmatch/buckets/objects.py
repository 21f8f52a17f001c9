"""An object in a bucket, which can stand wherever a file can."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, BinaryIO, Self, cast

from clipmatch._util.file_state import FileState
from clipmatch.buckets import presence
from clipmatch.buckets.client import endpoint, explained, s3
from clipmatch.buckets.reader import RangedReader
from clipmatch.errors import InvalidInputError

SCHEME = "s3://"
_ORIGIN = re.compile(r"(?:(https?://\S+) )?(s3://.+)", re.DOTALL)
_DIGEST = re.compile(r"[0-9a-f]{32}(-\d+)?")


@dataclass(frozen=True)
class S3Object:
    bucket: str
    key: str  # plain text: ?, #, % and .. mean nothing in it
    known: FileState | None = field(default=None, compare=False)  # spares asking; no other version is then read
    beside: tuple["S3Object", ...] | None = field(default=None, compare=False)  # its subtitles, if they are known

    @classmethod
    def parse(cls, url: str) -> Self:
        bucket, _, key = url[len(SCHEME) :].partition("/")
        if not bucket or re.search("[\ud800-\udfff]", url):
            raise InvalidInputError(f"{url}: write it as s3://BUCKET/KEY, in UTF-8.", "UNREADABLE")
        return cls(bucket, key)

    def __str__(self) -> str:
        return self.name

    @property
    def name(self) -> str:
        return f"{SCHEME}{self.bucket}/{self.key}"

    @property
    def origin(self) -> str:
        """It names the store too, since another store may have a bucket of the same name."""
        return f"{endpoint()} {self.name}".lstrip()

    def state(self) -> FileState:
        if self.known:
            return self.known
        with explained(self.bucket):
            return state_of(s3().head_object(Bucket=self.bucket, Key=self.key))

    def pinned(self) -> Self:
        """The object as it is now."""
        return replace(self, known=replace(self, known=None).state())

    def is_missing(self) -> bool:
        return presence.is_missing(self.bucket, self.key)

    def open(self, mode: str = "rb") -> BinaryIO:
        """It takes a mode so that it can be opened as a Path is."""
        return cast(BinaryIO, RangedReader(self.bucket, self.key, self.state()))


def is_url(file: object) -> bool:
    return isinstance(file, str) and file[: len(SCHEME)].lower() == SCHEME


def object_of(file: object) -> S3Object | None:
    """None for anything but an object or its URL."""
    return file if isinstance(file, S3Object) else S3Object.parse(str(file)) if is_url(file) else None


def added_from(origin: str) -> tuple[str, S3Object] | None:
    """The endpoint and the object in an entry's origin, if that is one."""
    parts = _ORIGIN.fullmatch(origin)
    return (parts[1] or "", S3Object.parse(parts[2])) if parts and not parts[2].startswith(f"{SCHEME}/") else None


def state_of(facts: Mapping[str, Any]) -> FileState:
    """From a listing or from an object's headers. Only the first has fractions of a second."""
    size = facts.get("Size", facts.get("ContentLength"))
    return FileState(size, int(facts["LastModified"].timestamp()) * 10**9, facts["ETag"].strip('"'))


def is_digest(etag: str) -> bool:
    """Whether equal ETags mean equal bytes. Some stores make theirs from a file's size and time."""
    return bool(_DIGEST.fullmatch(etag))
