"""The matching service's gRPC face."""

import math
from collections.abc import Iterator
from functools import partial

import grpc

from clipmatch.v1 import features_pb2_grpc, index_pb2_grpc, matching_pb2, matching_pb2_grpc
from clipmatch.v1.match_pb2 import MatchOptions
from clipmatch_services.common.streams import split
from clipmatch_services.common.wiring import Wiring
from clipmatch_services.matching import messages, remote_descriptor
from clipmatch_services.matching import monitoring_servicer as monitoring
from clipmatch_services.matching.config import SEARCH, TRACE
from clipmatch_services.matching.conform.tracer import Tracer
from clipmatch_services.matching.pipeline import Matcher
from clipmatch_services.matching.remote_reference import RemoteReference
from clipmatch_services.matching.similar import peer_feedback
from clipmatch_services.matching.similar import servicer as looks
from clipmatch_services.matching.skim import servicer as skim
from clipmatch_services.matching.spans import Span
from clipmatch_services.matching.timelines import TimelineIndex
from clipmatch_services.matching.windows import Windows


def register(server: grpc.Server, wiring: Wiring) -> None:
    index = index_pb2_grpc.IndexServiceStub(wiring.channel("index"))
    features = features_pb2_grpc.FeaturesServiceStub(wiring.channel("features"))
    matching_pb2_grpc.add_MatchingServiceServicer_to_server(MatchingServicer(index, features), server)
    looks.register(server, wiring)
    monitoring.register(server, index)
    skim.register(server, index, partial(remote_descriptor.describe, features))
    peer_feedback.register(server, wiring)


class MatchingServicer(matching_pb2_grpc.MatchingServiceServicer):
    def __init__(self, index: index_pb2_grpc.IndexServiceStub, features: features_pb2_grpc.FeaturesServiceStub) -> None:
        self._index, self._describe = index, partial(remote_descriptor.describe, features)

    def FindMatches(
        self, request_iterator: Iterator[matching_pb2.FindMatchesRequest], context: grpc.ServicerContext
    ) -> Iterator[matching_pb2.FindMatchesResponse]:
        options, query, reference, timelines = self._begin(request_iterator)
        matcher = Matcher(reference, SEARCH, options.query_video, self._describe)
        for occurrence in matcher.search(query):
            for match in messages.matches(occurrence):
                yield matching_pb2.FindMatchesResponse(match=timelines.located(match))
        yield matching_pb2.FindMatchesResponse(report=messages.report(matcher.counts, query))

    def FindSources(
        self, request_iterator: Iterator[matching_pb2.FindSourcesRequest], context: grpc.ServicerContext
    ) -> Iterator[matching_pb2.FindSourcesResponse]:
        options, query, reference, _ = self._begin(request_iterator)
        new_matcher = partial(Matcher, settings=TRACE, own_name=options.query_video, describe=self._describe)
        tracer = Tracer(reference, query.header, options.prefer, new_matcher)
        for source in tracer.trace(query):
            yield matching_pb2.FindSourcesResponse(source=messages.source(source))
        yield matching_pb2.FindSourcesResponse(report=messages.report(tracer.counts, query))

    def _begin(
        self, requests: Iterator[matching_pb2.FindMatchesRequest | matching_pb2.FindSourcesRequest]
    ) -> tuple[MatchOptions, Windows, RemoteReference, TimelineIndex]:
        options, parts = split(requests, "part")
        within = Span(options.query_range.start, options.query_range.end or math.inf)
        query = Windows(parts, within)
        timelines = TimelineIndex(self._index, options)
        reference = RemoteReference(timelines.stub, options, query.header.descriptor_version)
        return options, query, reference, timelines
