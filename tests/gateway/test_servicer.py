"""The gateway's own conversions, on grpcio-testing's server and channel."""

from contextlib import ExitStack

import grpc
import grpc_testing
import pytest

from clipmatch.errors import InvalidInputError
from clipmatch.v1 import gateway_pb2 as pb
from clipmatch.v1 import index_pb2
from clipmatch.v1.media_pb2 import Upload
from clipmatch_services.common.streams import split
from clipmatch_services.common.wiring import Wiring
from clipmatch_services.gateway.servicer import GatewayServicer

GATEWAY = pb.DESCRIPTOR.services_by_name["GatewayService"]
INDEX = index_pb2.DESCRIPTOR.services_by_name["IndexService"]


class Behind:
    """grpcio-testing's channel, but for an argument of newer stubs that it does not know."""

    def __init__(self):
        self.channel = grpc_testing.channel([INDEX], grpc_testing.strict_real_time())

    def __getattr__(self, arity):
        return lambda path, **_: getattr(self.channel, arity)(path)


def test_a_page_is_passed_through_whole():
    behind = Behind()
    servicer = GatewayServicer(Wiring(lambda name: behind, ExitStack()))
    server = grpc_testing.server_from_dictionary({GATEWAY: servicer}, grpc_testing.strict_real_time())
    asked = {"collection": "news", "filter": {"labels": {"a": "b"}}, "page_size": 7, "page_token": "here"}
    page = {"videos": [{"entry": {"name": "monday.ts"}}], "next_page_token": "there"}

    call = server.invoke_unary_unary(GATEWAY.methods_by_name["ListVideos"], (), pb.ListVideosRequest(**asked), None)
    _, request, onward = behind.channel.take_unary_unary(INDEX.methods_by_name["ListVideos"])
    onward.terminate(pb.ListVideosResponse(**page), (), grpc.StatusCode.OK, "")

    assert request == pb.ListVideosRequest(**asked)
    assert call.termination()[0] == pb.ListVideosResponse(**page)


@pytest.mark.parametrize("requests", [[], [pb.SearchRequest(upload=Upload(data=b"x"))]])
def test_a_stream_must_open_with_its_options(requests):
    with pytest.raises(InvalidInputError, match="options"):
        split(iter(requests))
