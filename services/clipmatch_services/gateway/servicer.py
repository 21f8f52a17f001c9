"""The gateway's gRPC face: upload -> segmentation -> features -> index or matching."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import grpc

from clipmatch.errors import InvalidInputError
from clipmatch.v1 import gateway_pb2 as pb
from clipmatch.v1 import gateway_pb2_grpc, index_pb2, matching_pb2
from clipmatch.v1.index_pb2_grpc import IndexServiceStub
from clipmatch.v1.match_pb2 import MatchOptions, MatchReport
from clipmatch.v1.matching_pb2_grpc import MatchingServiceStub
from clipmatch.v1.media_pb2 import Part, Upload
from clipmatch.v1.segmentation_pb2 import SegmentOptions
from clipmatch.v1.storyboard_pb2 import ReadStoryboardRequest, ReadStoryboardResponse
from clipmatch_services.common.streams import after, split
from clipmatch_services.common.wiring import Wiring
from clipmatch_services.gateway.concepts import ConceptCalls
from clipmatch_services.gateway.federation.calls import SharingCalls
from clipmatch_services.gateway.fingerprints import Fingerprints
from clipmatch_services.gateway.monitoring import MonitoringCalls
from clipmatch_services.gateway.progress import Meter
from clipmatch_services.gateway.similar import SimilarSearch
from clipmatch_services.gateway.spool import spool
from clipmatch_services.gateway.status import status
from clipmatch_services.gateway.storyboard import storyboard

Context = grpc.ServicerContext
Response = TypeVar("Response")


def register(server: grpc.Server, wiring: Wiring) -> None:
    servicer = GatewayServicer(wiring)
    gateway_pb2_grpc.add_GatewayServiceServicer_to_server(servicer, server)
    servicer.join_peers(server)


class GatewayServicer(ConceptCalls, MonitoringCalls, SharingCalls, gateway_pb2_grpc.GatewayServiceServicer):
    def __init__(self, wiring: Wiring) -> None:
        self._wiring = wiring
        self._fingerprints = Fingerprints(wiring)
        self._similar = SimilarSearch(wiring, self._fingerprints)
        self._index = IndexServiceStub(wiring.channel("index"))
        self._matching = MatchingServiceStub(wiring.channel("matching"))

    def AddVideo(
        self, request_iterator: Iterator[pb.AddVideoRequest], context: Context
    ) -> Iterator[pb.AddVideoResponse]:
        options, upload = split(request_iterator)
        if not options.entry.name:
            raise InvalidInputError("A video needs a name.", "NAME_NEEDED")
        meter = Meter(pb.AddVideoResponse)
        decoded = self._fingerprints.decoded(upload, SegmentOptions(hash_content=True))
        parts = meter.watch(self._fingerprints.described(decoded, as_query=options.search))
        if not options.search:
            yield from self._store(options, parts, meter)
            return
        with spool() as (write, read):
            yield from meter.during(lambda: write(parts))
            # Naming the query keeps a retry from finding what its first attempt stored.
            query = MatchOptions(collection=options.collection, query_video=options.entry.name)
            matches = self._matching.FindMatches(after(query, read(), matching_pb2.FindMatchesRequest))
            yield from meter.relay(_recast(matches, pb.AddVideoResponse))
            yield from self._store(options, read(), meter)

    def Search(self, request_iterator: Iterator[pb.SearchRequest], context: Context) -> Iterator[pb.SearchResponse]:
        options, upload = split(request_iterator)
        meter = Meter(pb.SearchResponse)
        query = after(options, meter.watch(self._query(options, upload)), matching_pb2.FindMatchesRequest)
        return meter.relay(_recast(self._matching.FindMatches(query), pb.SearchResponse))

    def Trace(self, request_iterator: Iterator[pb.TraceRequest], context: Context) -> Iterator[pb.TraceResponse]:
        options, upload = split(request_iterator)
        meter = Meter(pb.TraceResponse)
        query = after(options, meter.watch(self._query(options, upload)), matching_pb2.FindSourcesRequest)
        return meter.relay(_recast(self._matching.FindSources(query), pb.TraceResponse))

    def FindSimilar(
        self, request_iterator: Iterator[pb.FindSimilarRequest], context: Context
    ) -> Iterator[pb.FindSimilarResponse]:
        return self._similar.find(*split(request_iterator))

    def FindShots(
        self, request_iterator: Iterator[pb.FindShotsRequest], context: Context
    ) -> Iterator[pb.FindShotsResponse]:
        options, upload = split(request_iterator)
        if options.query_video and options.illustrate:
            raise InvalidInputError("Pictures of the shots are drawn from the file; give it instead.", "FILE_NEEDED")
        if options.query_video:
            parts = self._fingerprints.stored(options.collection, options.query_video, None, pictures=False)
        else:
            parts = self._fingerprints.decoded(upload, SegmentOptions(shots_only=True, illustrate=options.illustrate))
        meter = Meter(pb.FindShotsResponse)
        return meter.relay(_shots(meter.watch(parts)))

    def ReadStoryboard(
        self, request_iterator: Iterator[ReadStoryboardRequest], context: Context
    ) -> Iterator[ReadStoryboardResponse]:
        return storyboard(self._fingerprints, *split(request_iterator))

    def GetVideo(self, request: pb.GetVideoRequest, context: Context) -> pb.GetVideoResponse:
        return pb.GetVideoResponse(video=self._fingerprints.video(request.collection, request.name))

    def ListVideos(self, request: pb.ListVideosRequest, context: Context) -> pb.ListVideosResponse:
        return self._index.ListVideos(request)

    def UpdateVideo(self, request: pb.UpdateVideoRequest, context: Context) -> pb.UpdateVideoResponse:
        return self._index.UpdateVideo(request)

    def RemoveVideo(self, request: pb.RemoveVideoRequest, context: Context) -> pb.RemoveVideoResponse:
        return self._index.RemoveVideo(request)

    def GetStatus(self, request: pb.GetStatusRequest, context: Context) -> pb.GetStatusResponse:
        return status(self._wiring, request.collection)

    def _query(self, options: MatchOptions, upload: Iterable[Upload]) -> Iterator[Part]:
        stretch = options.query_range if options.HasField("query_range") else None
        if options.query_video:
            parts = self._fingerprints.stored(options.collection, options.query_video, stretch, pictures=True)
        else:
            parts = self._fingerprints.decoded(upload, SegmentOptions(range=stretch))
        return self._fingerprints.described(parts, as_query=True)

    def _store(
        self, options: pb.AddOptions, parts: Iterable[Part], meter: Meter[pb.AddVideoResponse]
    ) -> Iterator[pb.AddVideoResponse]:
        where = index_pb2.StoreOptions(collection=options.collection, entry=options.entry, replace=options.replace)
        stored = yield from meter.during(
            lambda: self._index.StoreVideo(after(where, parts, index_pb2.StoreVideoRequest))
        )
        if stored.HasField("replaced"):
            yield pb.AddVideoResponse(replaced=stored.replaced)
        yield pb.AddVideoResponse(video=stored.video)


def _fields(message: Any) -> dict[str, Any]:
    return {field.name: value for field, value in message.ListFields()}


def _recast(responses: Iterable[Any], kind: Callable[..., Response]) -> Iterator[Response]:
    """A service's responses as the gateway's, whose fields have the same names."""
    return (kind(**_fields(response)) for response in responses)


def _shots(parts: Iterable[Part]) -> Iterator[pb.FindShotsResponse]:
    report = MatchReport()
    for part in parts:
        report.query_header.MergeFrom(part.header)
        report.query_summary.MergeFrom(part.summary)
        yield from (pb.FindShotsResponse(shot=shot) for shot in part.chunk.shots)
        if part.HasField("illustration"):
            yield pb.FindShotsResponse(illustration=part.illustration)
    yield pb.FindShotsResponse(report=report)
