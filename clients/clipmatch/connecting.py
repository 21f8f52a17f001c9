"""The two ways to a library: with the services in this process, or on a server."""

import os
import re
import sys
import threading
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from clipmatch._client.convert import text
from clipmatch._client.session import Session, check_exists
from clipmatch._util.selectors import selector
from clipmatch.errors import InvalidInputError, PreconditionError
from clipmatch.library import Library
from clipmatch.rpc.connection import RETRIES, Connection
from clipmatch.rpc.dialling import dial, dial_socket


def open(
    location: str | os.PathLike[str],
    *,
    collection: str | Sequence[str] = "",
    create: bool = True,
    model_folder: str | os.PathLike[str] | None = None,
    timeout: float | None = None,
) -> Library:
    """Opens the library in a folder or at an s3:// URL. Each service starts in this process when it is first used.

    A folder that does not exist is made by the first add, and until then a query is an error. Without `create`, it is
    an error at once. `model_folder` holds the network's weights, for use offline; see also $CLIPMATCH_MODEL_FOLDER.
    For queries, `collection` may be several names, or a pattern such as "tv-*".
    """
    location = library_location(location)
    folder = None if "://" in location else Path(location)
    if not create:
        check_exists(folder)
    model_folder = model_folder or os.environ.get("CLIPMATCH_MODEL_FOLDER")
    services = ExitStack()
    address = services.enter_context(hosting("embed")(location, Path(model_folder) if model_folder else None))
    connection = Connection(dial_socket(address), "the embedded services")
    services.callback(connection.close)
    # `atexit` would run too late to close a library that was left open: Python first waits for its threads.
    threading._register_atexit(partial(_close, weakref.ref(services)))  # type: ignore[attr-defined]
    return Library(Session(connection, text(selector(collection)), timeout, services, folder))


def _close(reference: weakref.ref[ExitStack]) -> None:
    if services := reference():
        services.close()


def connect(
    address: str,
    *,
    collection: str | Sequence[str] = "",
    token: str | None = None,
    tls_ca: str | os.PathLike[str] | None = None,
    timeout: float | None = None,
    retries: int = RETRIES,
) -> Library:
    """Connects to a gateway at HOST:PORT, or to several separated by commas.

    Any address but loopback is reached over TLS; `tls_ca` names a private authority's certificate, and turns TLS on
    for loopback too. It and `token` default to $CLIPMATCH_TLS_CA and $CLIPMATCH_TOKEN.
    """
    token = (os.environ.get("CLIPMATCH_TOKEN", "") if token is None else token).strip()
    if not re.fullmatch("[!-~]*", token):
        raise InvalidInputError("A token has only ASCII letters, digits and punctuation.", "TOKEN")
    channel = dial(address, tls_ca or os.environ.get("CLIPMATCH_TLS_CA"))
    connection = Connection(channel, f"the server at {address}", token, retries)
    return Library(Session(connection, text(selector(collection)), timeout))


def library_location(location: str | os.PathLike[str]) -> str:
    location = os.fspath(location)
    return location if "://" in location else str(Path(location).expanduser().absolute())


def hosting(name: str) -> Any:
    """A function of the services' package. An entry point finds it, so that imports run one way."""
    if sys.platform == "win32":
        raise PreconditionError(
            "The services need Linux or macOS. On Windows, run clipmatch in WSL, or name a --server.", "PLATFORM"
        )
    for entry_point in entry_points(group="clipmatch.hosting", name=name):
        return entry_point.load()
    raise PreconditionError(
        "Only the client is installed. Name a server, or install the whole of clipmatch instead.", "CLIENT_ONLY"
    )
