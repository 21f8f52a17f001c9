"""The services of one process. Each starts when it is first called, and answers on a private socket."""

import importlib
import math
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, cast

import grpc
from grpc_health.v1 import health, health_pb2_grpc
from threadpoolctl import threadpool_limits

from clipmatch.errors import UnavailableError
from clipmatch.rpc.channel import scoped_channel
from clipmatch.rpc.dialling import dial_socket
from clipmatch_services.common.wiring import DESCRIBER, Wiring, index_of
from clipmatch_services.hosting.interceptor import Interceptor, Layer
from clipmatch_services.hosting.routing import routed_channel

_THREADS = 1024  # made only as needed; the public listener is what bounds the calls
MAX_SOCKET_FOLDER_LENGTH = 60  # the whole path of a socket has to fit in about 100 bytes
_STARTED_AFTER = {"matching": "index"}  # which it is about to call


@dataclass
class _Handlers:
    """Takes a server's place in `register`, so that one servicer can answer on several servers."""

    handlers: list[Any] = field(default_factory=list)

    def add_generic_rpc_handlers(self, handlers: Sequence[Any]) -> None:
        self.handlers.extend(handlers)

    def add_registered_method_handlers(self, *_: object) -> None:
        """The generic handlers cover the same methods."""


@dataclass(frozen=True)
class Running:
    handlers: list[Any]
    address: str
    channel: grpc.Channel


def new_server(
    handlers: Sequence[Any], layers: Sequence[Layer], options: Sequence[tuple[str, int]] = (), threads: int = _THREADS
) -> grpc.Server:
    pool = ThreadPoolExecutor(threads, "clipmatch-call")
    options = [("grpc.max_receive_message_length", 32 << 20), ("grpc.http2.max_ping_strikes", 0), *options]
    return grpc.server(pool, list(handlers), [Interceptor(layers)], options, maximum_concurrent_rpcs=threads)


class Host:
    def __init__(
        self,
        library: str,
        model_folder: Path | None,
        embedded: bool = False,
        remote: Mapping[str, grpc.Channel] | None = None,
        layers: Sequence[Layer] = (),
        peers: Path | None = None,
        scratch_bytes: float = math.inf,
        index_groups: Mapping[str, grpc.Channel] | None = None,
        serves: Callable[[str], bool] = lambda name: True,
        models: Mapping[str, str] | None = None,
        concurrency: int = Wiring.concurrency,
    ) -> None:
        """`remote` leads to the services that run elsewhere, and `index_groups` to some collections' own index."""
        self._groups = index_groups or {}
        self._wiring = Wiring(
            self._channel,
            ExitStack(),
            library,
            embedded,
            model_folder,
            peers,
            scratch_bytes,
            index_groups=tuple(self._groups),
            serves=serves,
            models=models or {},
            concurrency=concurrency,
        )
        self._remote = {**(remote or {}), **{index_of(group): channel for group, channel in self._groups.items()}}
        self._layers = layers
        self._folder = tempfile.TemporaryDirectory(
            prefix="clipmatch-", dir=None if len(tempfile.gettempdir()) < MAX_SOCKET_FOLDER_LENGTH else "/tmp"
        )
        self._starter = ThreadPoolExecutor(1, "clipmatch-start")  # one thread, as imports do not run side by side
        self._started: dict[str, Future[Running]] = {}
        self._servers = ExitStack()
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._wiring.lifetime.cancel(UnavailableError("The services are stopping."))
        self._starter.shutdown(cancel_futures=True)
        with self._folder, self._wiring.cleanup:
            self._servers.close()

    def start(self, name: str) -> Running:
        with self._lock:
            for each in (name, _STARTED_AFTER.get(name)):
                if each and (each == name or each not in self._remote) and self._is_due(each):
                    self._started[each] = self._starter.submit(self._start, each)
        return self._started[name].result()

    def _is_due(self, name: str) -> bool:
        attempt = self._started.get(name)
        return attempt is None or (attempt.done() and attempt.exception() is not None)

    def _channel(self, name: str) -> grpc.Channel:
        if name == DESCRIBER and name not in self._remote:
            name = "features"
        channel = self._remote[name] if name in self._remote else scoped_channel(lambda: self.start(name).channel)
        return routed_channel(self._groups, channel) if name == "index" else channel

    def _start(self, name: str) -> Running:
        registered = _Handlers()
        importlib.import_module(f"clipmatch_services.{name}.servicer").register(
            cast(grpc.Server, registered), self._wiring
        )
        _keep_arithmetic_on_one_thread(self._wiring.cleanup)
        server = new_server(registered.handlers, self._layers)
        health_pb2_grpc.add_HealthServicer_to_server(health.HealthServicer(), server)
        address = f"unix:{self._folder.name}/{name}"
        server.add_insecure_port(address)
        server.start()
        channel = dial_socket(address)
        self._servers.callback(lambda: server.stop(None).wait())
        self._servers.callback(channel.close)
        return Running(registered.handlers, address, channel)


def _keep_arithmetic_on_one_thread(cleanup: ExitStack) -> None:
    """Calls run side by side on small arrays, so the libraries' own thread pools would only spin."""
    if "numpy" in sys.modules:
        cleanup.enter_context(threadpool_limits(1, "blas"))
    if cv2 := sys.modules.get("cv2"):
        cleanup.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(1)


@contextmanager
def embed(library: str, model_folder: Path | None) -> Iterator[str]:
    """Runs the services for the SDK of this process, and yields the gateway's address."""
    with Host(library, model_folder, embedded=True) as host:
        yield host.start("gateway").address
