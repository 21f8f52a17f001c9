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
from clipmatch_services.features.copy.descriptor import CopyDescriptor
from clipmatch_services.features.copy.views import choose_views
from clipmatch_services.features.describe import servicer as larger_models
from clipmatch_services.features.model import weights
from clipmatch_services.features.model.network import Network
from clipmatch_services.features.similar import servicer as similar
from clipmatch_services.features.tags.objects import ObjectClassifier, light
from clipmatch_services.features.tags.silence import silences


def register(server: grpc.Server, wiring: Wiring) -> None:
    features_pb2_grpc.add_FeaturesServiceServicer_to_server(FeaturesServicer(wiring), server)
    similar.register(server, wiring)
    larger_models.register(server, wiring)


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
                if not any(keyframe.views for keyframe in part.chunk.keyframes):
                    describe(part.chunk.keyframes, *self._models.result(), request.as_query)
                part.chunk.ClearField("silences")
                part.chunk.silences.extend(silences(part.chunk))
            yield features_pb2.DescribeResponse(part=part)

    def DescribePictures(
        self, request: features_pb2.DescribePicturesRequest, context: grpc.ServicerContext
    ) -> features_pb2.DescribePicturesResponse:
        descriptor, _ = self._models.result()
        vectors, _ = descriptor.describe(list(map(decode_jpeg, request.jpegs)), hurry=True)
        return features_pb2.DescribePicturesResponse(vectors=vectors.tobytes())


def _load(path: Path) -> tuple[CopyDescriptor, ObjectClassifier]:
    return CopyDescriptor(Network(path)), ObjectClassifier(load_file(path))


def describe(
    keyframes: Sequence[media_pb2.Keyframe], descriptor: CopyDescriptor, classifier: ObjectClassifier, as_query: bool
) -> None:
    """Sets the views and the concepts of some keyframes."""
    pictures = [decode_jpeg(keyframe.jpeg) for keyframe in keyframes]
    chosen = choose_views(pictures, [keyframe.shot for keyframe in keyframes], as_query)
    lights = light([views[0].of(each) if views else each for each, views in zip(pictures, chosen, strict=True)])
    for keyframe, facts in zip(keyframes, lights, strict=True):
        keyframe.ClearField("views")
        keyframe.concepts[:] = facts
    parts = [(number, view) for number, views in enumerate(chosen) for view in views]
    if not parts:
        return
    vectors, means = descriptor.describe([view.of(pictures[number]) for number, view in parts], hurry=as_query)
    stored: dict[int, list[int]] = {}
    for row, ((number, view), vector) in enumerate(zip(parts, vectors, strict=True)):
        keyframes[number].views.add(
            region=view.region.message(),
            vector=vector.tobytes(),
            query_only=view.query_only,
            quarter_turns=view.quarter_turns,
        )
        if not view.query_only:
            stored.setdefault(number, []).append(row)
    seen = classifier.objects(np.array([means[rows[:2]].mean(axis=0) for rows in stored.values()]))  # whole and middle
    for number, objects in zip(stored, seen, strict=True):
        keyframes[number].concepts.extend(objects)
