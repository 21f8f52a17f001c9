"""Starts `clipmatch serve` processes on loopback, for benchmarks and tests."""

import contextlib
import json
import os
import random
import socket
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil

SERVICES = ("gateway", "segmentation", "features", "index", "matching")
CALLS = {"gateway": SERVICES[1:], "matching": ("features", "index")}

_TAKEN: set[int] = set()


def free_addresses(count: int) -> list[str]:
    """Ports below the ephemeral range, which no outgoing connection can take while a server restarts."""
    found = []
    while len(found) < count:
        port = random.SystemRandom().randrange(20_000, 32_000)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            if port not in _TAKEN:
                _TAKEN.add(port)
                found.append(f"127.0.0.1:{port}")
    return found


class Server:
    """One process. `prefix` goes before the command, such as ["taskset", "-c", "0"]."""

    def __init__(
        self,
        log: Path,
        *arguments: object,
        address: str = "",
        env: Mapping[str, str] | None = None,
        prefix: Sequence[str] = (),
    ) -> None:
        self.address = address or free_addresses(1)[0]
        self.log = log
        serve = [sys.executable, "-m", "clipmatch", "serve", "--listen", self.address]
        self._command = [*prefix, *serve, *map(str, arguments)]
        self._env = {**os.environ, **(env or {})}
        self.start()

    def __enter__(self) -> "Server":
        return self.ready()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> "Server":
        """Starts it, or starts it again at the same address, without waiting."""
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(self._command, stderr=log, stdin=subprocess.DEVNULL, env=self._env)
        return self

    def ready(self, patience: float = 120) -> "Server":
        deadline = time.monotonic() + patience
        while not any(line["message"] == "serving" for line in self.lines()):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"the server did not start:\n{self.log.read_text()}")
            time.sleep(0.05)
        return self

    def lines(self) -> list[dict]:
        """Its log so far."""
        return [json.loads(line) for line in self.log.read_text().split("\n")[:-1] if line.startswith("{")]

    def family(self) -> list[psutil.Process]:
        """The process and its workers."""
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]

    def cpu_seconds(self) -> float:
        return sum(sum(process.cpu_times()[:4]) for process in self.family())

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def stop(self) -> int:
        self.process.terminate()
        try:
            return self.process.wait(90)
        finally:
            self.kill()


class Cluster:
    """Each service in processes of its own. `replicas` has the counts that are not 1; `prefixes`, one a replica."""

    def __init__(
        self,
        folder: Path,
        library: object,
        replicas: Mapping[str, int] | None = None,
        env: Mapping[str, str] | None = None,
        prefixes: Mapping[str, Sequence[Sequence[str]]] | None = None,
    ) -> None:
        addresses = {name: free_addresses((replicas or {}).get(name, 1)) for name in SERVICES}
        self.address = ",".join(addresses["gateway"])
        self.servers: dict[str, list[Server]] = {}
        for name in SERVICES:
            others = [f"--{other}={','.join(addresses[other])}" for other in CALLS.get(name, ())]
            self.servers[name] = []
            for number, address in enumerate(addresses[name]):
                log, prefix = (
                    folder / f"{name}-{number}.log",
                    prefixes[name][number] if name in (prefixes or {}) else (),
                )
                server = Server(log, name, "--library", library, *others, address=address, env=env, prefix=prefix)
                self.servers[name].append(server)

    def __enter__(self) -> "Cluster":
        try:
            for server in self.all():
                server.ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for server in self.all():
            server.stop()

    def all(self) -> list[Server]:
        return [server for replicas in self.servers.values() for server in replicas]
