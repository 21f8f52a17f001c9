"""Automatic feedback from results that lie in other libraries, and are known only by their descriptors."""
# ruff: noqa: N802

import grpc
import numpy as np

from clipmatch.errors import InvalidInputError
from clipmatch.looks import BY_SHOTS
from clipmatch.v1 import peers_pb2 as pb
from clipmatch.v1 import peers_pb2_grpc
from clipmatch.v1.look_services_pb2_grpc import LookIndexServiceStub
from clipmatch.v1.looks_pb2 import SimilarOptions
from clipmatch_services.common.vectors import unpack
from clipmatch_services.common.wiring import Wiring
from clipmatch_services.matching.similar import feedback
from clipmatch_services.matching.similar.rankers import Ranker, ShotsRanker
from clipmatch_services.matching.similar.remote_embeddings import RemoteEmbeddings

MAX_EXAMPLES = 64


def register(server: grpc.Server, wiring: Wiring) -> None:
    index = LookIndexServiceStub(wiring.channel("index"))
    peers_pb2_grpc.add_PeerMatchingServiceServicer_to_server(PeerMatchingServicer(index), server)


class PeerMatchingServicer(peers_pb2_grpc.PeerMatchingServiceServicer):
    def __init__(self, index: LookIndexServiceStub) -> None:
        self._index = index

    def Learn(self, request: pb.LearnRequest, context: grpc.ServicerContext) -> pb.LearnResponse:
        facet = request.facet
        packed = [example for example in dict.fromkeys(request.examples) if example]
        examples = [unpack(example, facet.kind.dimensions) for example in packed]
        if not examples:
            return pb.LearnResponse(facet=facet)
        lengths = np.linalg.norm(np.vstack(examples), axis=1)
        if len(examples) > MAX_EXAMPLES or not facet.looks or np.abs(lengths - 1).max() > 0.01:
            raise InvalidInputError("The examples are not descriptors of results.", "BAD_DESCRIPTOR")
        embeddings = RemoteEmbeddings(self._index, SimilarOptions(), facet.kind, whole=False)
        ranker = (ShotsRanker if facet.by == BY_SHOTS else Ranker)(
            facet, embeddings, feedback.LEARNERS[feedback.DEFAULT]
        )
        nearest = np.argsort(ranker.distances(examples), kind="stable").tolist()
        judged, pseudo_positives = ranker.pseudo_positives([examples[at] for at in nearest])
        facet.ClearField("network")
        if pseudo_positives:
            ranker.learn(pseudo_positives, [])
            facet.network.CopyFrom(ranker.network.message())
        return pb.LearnResponse(facet=facet, examples=[packed[nearest[at]] for at in judged])
