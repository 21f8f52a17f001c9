"""The features service's gRPC face."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
from safetensors.numpy import load_file

from clipmatch.v1 import features_pb2, features_pb2_grpc, media_pb2
from clipmatch_services.common.pictures import decode_jpeg
from clipmatch_services.common.projection import descriptor_version
from clipmatch_services.common.wiring import Wiring
from clipmatch_services.features import weights
from clipmatch_services.features.descriptor import Descriptor
from clipmatch_services.features.looks import servicer as looks
from clipmatch_services.features.network import Network
from clipmatch_services.features.sights import ObjectClassifier, light
from clipmatch_services.features.silence import silences
from clipmatch_services.features.views import choose_views


def register(server: grpc.Server, wiring: Wiring) -> None:
    features_pb2_grpc.add_FeaturesServiceServicer_to_server(FeaturesServicer(wiring), server)
    looks.register(server, wiring)


class FeaturesServicer(features_pb2_grpc.FeaturesServiceServicer):
    def __init__(self, wiring: Wiring) -> None:
        # The network loads while the first file is being decoded.
        loader = wiring.cleanup.enter_context(ThreadPoolExecutor(1))
        self._models = loader.submit(lambda: _load(weights.fetch(wiring.model_folder)))
        if not wiring.embedded:
            self._models.result()

    def Describe(
        self, request_iterator: Iterator[features_pb2.DescribeRequest], context: grpc.ServicerContext
    ) -> Iterator[features_pb2.DescribeResponse]:
        for request in request_iterator:
            part = request.part
            if part.HasField("header"):
                part.header.descriptor_version = descriptor_version()
            elif part.HasField("chunk"):
                describe(part.chunk.keyframes, *self._models.result(), request.as_query)
                part.chunk.ClearField("silences")
                part.chunk.silences.extend(silences(part.chunk))
            yield features_pb2.DescribeResponse(part=part)


def _load(path: Path) -> tuple[Descriptor, ObjectClassifier]:
    return Descriptor(Network(path)), ObjectClassifier(load_file(path))


def describe(
    keyframes: Sequence[media_pb2.Keyframe], descriptor: Descriptor, classifier: ObjectClassifier, as_query: bool
) -> None:
    """Sets the views and the concepts of some keyframes."""
    pictures = [decode_jpeg(keyframe.jpeg) for keyframe in keyframes]
    chosen = choose_views(pictures, as_query)
    lights = light([views[0].of(each) if views else each for each, views in zip(pictures, chosen, strict=True)])
    shown, means = [], []
    for keyframe, picture, views, facts in zip(keyframes, pictures, chosen, lights, strict=True):
        keyframe.ClearField("views")
        keyframe.concepts[:] = facts
        if not views:
            continue
        vectors, view_means = descriptor.describe_with_means([view.of(picture) for view in views])
        for view, vector in zip(views, vectors, strict=True):
            keyframe.views.add(
                region=view.region.message(),
                vector=vector.tobytes(),
                query_only=view.query_only,
                quarter_turns=view.quarter_turns,
            )
        shown.append(keyframe)
        means.append(view_means[[not view.query_only for view in views]][:2].mean(axis=0))  # the whole and its middle
    for keyframe, objects in zip(shown, classifier.objects(np.array(means)) if shown else (), strict=True):
        keyframe.concepts.extend(objects)
