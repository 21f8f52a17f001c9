"""Who may call: users' tokens at the gateway, and one token between the services."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clipmatch.errors import PermissionDeniedError, UnauthenticatedError
from clipmatch_services.common import collection_names
from clipmatch_services.common.settings import checked_token, tables, text_of
from clipmatch_services.hosting import policy
from clipmatch_services.hosting.interceptor import Call


@dataclass(frozen=True)
class Grant:
    writes: bool
    collections: frozenset[str]  # names and shell-style patterns


def read_service_token(path: Path) -> str:
    with text_of(path) as text:
        return checked_token(text.strip())


def read_grants(path: Path) -> dict[str, Grant]:
    """The grant of each token in a TOML file with one table for each caller."""
    with text_of(path) as text:
        grants = [_grant(table, f"[{caller}]") for caller, table in tables(text).items()]
        if not grants or len(dict(grants)) < len(grants):
            raise ValueError("it needs one table for each caller, each with a token of its own")
    return dict(grants)


class Guard:
    """With no token of either kind, anyone who can reach the listener may call."""

    def __init__(self, grants: Mapping[str, Grant], service_token: str) -> None:
        # Looking tokens up by their digests keeps the time that it takes from telling anything of them.
        self._grants = {_digest(token): grant for token, grant in grants.items()}
        self._service = _digest(service_token) if service_token else None

    @contextmanager
    def __call__(self, call: Call) -> Iterator[None]:
        if "origin" in call.metadata:
            raise PermissionDeniedError("Web pages may not call this server.", "BROWSER")
        if (self._grants or self._service) and call.service != "peer":  # which checks tokens of its own
            self._check(call)
        yield

    def _check(self, call: Call) -> None:
        digest = _digest(call.metadata.get("authorization", "").removeprefix("Bearer "))
        grant = self._grants.get(digest)
        if grant is None and digest != self._service:
            raise UnauthenticatedError("The token is missing or unknown; set CLIPMATCH_TOKEN to one of this server's.")
        if call.service == "reflection" or (grant is None and call.service != "gateway"):
            return
        if grant is None or call.service != "gateway":
            raise PermissionDeniedError(
                "Users' tokens open the gateway, and the service token the rest.", "WRONG_TOKEN"
            )
        if policy.GATEWAY[call.method].writes and not grant.writes:
            raise PermissionDeniedError("This token is read-only; ask for one that may write.", "READ_ONLY")
        call.caller = digest if len(self._grants) > 1 else b""
        # No service takes a pattern for a name, and the gateway expands one only to what is granted.
        collection_names.granted.set(grant.collections)
        names = (item for item in _collections_in(call.first_request()) if not collection_names.is_pattern(item))
        if not all(collection_names.fits_any(name, grant.collections) for name in names):
            allowed = ", ".join(sorted(grant.collections))
            raise PermissionDeniedError(f"This token is for other collections; name one of: {allowed}.", "COLLECTION")


def _collections_in(request: Any) -> Iterator[str]:
    """Every name and pattern that a call gives. A skim names a second collection, which holds its samples."""
    yield from collection_names.items(collection_names.selector_of(request) or "")
    if samples := getattr(getattr(request, "options", None), "sample_collection", ""):
        yield from collection_names.items(samples)


def _grant(table: Any, place: str) -> tuple[str, Grant]:
    match table:
        case {"token": str(token), "access": "read" | "write" as access, "collections": [_, *_] as names, **rest}:
            if not rest and all(isinstance(name, str) for name in names):
                return checked_token(token, place), Grant(access == "write", frozenset(names))
    raise ValueError(f'{place}: write just token = "...", access = "read" or "write", and collections = ["default"]')


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()
