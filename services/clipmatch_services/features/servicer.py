"""The features service's gRPC face."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import grpc

from clipmatch.v1 import features_pb2, features_pb2_grpc, media_pb2
from clipmatch_services.common.pictures import decode_jpeg
from clipmatch_services.common.projection import descriptor_version
from clipmatch_services.common.wiring import Wiring
from clipmatch_services.features import weights
from clipmatch_services.features.descriptor import Descriptor
from clipmatch_services.features.looks import servicer as looks
from clipmatch_services.features.network import Network
from clipmatch_services.features.views import choose_views


def register(server: grpc.Server, wiring: Wiring) -> None:
    features_pb2_grpc.add_FeaturesServiceServicer_to_server(FeaturesServicer(wiring), server)
    looks.register(server, wiring)


class FeaturesServicer(features_pb2_grpc.FeaturesServiceServicer):
    def __init__(self, wiring: Wiring) -> None:
        # The network loads while the first file is being decoded.
        loader = wiring.cleanup.enter_context(ThreadPoolExecutor(1))
        self._descriptor = loader.submit(lambda: Descriptor(Network(weights.fetch(wiring.model_folder))))
        if not wiring.embedded:
            self._descriptor.result()

    def Describe(
        self, request_iterator: Iterator[features_pb2.DescribeRequest], context: grpc.ServicerContext
    ) -> Iterator[features_pb2.DescribeResponse]:
        for request in request_iterator:
            part = request.part
            if part.HasField("header"):
                part.header.descriptor_version = descriptor_version()
            elif part.HasField("chunk"):
                set_views(part.chunk.keyframes, self._descriptor.result(), request.as_query)
            yield features_pb2.DescribeResponse(part=part)


def set_views(keyframes: Sequence[media_pb2.Keyframe], descriptor: Descriptor, as_query: bool) -> None:
    pictures = [decode_jpeg(keyframe.jpeg) for keyframe in keyframes]
    for keyframe, picture, views in zip(keyframes, pictures, choose_views(pictures, as_query), strict=True):
        keyframe.ClearField("views")
        for view, vector in zip(views, descriptor.describe([view.of(picture) for view in views]), strict=True):
            keyframe.views.add(
                region=view.region.message(),
                vector=vector.tobytes(),
                query_only=view.query_only,
                quarter_turns=view.quarter_turns,
            )
