"""A channel whose calls belong to the current scope."""

import threading
from collections.abc import Callable, Iterator
from functools import partial, partialmethod
from typing import Any, cast

import grpc

from clipmatch.errors import CancelledError
from clipmatch.rpc.scope import QUEUE_KEY, REQUEST_ID_KEY, Scope, current_scope


def scoped_channel(connect: Callable[[], grpc.Channel], token: str = "") -> grpc.Channel:
    """A channel for stubs. `connect` is asked at each call, so a service need not start until it is used."""
    return cast(grpc.Channel, _ScopedChannel(connect, token))


class _ScopedChannel:
    # gRPC's own interceptors cannot cancel a blocking call, nor tell why a stream of requests broke.

    def __init__(self, connect: Callable[[], grpc.Channel], token: str) -> None:
        self._connect = connect
        self._credentials = [("authorization", f"Bearer {token}")] if token else []

    def _method(self, arity: str, path: str, **codecs: Any) -> Callable[..., Any]:
        start = partial(self._start, arity, path, codecs)
        return _Unary(start) if arity.endswith("unary") else start

    unary_unary = partialmethod(_method, "unary_unary")
    unary_stream = partialmethod(_method, "unary_stream")
    stream_unary = partialmethod(_method, "stream_unary")
    stream_stream = partialmethod(_method, "stream_stream")

    def _start(self, arity: str, path: str, codecs: dict[str, Any], request: Any, timeout: float | None = None) -> Any:
        scope = current_scope.get() or Scope()
        method = getattr(self._connect(), arity)(path, **codecs)
        registered = threading.Event()
        try:
            call = (method.future if arity.endswith("unary") else method)(
                _guarded(request, scope, registered) if arity.startswith("stream") else request,
                timeout=min((limit for limit in (timeout, scope.time_left()) if limit is not None), default=None),
                metadata=[*self._credentials, (REQUEST_ID_KEY, scope.request_id), (QUEUE_KEY, scope.queue)],
            )
            scope.on_cancel(call.cancel)
        finally:
            registered.set()
        call.add_done_callback(lambda done: scope.forget(done.cancel))
        return call


class _Unary:
    def __init__(self, start: Callable[..., Any]) -> None:
        self.future = start

    def __call__(self, request: Any, timeout: float | None = None) -> Any:
        try:
            return self.future(request, timeout).result()
        except grpc.FutureCancelledError:
            raise CancelledError("The call was cancelled.") from None


def _guarded(requests: Iterator[Any], scope: Scope, registered: threading.Event) -> Iterator[Any]:
    """Cancels the scope if the requests break off, so that the receiver never takes a part of them for the whole."""
    try:
        yield from requests
    except Exception as error:
        registered.wait()
        scope.cancel(error)
