"""A call names its collections in one selector: names and shell-style patterns, with commas between them."""

from collections.abc import Sequence


def selector(collections: str | Sequence[str]) -> str:
    return collections if isinstance(collections, str) else ",".join(each or "default" for each in collections)


def is_pattern(item: str) -> bool:
    return any(sign in item for sign in "*?[")


def may_be_several(selector: str) -> bool:
    return "," in selector or is_pattern(selector)


def several_for_one(selector: str) -> str:
    return f"This takes one collection, and {selector[:80]!r} may be several."
