"""Names of collections, and selectors: lists of names and shell-style patterns, with commas between them."""

import re
from collections.abc import Iterable
from contextvars import ContextVar
from fnmatch import fnmatchcase
from typing import Any

from clipmatch._util.selectors import is_pattern as is_pattern
from clipmatch._util.selectors import may_be_several, several_for_one
from clipmatch.errors import InvalidInputError

DEFAULT_COLLECTION = "default"
NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,62}")  # some file systems would take "Ads" and "ads" for one
_PATTERN = re.compile(r"[][a-z0-9_*?!-]{1,128}")

# The names and patterns that the caller's token allows. A server's guard sets it for each call.
granted: ContextVar[frozenset[str]] = ContextVar("clipmatch_granted", default=frozenset({"*"}))


def items(selector: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, selector.split(","))))) or [DEFAULT_COLLECTION]


def checked_items(selector: str) -> list[str]:
    return [item if is_pattern(item) and _PATTERN.fullmatch(item) else checked_name(item) for item in items(selector)]


def checked_name(name: str) -> str:
    if NAME.fullmatch(name):
        return name
    if all(map(_PATTERN.fullmatch, items(name))) and may_be_several(name):
        raise InvalidInputError(several_for_one(name), "BAD_COLLECTION")
    raise InvalidInputError(
        f"{name[:80]!r} cannot name a collection. Use up to 63 lower-case letters, digits, - and _.", "BAD_COLLECTION"
    )


def fits_any(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def group_of(name: str, groups: Iterable[str]) -> str:
    """The first of these selectors that takes a collection in. Empty if none does."""
    return next((group for group in groups if fits_any(name, items(group))), "")


def selector_of(request: Any) -> str | None:
    """What a request, or the first message of a stream, is about. None if it is about no collection."""
    holder = getattr(request, "options", getattr(request, "table", request))
    selector: str | None = getattr(holder, "collection", None)
    return DEFAULT_COLLECTION if selector == "" else selector
