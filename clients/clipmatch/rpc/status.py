"""Errors as gRPC statuses, and back."""

import re
from typing import cast

import grpc
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status

from clipmatch.errors import ClipmatchError, DeadlineError, UnavailableError

DOMAIN = "clipmatch"
UNREACHABLE = "UNREACHABLE"  # the reason when a replica is gone, so that another may answer
OVERLOADED = "OVERLOADED"  # the reason when a queue is full

MAX_MESSAGE_LENGTH = 600  # a status travels in the metadata, which gRPC limits to 8 kB
_BROKEN_CONNECTION = {"UNAVAILABLE", "CANCELLED", "INTERNAL", "UNKNOWN"}
# This is all that a plain client sees of a server that expects TLS.
_HUNG_UP = re.compile("last error(?!.*handshake).*(socket closed|connection reset|end of tcp)", re.IGNORECASE)


def status_of(error: ClipmatchError) -> grpc.Status:
    message = str(error)[:MAX_MESSAGE_LENGTH].encode(errors="backslashreplace").decode()
    status = status_pb2.Status(code=grpc.StatusCode[error.code].value[0], message=message)
    status.details.add().Pack(error_details_pb2.ErrorInfo(reason=error.reason, domain=DOMAIN))
    return rpc_status.to_status(status)


def error_of(failure: grpc.RpcError, peer: str) -> ClipmatchError:
    """The error that a service raised or, if the call broke on its way to `peer`, one that says so."""
    call = cast(grpc.Call, failure)
    code, message, reason = call.code().name, call.details(), _reason(call)
    if not reason and code in _BROKEN_CONNECTION:
        if _HUNG_UP.search(message):
            cause = f"Cannot talk to {peer}: it hung up at once. If it uses TLS, name its authority with --tls-ca"
            return UnavailableError(f"{cause} ({message}).", UNREACHABLE)
        return UnavailableError(f"Cannot reach {peer}; check its address, and that it runs ({message}).", UNREACHABLE)
    if not reason and code == DeadlineError.code:
        return DeadlineError("The call ran out of time; give it a longer timeout.")
    kinds = {kind.code: kind for kind in ClipmatchError.__subclasses__()}
    return kinds.get(code, ClipmatchError)(message, reason or code)


def _reason(call: grpc.Call) -> str:
    status = rpc_status.from_call(call)
    info = error_details_pb2.ErrorInfo()
    return info.reason if status and any(detail.Unpack(info) for detail in status.details) else ""
