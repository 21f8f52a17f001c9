"""What a gateway does for its neighbours: it answers each query once, passes it on, and hosts agents."""

import threading
from collections.abc import Iterator
from functools import partial

import grpc

from clipmatch.peers.records import MOST_HOPS
from clipmatch.rpc.scope import Scope, current_scope
from clipmatch.v1 import peers_pb2 as pb
from clipmatch.v1 import peers_pb2_grpc
from clipmatch_services.gateway.federation import feedback
from clipmatch_services.gateway.federation.local_shard import Holdings
from clipmatch_services.gateway.federation.neighbours import Neighbours, Source, problem, together

_REMEMBERED = 100_000  # queries


class PeerServicer(peers_pb2_grpc.PeerServiceServicer):
    def __init__(self, neighbours: Neighbours, holdings: Holdings) -> None:
        self._neighbours, self._holdings = neighbours, holdings
        self._seen: dict[bytes, int] = {}  # the most hops that each query had left
        self._lock = threading.Lock()

    def Ask(self, request: pb.AskRequest, context: grpc.ServicerContext) -> Iterator[pb.AskResponse]:
        self._admit(request.envelope, context)
        ttl = max(0, min(request.ttl, MOST_HOPS - len(request.envelope.route)))
        before = self._note(request.id[:32], ttl)
        sources: list[Source] = [] if before is not None else [partial(self._answer, request)]
        # A query that first came the long way round must still go as far as the short way allows.
        if ttl > (before or 0):
            request.ttl = ttl - 1
            onward = (name for name in self._neighbours.flooded if name not in request.envelope.route)
            sources += [partial(self._neighbours.ask, name, request) for name in onward]
        return together(sources, self._neighbours.onward_seconds())

    def Visit(self, request: pb.VisitRequest, context: grpc.ServicerContext) -> pb.VisitResponse:
        self._admit(request.envelope, context)
        agent, traffic = request.agent, pb.Traffic()
        self._holdings.teach(agent, self._holdings.shared_look_alikes(feedback.lesson(agent)))
        if len(request.envelope.route) < MOST_HOPS:
            seconds = self._neighbours.onward_seconds()
            feedback.pass_on(self._neighbours, self._holdings, agent, request.envelope.route, seconds, traffic)
        return pb.VisitResponse(agent=agent, traffic=traffic)

    def _admit(self, envelope: pb.Envelope, context: grpc.ServicerContext) -> None:
        self._neighbours.admit(str(dict(context.invocation_metadata()).get("authorization", "")), envelope)
        (current_scope.get() or Scope()).lane = "search"

    def _note(self, query: bytes, ttl: int) -> int | None:
        with self._lock:
            before = self._seen.get(query)
            self._seen[query] = max(ttl, before or 0)
            if len(self._seen) > _REMEMBERED:
                del self._seen[next(iter(self._seen))]
            return before

    def _answer(self, request: pb.AskRequest) -> Iterator[pb.AskResponse]:
        name = self._neighbours.settings.name
        try:
            if request.HasField("clip"):
                results = self._holdings.shared_matches(request.clip)
            else:
                results = self._holdings.shared_look_alikes(request.look)
            yield pb.AskResponse(answer=pb.PeerAnswer(peer=name, results=results))
        except Exception as failure:  # whatever it is, silence would pass for having nothing
            yield pb.AskResponse(problem=problem(name, failure))
