"""Calls to the peers of the peers file. No other address is ever dialled, and no message holds one."""

import hmac
import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from queue import SimpleQueue

import grpc

from clipmatch.errors import ClipmatchError, PreconditionError, UnauthenticatedError
from clipmatch.rpc.channel import scoped_channel
from clipmatch.rpc.dialling import dial
from clipmatch.rpc.scope import Scope, current_scope
from clipmatch.rpc.status import error_of
from clipmatch.v1 import peers_pb2 as pb
from clipmatch.v1.peers_pb2_grpc import PeerServiceStub
from clipmatch_services.gateway.federation import disclosure
from clipmatch_services.gateway.federation.settings import Neighbour, PeerSettings

PROTOCOL = 1
FAILURES = (ClipmatchError, grpc.RpcError)

_ONWARD_SHARE = 0.8  # of the time left; the rest is for telling the caller who was late
MAX_RESPONSE_BYTES = 64 << 20  # through one neighbour, for one query
_CAUSES = {
    "DEADLINE_EXCEEDED": "slow",
    "UNAVAILABLE": "unreachable",
    "CANCELLED": "unreachable",
    "UNAUTHENTICATED": "refused",
    "PERMISSION_DENIED": "refused",
    "RESOURCE_EXHAUSTED": "busy",
    "FAILED_PRECONDITION": "incompatible",
    "INVALID_ARGUMENT": "incompatible",
    "UNIMPLEMENTED": "incompatible",
}

Responder = Callable[[], Iterable[pb.AskResponse]]

logger = logging.getLogger("clipmatch")


class PeerLinks:
    def __init__(self, settings: PeerSettings, cleanup: ExitStack) -> None:
        self.settings = settings
        self._stubs = {name: _stub(peer, cleanup) for name, peer in settings.peers.items() if peer.address}
        self.flooded = [name for name in self._stubs if settings.peers[name].flood]

    def __contains__(self, name: str) -> bool:
        return name in self._stubs

    def admit(self, authorization: str, envelope: pb.Envelope) -> None:
        """Refuses a call unless its token is that of the peer that it claims to come from."""
        caller = self.settings.peers.get(envelope.route[-1] if envelope.route else "", Neighbour())
        if not (caller.accept and hmac.compare_digest(authorization.encode(), f"Bearer {caller.accept}".encode())):
            raise UnauthenticatedError("The token is not one that this server accepts from that peer.")
        if envelope.protocol != PROTOCOL:
            raise PreconditionError(f"This server speaks version {PROTOCOL} of the peers' protocol.", "PEER_PROTOCOL")
        if envelope.to != self.settings.name:
            raise PreconditionError(f"This server is named {self.settings.name}.", "PEER_NAME")

    def onward_seconds(self) -> float:
        """How long a peer that was called may spend on the call."""
        time_left = (current_scope.get() or Scope()).time_left()
        return _ONWARD_SHARE * (self.settings.patience if time_left is None else time_left)

    def ask(self, name: str, query: pb.AskRequest) -> Iterator[pb.AskResponse]:
        """The responses from a neighbour and those behind it, and then what the call cost. It never fails."""
        request = pb.AskRequest()
        request.CopyFrom(query)
        request.envelope.CopyFrom(self._envelope(name, query.envelope.route))
        size, kind = request.ByteSize(), "match" if query.HasField("clip") else "look_alike"
        try:
            for response in self._stubs[name].Ask(request):
                size += response.ByteSize()
                if size > MAX_RESPONSE_BYTES or (
                    response.HasField("answer") and not disclosure.is_well_formed(response.answer, kind)
                ):
                    raise PreconditionError("Its answer is malformed.")
                if response.HasField("traffic"):
                    response.traffic.own_bytes = 0
                yield response
        except Exception as failure:  # whatever it is, silence would pass for having nothing
            yield pb.AskResponse(problem=problem(name, failure))
        yield pb.AskResponse(traffic=pb.Traffic(messages=1, size_bytes=size, own_bytes=size))

    def send(self, name: str, agent: pb.Agent, route: Sequence[str], traffic: pb.Traffic) -> pb.Agent:
        """The agent as they come back from a neighbour. The cost is added to `traffic`."""
        request = pb.VisitRequest(envelope=self._envelope(name, route), agent=agent)
        add(traffic, pb.Traffic(messages=1, size_bytes=request.ByteSize(), own_bytes=request.ByteSize()))
        response = self._stubs[name].Visit(request)
        size = response.ByteSize()
        add(traffic, pb.Traffic(messages=response.traffic.messages, size_bytes=response.traffic.size_bytes))
        add(traffic, pb.Traffic(size_bytes=size, own_bytes=size))
        return response.agent

    def _envelope(self, to: str, route: Sequence[str]) -> pb.Envelope:
        return pb.Envelope(protocol=PROTOCOL, route=[*route, self.settings.name], to=to)


def within(seconds: float) -> Scope:
    """A part of the current call that has less time, and whose failure does not cancel the rest."""
    parent = current_scope.get() or Scope()
    time_left = parent.time_left()
    scope = Scope(parent.request_id, seconds if time_left is None else min(seconds, 0.9 * time_left), "search")
    parent.on_cancel(scope.cancel)
    return scope


def together(responders: Sequence[Responder], seconds: float) -> Iterator[pb.AskResponse]:
    """Starts every responder at once, and gives their responses as they come."""
    queue: SimpleQueue[pb.AskResponse | None] = SimpleQueue()

    def drain(responder: Responder) -> None:
        try:
            for response in responder():
                queue.put(response)
        finally:
            queue.put(None)

    for responder in responders:
        threading.Thread(target=within(seconds).run, args=[partial(drain, responder)], daemon=True).start()
    return (response for _ in responders for response in iter(queue.get, None))


def problem(peer: str, failure: Exception) -> pb.PeerProblem:
    """One word, as the details may name paths and addresses. They go to this server's log."""
    error = error_of(failure, peer) if isinstance(failure, grpc.RpcError) else failure
    cause = _CAUSES.get(getattr(error, "code", "")) or _CAUSES.get(getattr(error, "reason", ""), "failed")
    fields = {"peer": peer, "cause": cause, "error": repr(error)}
    logger.warning("no answer", extra={"fields": fields}, exc_info=None if isinstance(failure, FAILURES) else failure)
    return pb.PeerProblem(peer=peer, cause=cause)


def add(total: pb.Traffic, more: pb.Traffic) -> None:
    """The counts are other servers' claims, so they are kept from overflowing."""
    for name in ("messages", "size_bytes", "own_bytes"):
        setattr(total, name, min(getattr(total, name) + max(getattr(more, name), 0), 1 << 62))


def _stub(peer: Neighbour, cleanup: ExitStack) -> PeerServiceStub:
    channel = cleanup.enter_context(dial(peer.address, peer.tls_ca))
    return PeerServiceStub(scoped_channel(lambda: channel, peer.token))
