"""The peers file: who this server is, whom it knows, and what it shares."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from clipmatch.rpc.dialling import host_of
from clipmatch.v1.video_pb2 import VideoFilter
from clipmatch_services.common.settings import checked_token, tables, text_of

NAME = re.compile(r"[\w.-]{1,64}")

_OWN_KEYS = {"name": str, "patience": float, "community": int, "send_keyframes": bool, "share": dict, "peers": dict}
_SHARE_KEYS = {"collection": str, "videos": list, "labels": dict}
_PEER_KEYS = {"address": str, "token": str, "accept": str, "tls_ca": str, "flood": bool}
_WORDS = {str: "text in quotes", float: "a number", int: "a whole number", bool: "true or false", list: "a list"}


@dataclass(frozen=True)
class Neighbour:
    address: str = ""  # empty for one that only asks
    token: str = field(default="", repr=False)  # that we show it
    accept: str = field(default="", repr=False)  # that it shows us; empty for one that may not ask
    tls_ca: Path | None = None
    flood: bool = True  # otherwise it is called only once it has answered well through others


@dataclass(frozen=True)
class Share:
    collection: str
    filter: VideoFilter | None


@dataclass(frozen=True)
class PeerSettings:
    name: str
    peers: Mapping[str, Neighbour]
    share: Share | None = None
    patience: float = 5.0  # seconds
    community: int = 4
    send_keyframes: bool = False


def read_peers(path: Path) -> PeerSettings:
    with text_of(path) as text:
        return _settings(tables(text), path.parent)


def _settings(table: dict[str, Any], folder: Path) -> PeerSettings:
    _check_keys(table, _OWN_KEYS, "the top of the file")
    peers = {name: _neighbour(each, f"[peers.{name}]", folder) for name, each in table.get("peers", {}).items()}
    share = _share(table["share"]) if "share" in table else None
    fields: dict[str, Any] = {"name": "", **table, "peers": peers, "share": share}
    settings = PeerSettings(**fields)
    if not all(map(NAME.fullmatch, [settings.name, *peers])) or settings.name in peers:
        raise ValueError('this server (name = "...") and each peer need a name of their own: letters, digits, . _ -')
    if not (0 < settings.patience <= 3600 and settings.community > 0):
        raise ValueError("patience is above 0 and up to 3600 seconds, and community is at least 1")
    accepted = [peer.accept for peer in peers.values() if peer.accept]
    if len(set(accepted)) < len(accepted):
        raise ValueError("two peers have the same `accept`, so they could not be told apart")
    return settings


def _neighbour(table: Any, place: str, folder: Path) -> Neighbour:
    _check_keys(table, _PEER_KEYS, place)
    peer = Neighbour(**table | ({"tls_ca": folder / table["tls_ca"]} if "tls_ca" in table else {}))
    if bool(peer.address) != bool(peer.token) or not (peer.token or peer.accept):
        raise ValueError(f"{place} needs `address` and `token` to be asked, `accept` to ask, or all three")
    for token in filter(None, (peer.token, peer.accept)):
        checked_token(token, place)
    if peer.address:
        host_of(peer.address)
    return peer


def _share(table: dict[str, Any]) -> Share:
    _check_keys(table, _SHARE_KEYS, "[share]")
    videos, labels = table.get("videos", []), table.get("labels", {})
    if not table.get("collection"):
        raise ValueError('[share] needs a collection, such as collection = "default"')
    # An empty filter lets everything pass, which is the opposite of what an empty list says.
    if not all(table.values()) or not all(text and isinstance(text, str) for text in [*videos, *labels.values()]):
        raise ValueError("[share]: `videos` and `labels` hold text in quotes, and cannot be empty")
    return Share(table["collection"], VideoFilter(names=videos, labels=labels) if videos or labels else None)


def _check_keys(table: Any, kinds: Mapping[str, type], place: str) -> None:
    if not isinstance(table, dict):
        raise ValueError(f"{place} must be a table")
    for key, value in table.items():
        if key not in kinds:
            raise ValueError(f"{place} takes {', '.join(kinds)}, and not {key!r}")
        if type(value) is not kinds[key] and (kinds[key], type(value)) != (float, int):
            raise ValueError(f"{place}: `{key}` must be {_WORDS.get(kinds[key], 'a table')}")
