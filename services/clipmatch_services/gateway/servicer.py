"""The gateway's gRPC face: upload -> segmentation -> features -> index or matching."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

import grpc

from clipmatch.errors import InvalidInputError, PreconditionError
from clipmatch.v1 import concepts_pb2, gateway_pb2_grpc, index_pb2, matching_pb2, monitoring_pb2, skim_pb2
from clipmatch.v1 import gateway_pb2 as pb
from clipmatch.v1.concepts_pb2_grpc import ConceptIndexServiceStub
from clipmatch.v1.describing_pb2 import DescribeVideosRequest, PlanDescribingRequest, PlanDescribingResponse
from clipmatch.v1.export_pb2 import ExportFingerprintRequest, ExportFingerprintResponse
from clipmatch.v1.images_pb2 import AddImagesRequest, AddImagesResponse
from clipmatch.v1.index_pb2_grpc import IndexServiceStub
from clipmatch.v1.match_pb2 import MatchOptions, MatchReport
from clipmatch.v1.matching_pb2_grpc import MatchingServiceStub
from clipmatch.v1.media_pb2 import Part
from clipmatch.v1.monitoring_pb2_grpc import MonitorMatchingServiceStub
from clipmatch.v1.peers_pb2 import AskPeersRequest, AskPeersResponse
from clipmatch.v1.peers_pb2_grpc import add_PeerServiceServicer_to_server
from clipmatch.v1.segmentation_pb2 import SegmentOptions
from clipmatch.v1.storyboard_pb2 import ReadStoryboardRequest, ReadStoryboardResponse
from clipmatch_services.common.shards import ShardedIndex, Shards
from clipmatch_services.common.streams import after, split
from clipmatch_services.common.wiring import Wiring
from clipmatch_services.gateway.collections import About, Collections
from clipmatch_services.gateway.describing import Describing
from clipmatch_services.gateway.dropouts import Dropouts
from clipmatch_services.gateway.finding import list_concepts
from clipmatch_services.gateway.fingerprint_file.files import exported
from clipmatch_services.gateway.fingerprints import Fingerprints
from clipmatch_services.gateway.images import add_images
from clipmatch_services.gateway.jobs import Jobs
from clipmatch_services.gateway.progress import Meter
from clipmatch_services.gateway.similar import SimilarSearch
from clipmatch_services.gateway.skim import Skimmer
from clipmatch_services.gateway.status import status
from clipmatch_services.gateway.storyboard import storyboard
from clipmatch_services.gateway.text_search import TextSearch, is_by_text

if TYPE_CHECKING:
    from clipmatch_services.gateway.federation.joining import Federation

Context = grpc.ServicerContext
Response = TypeVar("Response")


def register(server: grpc.Server, wiring: Wiring) -> None:
    servicer = GatewayServicer(wiring)
    gateway_pb2_grpc.add_GatewayServiceServicer_to_server(servicer, server)
    if servicer.federation:  # without a peers file, the server does not even have the service that peers call
        add_PeerServiceServicer_to_server(servicer.federation.servicer, server)


class GatewayServicer(gateway_pb2_grpc.GatewayServiceServicer):
    def __init__(self, wiring: Wiring) -> None:
        self._wiring = wiring
        self._fingerprints = Fingerprints(wiring)
        self._collections = Collections(wiring)
        self._jobs = Jobs(wiring)
        self._similar = SimilarSearch(wiring, self._fingerprints, self._jobs)
        self._describing = Describing(wiring, self._fingerprints, self._jobs)
        self._text_search = TextSearch(wiring)
        self._skimmer = Skimmer(wiring, self._fingerprints)
        self._index = IndexServiceStub(wiring.channel("index"))
        self._matching = MatchingServiceStub(wiring.channel("matching"))
        self._monitor = MonitorMatchingServiceStub(wiring.channel("matching"))
        self._concepts = ConceptIndexServiceStub(wiring.channel("index"))
        self.federation: Federation | None = None
        if wiring.peers:
            from clipmatch_services.gateway.federation.joining import join  # loads much that only peers need

            self.federation = join(wiring.peers, wiring, self._fingerprints, self._similar)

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
        with self._fingerprints.scratch.spool() as (write, read):
            yield from meter.during(lambda: write(parts))
            # Naming the query keeps a retry from finding what its first attempt stored.
            query = MatchOptions(collection=options.collection, query_video=options.entry.name)
            matches = self._matching.FindMatches(after(query, read(), matching_pb2.FindMatchesRequest))
            yield from meter.relay(_recast(matches, pb.AddVideoResponse))
            yield from self._store(options, read(), meter)

    def AddImages(self, request: AddImagesRequest, context: Context) -> AddImagesResponse:
        return add_images(self._wiring, request)

    def Search(self, request_iterator: Iterator[pb.SearchRequest], context: Context) -> Iterator[pb.SearchResponse]:
        options, upload = self._query(request_iterator)
        meter = Meter(pb.SearchResponse)
        query = after(
            options, meter.watch(self._fingerprints.for_matching(options, upload)), matching_pb2.FindMatchesRequest
        )
        return meter.relay(_recast(self._matching.FindMatches(query), pb.SearchResponse))

    def Trace(self, request_iterator: Iterator[pb.TraceRequest], context: Context) -> Iterator[pb.TraceResponse]:
        options, upload = self._query(request_iterator)
        meter = Meter(pb.TraceResponse)
        parts = meter.watch(self._fingerprints.for_matching(options, upload, hashed=True))
        query = after(options, parts, matching_pb2.FindSourcesRequest)
        return meter.relay(_recast(self._matching.FindSources(query), pb.TraceResponse))

    def SkimVideo(
        self, request_iterator: Iterator[skim_pb2.SkimVideoRequest], context: Context
    ) -> Iterator[pb.SkimVideoResponse]:
        return self._skimmer.store(*split(request_iterator))

    def FindLikelyRanges(
        self, request_iterator: Iterator[skim_pb2.FindLikelyRangesRequest], context: Context
    ) -> skim_pb2.FindLikelyRangesResponse:
        return self._skimmer.likely_ranges(*split(request_iterator))

    def Watch(
        self, request_iterator: Iterator[monitoring_pb2.WatchRequest], context: Context
    ) -> Iterator[monitoring_pb2.WatchResponse]:
        options, upload = split(request_iterator)
        decoded = self._fingerprints.decoded(upload, SegmentOptions(live=True))
        parts = self._fingerprints.described(decoded, as_query=False)  # no channel airs a clip on its side
        dropouts = Dropouts()
        requests = after(options, dropouts.watch(parts), monitoring_pb2.FindAiringsRequest)
        return dropouts.among(self._monitor.FindAirings(requests))

    def FindRepeats(
        self, request: monitoring_pb2.FindRepeatsRequest, context: Context
    ) -> Iterator[monitoring_pb2.FindRepeatsResponse]:
        parts = self._fingerprints.stored(request.collection, request.video, None, pictures=True, views=request.clips)
        if not request.clips:  # a phone may turn a whole file on its side, which the stored views would miss
            parts = self._fingerprints.described(parts, as_query=True)
        return self._monitor.CompareVideo(after(request, parts, monitoring_pb2.CompareVideoRequest))

    def FindSimilar(
        self, request_iterator: Iterator[pb.FindSimilarRequest], context: Context
    ) -> Iterator[pb.FindSimilarResponse]:
        options, upload = self._query(request_iterator)
        if is_by_text(options):
            return self._text_search.similar(Shards(self._wiring, options.collection), options)
        return self._similar.find(options, upload)

    def PlanDescribing(self, request: PlanDescribingRequest, context: Context) -> Iterator[PlanDescribingResponse]:
        return self._describing.plan(request.options)

    def DescribeVideos(
        self, request_iterator: Iterator[DescribeVideosRequest], context: Context
    ) -> Iterator[pb.DescribeVideosResponse]:
        return (pb.DescribeVideosResponse(progress=each) for each in self._describing.run(*split(request_iterator)))

    def FindShots(
        self, request_iterator: Iterator[pb.FindShotsRequest], context: Context
    ) -> Iterator[pb.FindShotsResponse]:
        options, upload = self._query(request_iterator)
        if options.query_video and options.illustrate:
            raise InvalidInputError("Pictures of the shots are drawn from the file; give it instead.", "FILE_NEEDED")
        decoding = SegmentOptions(shots_only=True, illustrate=options.illustrate)
        parts = self._fingerprints.of_query(options, upload, decoding=decoding, pictures=False)
        meter = Meter(pb.FindShotsResponse)
        return meter.relay(_shots(meter.watch(parts)))

    def ReadStoryboard(
        self, request_iterator: Iterator[ReadStoryboardRequest], context: Context
    ) -> Iterator[ReadStoryboardResponse]:
        return storyboard(self._fingerprints, *self._query(request_iterator))

    def ExportFingerprint(
        self, request_iterator: Iterator[ExportFingerprintRequest], context: Context
    ) -> Iterator[ExportFingerprintResponse]:
        parts = self._fingerprints.of_query(*self._query(request_iterator), decoding=SegmentOptions(hash_content=True))
        return exported(self._fingerprints.described(parts, as_query=True))

    def AskPeers(self, request_iterator: Iterator[AskPeersRequest], context: Context) -> Iterator[AskPeersResponse]:
        if not self.federation:
            raise PreconditionError("There are no peers: name a --server that was started with --peers.", "NO_PEERS")
        return self.federation.query_node.ask(*split(request_iterator))

    def FindRanges(
        self, request: concepts_pb2.FindRangesRequest, context: Context
    ) -> Iterator[concepts_pb2.FindRangesResponse]:
        return self._text_search.find(self._shards(request), request)

    def ListConcepts(
        self, request: concepts_pb2.ListConceptsRequest, context: Context
    ) -> Iterator[concepts_pb2.ListConceptsResponse]:
        return list_concepts(self._shards(request), request)

    def Attach(self, request: concepts_pb2.AttachRequest, context: Context) -> concepts_pb2.AttachResponse:
        return self._concepts.Attach(request)

    def ListAttachments(
        self, request: concepts_pb2.ListAttachmentsRequest, context: Context
    ) -> Iterator[concepts_pb2.ListAttachmentsResponse]:
        return self._concepts.ListAttachments(request)

    def GetVideo(self, request: pb.GetVideoRequest, context: Context) -> pb.GetVideoResponse:
        selector = self._collections.resolved(request).collection
        return pb.GetVideoResponse(video=self._fingerprints.video(selector, request.name))

    def ListVideos(self, request: pb.ListVideosRequest, context: Context) -> pb.ListVideosResponse:
        shards = self._shards(request)
        page = (ShardedIndex(shards) if shards.are_several else self._index).ListVideos(request)
        shards.require_all()
        return page

    def UpdateVideo(self, request: pb.UpdateVideoRequest, context: Context) -> pb.UpdateVideoResponse:
        return self._index.UpdateVideo(request)

    def RemoveVideo(self, request: pb.RemoveVideoRequest, context: Context) -> pb.RemoveVideoResponse:
        return self._index.RemoveVideo(request)

    def GetStatus(self, request: pb.GetStatusRequest, context: Context) -> pb.GetStatusResponse:
        return status(self._wiring, self._jobs, self._collections.resolved(request).collection)

    def ListCollections(self, request: pb.ListCollectionsRequest, context: Context) -> pb.ListCollectionsResponse:
        return pb.ListCollectionsResponse(names=self._collections.listed(request.collection))

    def DropCollection(self, request: pb.DropCollectionRequest, context: Context) -> pb.DropCollectionResponse:
        return self._index.DropCollection(request)

    def _shards(self, request: About) -> Shards:
        return Shards(self._wiring, self._collections.resolved(request).collection)

    def _query(self, requests: Iterator[Any]) -> tuple[Any, Iterator[Any]]:
        """The options of a call that may be about several collections, and its upload."""
        options, upload = split(requests)
        return self._collections.resolved(options), upload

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
