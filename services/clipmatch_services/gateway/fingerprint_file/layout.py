"""The bytes of a .clipmatch file: a signature, a version, parts with their lengths, and a SHA-256 of all that."""

import hashlib
from collections.abc import Iterable, Iterator

from google.protobuf.message import DecodeError

from clipmatch.errors import InvalidInputError
from clipmatch.v1.media_pb2 import Part

SIGNATURE = b"\x89CLIPMATCH"
VERSION = 1
MAX_PART_BYTES = 16 << 20
MAX_FILE_BYTES = 16 << 30  # a week of video takes less

_LINE_ENDS = b"\r\n\x1a\n"  # a transfer as text changes these, as in PNG


def damaged(cause: str) -> InvalidInputError:
    return InvalidInputError(f"the fingerprint is damaged: {cause}; export it again", "BAD_FINGERPRINT")


def write(parts: Iterable[Part]) -> Iterator[bytes]:
    def body() -> Iterator[bytes]:
        yield SIGNATURE + _LINE_ENDS + VERSION.to_bytes(2, "little")
        for part in parts:
            data = part.SerializeToString(deterministic=True)
            yield len(data).to_bytes(4, "little") + data
        yield bytes(4)

    digest = hashlib.sha256()
    for piece in body():
        digest.update(piece)
        yield piece
    yield digest.digest()


class Reader:
    """`digest` and `size_bytes` are those of the whole file once its parts have run out."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self.digest = hashlib.sha256()
        self.size_bytes = 0
        self._pieces = pieces
        self._buffer = bytearray()

    def parts(self) -> Iterator[Part]:
        if self._take(len(SIGNATURE + _LINE_ENDS)) != SIGNATURE + _LINE_ENDS:
            raise damaged("it was copied as text, which changed its line ends")
        if (version := self._number(2)) != VERSION:
            raise InvalidInputError(
                f"it is a fingerprint of version {version}, and this clipmatch reads version {VERSION}",
                "FINGERPRINT_VERSION",
            )
        while length := self._number(4):
            if length > MAX_PART_BYTES or self.size_bytes > MAX_FILE_BYTES:
                raise damaged("it claims an impossible size")
            try:
                part = Part.FromString(self._take(length))
            except DecodeError:
                raise damaged("a part of it cannot be read") from None
            yield part
        if self.digest.digest() != self._take(self.digest.digest_size):
            raise damaged("its checksum is wrong")
        if self._buffer or any(self._pieces):
            raise damaged("something follows its end")

    def _number(self, size: int) -> int:
        return int.from_bytes(self._take(size), "little")

    def _take(self, size: int) -> bytes:
        while len(self._buffer) < size:
            if (piece := next(self._pieces, None)) is None:
                raise damaged("it is cut short")
            self._buffer += piece
        data = bytes(self._buffer[:size])
        del self._buffer[:size]
        self.digest.update(data)
        self.size_bytes += size
        return data
