"""Streams of requests that open with their options."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from operator import attrgetter
from typing import Any, TypeVar

from clipmatch.errors import InvalidInputError
from clipmatch.v1.media_pb2 import Part

Request = TypeVar("Request")


def split(requests: Iterator[Any], field: str = "upload") -> tuple[Any, Iterator[Any]]:
    """The options, and a field of each request that follows them."""
    first = next(requests, None)
    if first is None or not first.HasField("options"):
        raise InvalidInputError("The first message must hold the options.", "PROTOCOL")
    return first.options, map(attrgetter(field), requests)


def after(options: object, parts: Iterable[Part], kind: Callable[..., Request]) -> Iterator[Request]:
    return chain([kind(options=options)], (kind(part=part) for part in parts))
