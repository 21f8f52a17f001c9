"""Many peers in one process, for benchmarks and tests.

Each is a real gateway with its own loopback port, peers file, tokens and share. To spare a small machine, they all
call the same four services behind them.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import grpc

import clipmatch
from benchmarks.cluster import SERVICES, free_addresses
from clipmatch.rpc.channel import scoped_channel
from clipmatch_services.hosting.admission import Admission
from clipmatch_services.hosting.auth import Guard
from clipmatch_services.hosting.host import Host, new_server
from clipmatch_services.hosting.interceptor import Layer


def token(caller: str, called: str) -> str:
    return f"shown-by-{caller}-to-{called}".ljust(16, "-")


def behind(host: Host) -> dict[str, grpc.Channel]:
    return {name: scoped_channel(lambda name=name: host.start(name).channel) for name in SERVICES[1:]}


def as_toml(table: Mapping[str, object], prefix: str = "") -> str:
    return "".join(
        as_toml(value, f"{prefix}{key}.") if isinstance(value, Mapping) else f"{prefix}{key} = {json.dumps(value)}\n"
        for key, value in table.items()
    )


class Federation(ExitStack):
    def __init__(self, folder: Path, services: Mapping[str, grpc.Channel], names: Sequence[str]) -> None:
        super().__init__()
        self._folder, self._services = folder, services
        self.addresses = dict(zip(names, free_addresses(len(names)), strict=True))
        self.settings: dict[str, dict] = {name: {"name": name, "patience": 120, "peers": {}} for name in names}
        self.servers: dict[str, grpc.Server] = {}

    def link(self, pairs: Iterable[Sequence[str]], flood: bool = True) -> None:
        """Has the two of each pair exchange addresses and tokens, unless they already have."""
        for pair in pairs:
            for one, other in (pair, pair[::-1]):
                entry = {"address": self.addresses[other], "token": token(one, other), "accept": token(other, one)}
                self.settings[one]["peers"].setdefault(other, entry | {"flood": flood})

    def write(self, name: str) -> Path:
        path = self._folder / f"{name}.toml"
        path.write_text(as_toml(self.settings[name]))
        return path

    def start(self, *names: str, layers: Sequence[Layer] = ()) -> None:
        """Those named, or else all that are not running yet."""
        for name in names or [name for name in self.settings if name not in self.servers]:
            host = self.enter_context(Host("", None, remote=self._services, peers=self.write(name)))
            admission = Admission(4, ["gateway", "peer"])
            server = self.servers[name] = new_server(
                host.start("gateway").handlers, [Guard({}, ""), admission, *layers]
            )
            server.add_insecure_port(self.addresses[name])
            server.start()
            self.callback(lambda server=server: server.stop(None).wait())

    def connect(self, name: str, collection: str = "") -> clipmatch.Library:
        return self.enter_context(clipmatch.connect(self.addresses[name], collection=collection))
