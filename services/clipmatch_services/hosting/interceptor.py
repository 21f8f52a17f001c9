"""The interceptor around every call: it opens the call's scope, applies layers, and turns errors into statuses."""

import errno
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import grpc

from clipmatch.errors import CancelledError, ClipmatchError, DeadlineError, ExhaustedError
from clipmatch.rpc.scope import QUEUE_KEY, REQUEST_ID_KEY, Scope, current_scope
from clipmatch.rpc.status import error_of, status_of
from clipmatch_services.hosting import policy

_NO_DEADLINE_SECONDS = 1e9  # gRPC reports a call without a deadline as having centuries left

logger = logging.getLogger("clipmatch")


@dataclass
class Call:
    service: str  # its owner, such as "gateway"
    method: str
    metadata: dict[str, Any]
    scope: Scope
    request: Any  # one message, or an iterator of them
    on_response: list[Callable[[Any], None]] = field(default_factory=list)
    drop: Callable[[], object] = lambda: None  # ends the call at once, even while its thread waits for the caller
    caller: bytes = b""  # tells the tokens of a server apart, if it has several
    is_stalled: Callable[[], bool] = lambda: False  # whether the caller, and not the server, is what holds it up
    sending: Callable[[Any], AbstractContextManager[None]] = nullcontext  # entered while a response is on its way

    def first_request(self) -> Any:
        """Waits for the first message, and leaves it to be read again. None if the stream is empty."""
        if not isinstance(self.request, Iterator):
            return self.request
        first = next(self.request, None)
        self.request = chain([] if first is None else [first], self.request)
        return first


Layer = Callable[[Call], AbstractContextManager[None]]


class Interceptor(grpc.ServerInterceptor):
    def __init__(self, layers: Sequence[Layer]) -> None:
        self._layers = layers

    def intercept_service(self, continuation: Callable[[Any], Any], handler_call_details: Any) -> Any:
        handler = continuation(handler_call_details)
        path = handler_call_details.method
        if handler is None or path.startswith("/grpc.health."):
            return handler
        arity = "_".join("stream" if streams else "unary" for streams in handler[:2])
        behaviour = getattr(handler, arity)

        def answer(request: Any, context: grpc.ServicerContext) -> Any:
            with self._serving(path, request, context) as call:
                return behaviour(call.request, context)

        def answer_in_parts(request: Any, context: grpc.ServicerContext) -> Iterator[Any]:
            with self._serving(path, request, context) as call:
                for response in behaviour(call.request, context):
                    for observe in call.on_response:
                        observe(response)
                    with call.sending(response):
                        yield response

        return handler._replace(**{arity: answer_in_parts if handler.response_streaming else answer})

    @contextmanager
    def _serving(self, path: str, request: Any, context: grpc.ServicerContext) -> Iterator[Call]:
        call = _call(path, request, context)
        current_scope.set(call.scope)  # gRPC gives each call a context of its own
        if not context.add_callback(call.scope.cancel):
            call.scope.cancel()
        try:
            with ExitStack() as layers:
                for layer in self._layers:
                    layers.enter_context(_explained(call, context))
                    layers.enter_context(layer(call))
                with _explained(call, context):
                    yield call
        except ClipmatchError as error:
            context.abort_with_status(status_of(error))


def _call(path: str, request: Any, context: grpc.ServicerContext) -> Call:
    metadata: dict[str, Any] = dict(context.invocation_metadata())
    request_id = metadata.get(REQUEST_ID_KEY, "")
    time_left = context.time_remaining()
    scope = Scope(
        request_id if re.fullmatch(r"[\w.-]{1,64}", request_id) else "",
        time_left if time_left < _NO_DEADLINE_SECONDS else None,
        metadata.get(QUEUE_KEY, ""),
    )
    _, service, method = path.split("/")
    request = _whole(request) if isinstance(request, Iterator) else request
    return Call(policy.OWNERS[service], method, metadata, scope, request, drop=context.cancel)


def _whole(requests: Iterator[Any]) -> Iterator[Any]:
    yield from requests
    # gRPC can report a cancelled stream as ended, and only a further read raises.
    next(requests, None)


@contextmanager
def _explained(call: Call, context: grpc.ServicerContext) -> Iterator[None]:
    """Lets only a ClipmatchError out, and that of the first cause."""
    try:
        yield
    except Exception as error:
        if not context.is_active():
            if not isinstance(error, ClipmatchError | grpc.RpcError | grpc.FutureCancelledError):
                # Not as an error, since it usually follows from the services being stopped under the call.
                logger.info("failure in %s.%s after its caller left", call.service, call.method, exc_info=error)
            late = call.scope.time_left() == 0
            raise DeadlineError("The call ran out of time.") if late else CancelledError("The caller left.") from None
        raise _as_clipmatch_error(error if _is_explained(error) else call.scope.cause or error, call) from None


def _is_explained(error: Exception) -> bool:
    return isinstance(error, ClipmatchError) and not isinstance(error, CancelledError)


def _as_clipmatch_error(error: Exception, call: Call) -> ClipmatchError:
    if isinstance(error, ClipmatchError):
        return error
    if isinstance(error, grpc.RpcError) and isinstance(error, grpc.Call):
        return error_of(error, f"a service behind the {call.service}")
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return ExhaustedError(f"The disk of the {call.service} service is full; free some space.", "DISK_FULL")
    logger.error("unexpected failure in %s.%s", call.service, call.method, exc_info=error)
    return ClipmatchError(
        f"The {call.service} service failed with {type(error).__name__}; "
        f"its log has the details of request {call.scope.request_id}."
    )
