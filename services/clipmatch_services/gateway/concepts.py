"""The gateway's concept calls, which the index answers."""
# ruff: noqa: N802

from collections.abc import Iterator

import grpc

from clipmatch.v1 import concepts_pb2 as pb
from clipmatch.v1.concepts_pb2_grpc import ConceptIndexServiceStub
from clipmatch_services.common.wiring import Wiring

Context = grpc.ServicerContext


class ConceptCalls:
    _wiring: Wiring

    @property
    def _concepts(self) -> ConceptIndexServiceStub:
        return ConceptIndexServiceStub(self._wiring.channel("index"))

    def FindRanges(self, request: pb.FindRangesRequest, context: Context) -> Iterator[pb.FindRangesResponse]:
        return self._concepts.FindRanges(request)

    def ListConcepts(self, request: pb.ListConceptsRequest, context: Context) -> Iterator[pb.ListConceptsResponse]:
        return self._concepts.ListConcepts(request)

    def Attach(self, request: pb.AttachRequest, context: Context) -> pb.AttachResponse:
        return self._concepts.Attach(request)

    def ListAttachments(
        self, request: pb.ListAttachmentsRequest, context: Context
    ) -> Iterator[pb.ListAttachmentsResponse]:
        return self._concepts.ListAttachments(request)
