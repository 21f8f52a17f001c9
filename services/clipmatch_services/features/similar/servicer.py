"""The gRPC face of the look-alike descriptors."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import chain, groupby

import grpc

from clipmatch.errors import InvalidInputError
from clipmatch.v1 import look_services_pb2 as pb
from clipmatch.v1 import look_services_pb2_grpc
from clipmatch.v1.looks_pb2 import LookKind
from clipmatch_services.common.wiring import Wiring
from clipmatch_services.features.model import weights
from clipmatch_services.features.similar.descriptor import Descriptor, built_in
from clipmatch_services.features.similar.embedding import Embedder
from clipmatch_services.features.similar.segments import Describer, segments

_LOOKS_A_MESSAGE = 256


def register(server: grpc.Server, wiring: Wiring) -> None:
    look_services_pb2_grpc.add_LookFeaturesServiceServicer_to_server(LookFeaturesServicer(wiring), server)


class LookFeaturesServicer(look_services_pb2_grpc.LookFeaturesServiceServicer):
    def __init__(self, wiring: Wiring) -> None:
        self._embedder = cache(lambda: Embedder(weights.fetch(wiring.model_folder)))

    def ListLookKinds(
        self, request: pb.ListLookKindsRequest, context: grpc.ServicerContext
    ) -> pb.ListLookKindsResponse:
        return pb.ListLookKindsResponse(
            kinds=[
                LookKind(
                    name=name,
                    version=each.version,
                    dimensions=each.dimensions,
                    reach=each.bandwidth,
                    of_sound=each.of_sound,
                )
                for name, each in built_in().items()
            ]
        )

    def DescribeLooks(
        self, request_iterator: Iterator[pb.DescribeLooksRequest], context: grpc.ServicerContext
    ) -> Iterator[pb.DescribeLooksResponse]:
        for _, requests in groupby(request_iterator, lambda request: request.content):
            yield from self._describe(requests)

    def _describe(self, requests: Iterator[pb.DescribeLooksRequest]) -> Iterator[pb.DescribeLooksResponse]:
        first = next(requests)
        describers = [Describer(_descriptor(order.kind), order.whole) for order in first.orders]
        chunks = (chunk for request in chain([first], requests) for chunk in request.chunks)
        for segment in segments(chunks, first.range, self._embedder):
            for describer in describers:
                describer.add(segment)
        for order, describer in enumerate(describers):
            looks, response = describer.finish(), partial(pb.DescribeLooksResponse, content=first.content, order=order)
            for at in range(0, max(len(looks), 1), _LOOKS_A_MESSAGE):
                yield response(looks=looks[at : at + _LOOKS_A_MESSAGE])


def _descriptor(kind: LookKind) -> Descriptor:
    descriptor = built_in().get(kind.name)
    if descriptor is None or descriptor.version != kind.version:
        raise InvalidInputError(f"This release has no version {kind.version} of {kind.name!r}.", "DESCRIPTOR_MISMATCH")
    return descriptor
