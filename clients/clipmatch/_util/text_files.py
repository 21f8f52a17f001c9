"""Reads users' text files, and says where a fault in one lies."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Literal, Protocol

from clipmatch.errors import InvalidInputError, NotFoundError, reading

MAX_BYTES = 16 << 20


class Readable(Protocol):
    """A path, or an object in a bucket."""

    def open(self, mode: Literal["rb"]) -> IO[bytes]: ...


def read_text(file: Readable, encoding: str) -> str:
    with reading(), file.open("rb") as stream:
        if len(data := stream.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise refusal(f"it is larger than the limit of {MAX_BYTES >> 20} MiB; split it")
        try:
            text = io.TextIOWrapper(io.BytesIO(data), encoding).read().lstrip("\ufeff")
        except UnicodeError:
            text = "\0"
        except LookupError:
            raise refusal(f"{encoding!r} is not the name of an encoding") from None
    if "\0" in text:
        raise refusal(
            f"it is not {encoding} text; save it so, or name its encoding, as in `annotate --encoding cp1252`"
        )
    return text


def refusal(cause: str) -> InvalidInputError:
    return InvalidInputError(f"{cause}.", "BAD_TEXT")


@contextmanager
def at(place: object) -> Iterator[None]:
    """Puts a file's name or a line's number before the message of a failure."""
    try:
        yield
    except (InvalidInputError, NotFoundError) as error:
        raise type(error)(f"{place}: {error}", error.reason) from None
