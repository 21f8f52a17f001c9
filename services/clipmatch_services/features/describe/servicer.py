"""The gRPC face of the larger models."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import grpc

from clipmatch.descriptions import PICTURES, SPEECH
from clipmatch.rpc.scope import Scope, current_scope
from clipmatch.v1 import description_services_pb2 as pb
from clipmatch.v1 import description_services_pb2_grpc as stubs
from clipmatch_services.common import vectors
from clipmatch_services.common.wiring import Wiring
from clipmatch_services.features.describe.models import Models

Context = grpc.ServicerContext


def register(server: grpc.Server, wiring: Wiring) -> None:
    stubs.add_ModelServiceServicer_to_server(ModelServicer(Models(wiring)), server)


class ModelServicer(stubs.ModelServiceServicer):
    def __init__(self, models: Models) -> None:
        self._models = models
        self._working = threading.Lock()

    def ChooseModel(self, request: pb.ChooseModelRequest, context: Context) -> pb.ChooseModelResponse:
        recorded = request.recorded if request.HasField("recorded") else None
        model = self._models.choose(request.source, request.name, recorded)
        return pb.ChooseModelResponse(model=model, download_bytes=self._models.files.download_bytes(model))

    def LoadModel(self, request: pb.LoadModelRequest, context: Context) -> pb.LoadModelResponse:
        model = request.model
        loaded = self._models.loaded(model, may_download=True)
        if model.source == PICTURES:
            model.dimensions = loaded.dimensions
        elif model.source == SPEECH:
            loaded.language_options(request.language)
        return pb.LoadModelResponse(model=model)

    def EmbedPictures(self, request: pb.EmbedPicturesRequest, context: Context) -> pb.EmbedPicturesResponse:
        loaded = self._models.loaded(request.model)
        with self._turn():
            return pb.EmbedPicturesResponse(vectors=map(vectors.pack, loaded.picture_vectors(request.jpegs)))

    def EmbedTexts(self, request: pb.EmbedTextsRequest, context: Context) -> pb.EmbedTextsResponse:
        model = self._models.loaded(request.model)
        return pb.EmbedTextsResponse(queries=[model.query(text, request.for_ranking) for text in request.texts])

    def Recognise(self, request: pb.RecogniseRequest, context: Context) -> pb.RecogniseResponse:
        loaded, response = self._models.loaded(request.model), pb.RecogniseResponse()
        with self._turn() as scope:
            if request.model.source != SPEECH:
                return pb.RecogniseResponse(lines=loaded.lines(request.extract))
            for lines in loaded.lines(request.extract, request.language, request.subtitled):
                scope.sleep(0)
                response.lines.extend(lines)
        return response

    @contextmanager
    def _turn(self) -> Iterator[Scope]:
        """One piece of background work at a time, as each takes all the cores that such work may have."""
        scope = current_scope.get() or Scope()
        with self._working:
            scope.sleep(0)
            yield scope
