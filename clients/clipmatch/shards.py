"""Splits files into shares by a hash of their names, so that several processes can each add their own share."""

import hashlib
import os
from dataclasses import dataclass

from clipmatch.buckets import S3Object, object_of
from clipmatch.errors import InvalidInputError


@dataclass(frozen=True)
class Shard:
    """Share `index`, counted from 0, of `count`. Use it as in `file in Shard(0, 4)`."""

    index: int
    count: int

    def __post_init__(self) -> None:
        if not 0 <= self.index < self.count:
            raise InvalidInputError("A shard is counted from 0: those of four are 0/4 to 3/4.", "BAD_SHARD")

    def __contains__(self, file: str | os.PathLike[str] | S3Object) -> bool:
        """It depends on the absolute path or the URL alone, so other files may come and go."""
        name = str(object_of(file) or os.path.abspath(str(file)))  # noqa: PTH100 (a link keeps its name)
        digest = hashlib.sha256(name.encode(errors="surrogateescape")).digest()
        return int.from_bytes(digest) % self.count == self.index
