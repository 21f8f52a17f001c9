"""Calls to the gateway, with deadlines, retries and typed errors."""

import itertools
import random
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack
from functools import partial
from typing import TypeVar

import grpc

from clipmatch.errors import CancelledError, ClipmatchError, UnavailableError
from clipmatch.rpc.channel import scoped_channel
from clipmatch.rpc.scope import Scope, current_scope
from clipmatch.rpc.status import OVERLOADED, UNREACHABLE, error_of
from clipmatch.v1.gateway_pb2_grpc import GatewayServiceStub

RETRIES = 10  # about five seconds of pauses

T = TypeVar("T")


class Connection:
    def __init__(self, channel: grpc.Channel, peer: str, token: str = "", retries: int = RETRIES) -> None:
        self._channel = channel
        self._stub = GatewayServiceStub(scoped_channel(lambda: channel, token))
        self._peer = peer
        self._retries = retries
        self._lifetime = Scope()

    def close(self) -> None:
        self._lifetime.cancel(CancelledError("The library is closed."))
        self._channel.close()

    def call(self, start: Callable[[GatewayServiceStub], T], timeout: float | None) -> T:
        [response] = self.stream(lambda stub: [start(stub)], timeout)
        return response

    def stream(
        self, start: Callable[[GatewayServiceStub], Iterable[T]], timeout: float | None
    ) -> Generator[T, None, None]:
        """The responses of a call. A retry starts them again from the first."""
        request = Scope(timeout=timeout)
        with ExitStack() as cleanup:
            for parent in filter(None, (self._lifetime, current_scope.get())):
                cancel = partial(_inherit_cancellation, request, parent)
                parent.on_cancel(cancel)
                cleanup.callback(parent.forget, cancel)
            for failures in itertools.count():
                try:
                    yield from self._attempt(start, request)
                    return
                except ClipmatchError as error:
                    pause = min(0.05 * 2**failures, 1.0) * random.uniform(0.5, 1)
                    time_left = request.time_left()
                    if failures >= self._retries_for(error) or (time_left is not None and time_left < pause):
                        raise
                    request.sleep(pause)

    def _attempt(self, start: Callable[[GatewayServiceStub], Iterable[T]], request: Scope) -> Generator[T, None, None]:
        request.sleep(0)
        attempt = Scope(request.request_id, request.time_left())
        request.on_cancel(attempt.cancel)
        try:
            yield from attempt.run(lambda: start(self._stub))
        except grpc.RpcError as failure:
            raise request.cause or attempt.cause or error_of(failure, self._peer) from None
        finally:
            attempt.cancel()

    def _retries_for(self, error: ClipmatchError) -> int:
        if error.reason in (UNREACHABLE, OVERLOADED):
            return self._retries
        # A service that reports its store as unavailable has already waited for it.
        return min(self._retries, 1) if isinstance(error, UnavailableError) else 0


def _inherit_cancellation(child: Scope, parent: Scope) -> None:
    child.cancel(parent.cause)
