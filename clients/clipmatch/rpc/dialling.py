"""Connections to a service's replicas."""

import ipaddress
import os
import socket
from pathlib import Path

import grpc

from clipmatch.errors import InvalidInputError, UnavailableError

KEEPALIVE_MS = 20_000

_OPTIONS: list[tuple[str, int | str]] = [
    ("grpc.lb_policy_name", "round_robin"),
    ("grpc.max_receive_message_length", 256 << 20),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
    ("grpc.keepalive_time_ms", KEEPALIVE_MS),
    ("grpc.http2.max_pings_without_data", 0),
    # gRPC sends a call again if it began just as the server renewed the connection, but only while it holds all of it.
    ("grpc.per_rpc_retry_buffer_size", 4 << 20),
]


def host_of(address: str) -> str:
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
        raise InvalidInputError(f"{address!r} is not an address; write HOST:PORT, such as localhost:50051.", "ADDRESS")
    return host.strip("[]")


def is_loopback(address: str) -> bool:
    host = host_of(address)
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def read_setting(path: str | os.PathLike[str]) -> bytes:
    """A certificate, key or token file."""
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InvalidInputError(f"{path}: {error.strerror}.", "UNREADABLE") from None


def dial_socket(address: str) -> grpc.Channel:
    return grpc.insecure_channel(address, _OPTIONS)


def dial(addresses: str, tls_ca: str | os.PathLike[str] | None = None, authority: str = "") -> grpc.Channel:
    """Spreads calls over the addresses of a DNS name, or a list with commas. Only loopback goes without TLS.

    The replicas' certificates must name the host of `authority`, or else of the first address.
    """
    replicas = [address.strip() for address in addresses.split(",")]
    local = all([is_loopback(replica) for replica in replicas])  # noqa: C419 (checks every address)
    target = f"dns:///{replicas[0]}" if len(replicas) == 1 else "ipv4:" + ",".join(map(_numeric, replicas))
    options = [
        *_OPTIONS,
        ("grpc.default_authority", authority or replicas[0]),
        ("grpc.enable_http_proxy", int(not local)),
    ]
    if local and not tls_ca:
        return grpc.insecure_channel(target, options)
    return grpc.secure_channel(target, grpc.ssl_channel_credentials(read_setting(tls_ca) if tls_ca else None), options)


def _numeric(address: str) -> str:
    try:
        return f"{socket.gethostbyname(host_of(address))}:{address.rpartition(':')[2]}"
    except OSError as error:
        raise UnavailableError(f"Cannot find an IPv4 address for {address}: {error.strerror}.") from None
