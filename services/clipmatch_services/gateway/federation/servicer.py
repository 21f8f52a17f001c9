"""What a gateway does for its neighbours: it answers each query once, passes it on, and hosts agents."""

import threading
from collections.abc import Iterator
from functools import partial

import grpc
from cachetools import FIFOCache

from clipmatch.peers.records import MAX_HOPS
from clipmatch.rpc.scope import Scope, current_scope
from clipmatch.v1 import peers_pb2 as pb
from clipmatch.v1 import peers_pb2_grpc
from clipmatch_services.gateway.federation import feedback
from clipmatch_services.gateway.federation.local_shard import LocalShard
from clipmatch_services.gateway.federation.neighbours import PeerLinks, Responder, problem, together

_REMEMBERED = 100_000  # queries


class PeerServicer(peers_pb2_grpc.PeerServiceServicer):
    def __init__(self, links: PeerLinks, shard: LocalShard) -> None:
        self._links, self._shard = links, shard
        self._seen: FIFOCache[bytes, int] = FIFOCache(_REMEMBERED)  # the most hops that each query had left
        self._lock = threading.Lock()

    def Ask(self, request: pb.AskRequest, context: grpc.ServicerContext) -> Iterator[pb.AskResponse]:
        self._admit(request.envelope, context)
        ttl = max(0, min(request.ttl, MAX_HOPS - len(request.envelope.route)))
        before = self._note(request.id[:32], ttl)
        responders: list[Responder] = [] if before is not None else [partial(self._answer, request)]
        # A query that first came the long way round must still go as far as the short way allows.
        if ttl > (before or 0):
            request.ttl = ttl - 1
            onward = (name for name in self._links.flooded if name not in request.envelope.route)
            responders += [partial(self._links.ask, name, request) for name in onward]
        return together(responders, self._links.onward_seconds())

    def Visit(self, request: pb.VisitRequest, context: grpc.ServicerContext) -> pb.VisitResponse:
        self._admit(request.envelope, context)
        agent, traffic = request.agent, pb.Traffic()
        self._shard.learn(agent, self._shard.shared_look_alikes(feedback.round_query(agent)))
        if len(request.envelope.route) < MAX_HOPS:
            seconds = self._links.onward_seconds()
            feedback.pass_on(self._links, self._shard, agent, request.envelope.route, seconds, traffic)
        return pb.VisitResponse(agent=agent, traffic=traffic)

    def _admit(self, envelope: pb.Envelope, context: grpc.ServicerContext) -> None:
        self._links.admit(str(dict(context.invocation_metadata()).get("authorization", "")), envelope)
        (current_scope.get() or Scope()).queue = "search"

    def _note(self, query: bytes, ttl: int) -> int | None:
        with self._lock:
            before = self._seen.get(query)
            self._seen[query] = max(ttl, before or 0)
            return before

    def _answer(self, request: pb.AskRequest) -> Iterator[pb.AskResponse]:
        name = self._links.settings.name
        try:
            if request.HasField("clip"):
                answer = self._shard.shared_matches(request.clip)
            else:
                answer = pb.PeerAnswer(results=self._shard.shared_look_alikes(request.look))
            answer.peer = name
            yield pb.AskResponse(answer=answer)
        except Exception as failure:  # whatever it is, silence would pass for having nothing
            yield pb.AskResponse(problem=problem(name, failure))
