"""The features service's gRPC face."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
from safetensors.numpy import load_file

from clipmatch.v1 import features_pb2, features_pb2_grpc, media_pb2
from clipmatch.v1.images_pb2 import DescribeImagesRequest, DescribeImagesResponse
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

Models = tuple[CopyDescriptor, ObjectClassifier]


def register(server: grpc.Server, wiring: Wiring) -> None:
    features_pb2_grpc.add_FeaturesServiceServicer_to_server(FeaturesServicer(wiring), server)
    similar.register(server, wiring)
    larger_models.register(server, wiring)


class FeaturesServicer(features_pb2_grpc.FeaturesServiceServicer):
    def __init__(self, wiring: Wiring) -> None:
        self._model_folder = wiring.model_folder
        self._loader = wiring.cleanup.enter_context(ThreadPoolExecutor(1))
        self._loading: Future[Models] | None = None
        self._lock = threading.Lock()
        if not wiring.embedded:
            self._models().result()

    def Describe(
        self, request_iterator: Iterator[features_pb2.DescribeRequest], context: grpc.ServicerContext
    ) -> Iterator[features_pb2.DescribeResponse]:
        for request in request_iterator:
            self._describe(request.part, request.as_query)
            yield features_pb2.DescribeResponse(part=request.part)

    def DescribeImages(self, request: DescribeImagesRequest, context: grpc.ServicerContext) -> DescribeImagesResponse:
        for image in request.images:
            for part in image.parts:
                self._describe(part, as_query=False)
        return DescribeImagesResponse(images=request.images)

    def DescribePictures(
        self, request: features_pb2.DescribePicturesRequest, context: grpc.ServicerContext
    ) -> features_pb2.DescribePicturesResponse:
        descriptor, _ = self._models().result()
        vectors, _ = descriptor.describe(list(map(decode_jpeg, request.jpegs)), hurry=True)
        return features_pb2.DescribePicturesResponse(vectors=vectors.tobytes())

    def _models(self) -> Future[Models]:
        """They load at first need, so that sound files never wait for them."""
        with self._lock:
            self._loading = self._loading or self._loader.submit(lambda: _load(weights.fetch(self._model_folder)))
            return self._loading

    def _describe(self, part: media_pb2.Part, as_query: bool) -> None:
        if part.HasField("header"):
            part.header.descriptor_version = descriptor_version()
            if part.header.kind != media_pb2.MEDIA_KIND_SOUND:
                self._models()  # while the first chunk is being decoded
        elif part.HasField("chunk"):
            keyframes = part.chunk.keyframes
            if keyframes and not any(keyframe.views for keyframe in keyframes):
                describe(keyframes, *self._models().result(), as_query)
            part.chunk.ClearField("silences")
            part.chunk.silences.extend(silences(part.chunk))


def _load(path: Path) -> Models:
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
