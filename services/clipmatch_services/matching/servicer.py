"""The matching service's gRPC face."""

import math
from collections.abc import Iterator
from functools import partial

import grpc

from clipmatch.v1 import features_pb2_grpc, index_pb2_grpc, matching_pb2, matching_pb2_grpc
from clipmatch.v1.match_pb2 import MatchOptions
from clipmatch_services.common.shards import Shards
from clipmatch_services.common.streams import split
from clipmatch_services.common.wiring import Wiring
from clipmatch_services.matching import messages, remote_descriptor
from clipmatch_services.matching import monitoring_servicer as monitoring
from clipmatch_services.matching.config import SEARCH, TRACE
from clipmatch_services.matching.conform.sound import trace_sound
from clipmatch_services.matching.conform.tracer import Tracer
from clipmatch_services.matching.pipeline import Matcher
from clipmatch_services.matching.proposals import SoundProposals
from clipmatch_services.matching.remote_reference import RemoteReference
from clipmatch_services.matching.sharded_search import ShardedSearch
from clipmatch_services.matching.similar import peer_feedback
from clipmatch_services.matching.similar import servicer as looks
from clipmatch_services.matching.skim import servicer as skim
from clipmatch_services.matching.sound_pipeline import SoundMatcher
from clipmatch_services.matching.spans import Span
from clipmatch_services.matching.timelines import TimelineIndex
from clipmatch_services.matching.windows import Windows, is_by_sound


def register(server: grpc.Server, wiring: Wiring) -> None:
    index = index_pb2_grpc.IndexServiceStub(wiring.channel("index"))
    features = features_pb2_grpc.FeaturesServiceStub(wiring.channel("features"))
    matching_pb2_grpc.add_MatchingServiceServicer_to_server(MatchingServicer(wiring, features), server)
    looks.register(server, wiring)
    monitoring.register(server, index)
    skim.register(server, index, partial(remote_descriptor.describe, features))
    peer_feedback.register(server, wiring)


class MatchingServicer(matching_pb2_grpc.MatchingServiceServicer):
    def __init__(self, wiring: Wiring, features: features_pb2_grpc.FeaturesServiceStub) -> None:
        self._wiring, self._describe = wiring, partial(remote_descriptor.describe, features)

    def FindMatches(
        self, request_iterator: Iterator[matching_pb2.FindMatchesRequest], context: grpc.ServicerContext
    ) -> Iterator[matching_pb2.FindMatchesResponse]:
        options, query, reference, timelines, shards = self._begin(request_iterator)
        if is_by_sound(options, query.header):
            listener = SoundMatcher(reference, SEARCH, options.query_video)
            found, counts = listener.search(query.sounds()), listener.counts
            notice = query.why_unmatchable_by_sound(counts)
        else:
            by_sound = SoundProposals(reference, options.query_video)
            propose = by_sound if query.header.has_sound and not options.by else None
            matcher = Matcher(reference, SEARCH, options.query_video, self._describe, propose=propose)
            found, counts = matcher.search(query), matcher.counts
            notice = "; ".join(filter(None, [query.why_unmatchable(counts), by_sound.notice(timelines.located)]))
        for match in (match for occurrence in found for match in messages.matches(occurrence)):
            yield matching_pb2.FindMatchesResponse(match=timelines.located(match))
        report = messages.report(counts, query, "" if found else notice)
        report.incomplete.extend(shards.incomplete())
        yield matching_pb2.FindMatchesResponse(report=report)

    def FindSources(
        self, request_iterator: Iterator[matching_pb2.FindSourcesRequest], context: grpc.ServicerContext
    ) -> Iterator[matching_pb2.FindSourcesResponse]:
        options, query, reference, _, shards = self._begin(request_iterator)
        if is_by_sound(options, query.header):
            listener = SoundMatcher(reference, TRACE, options.query_video)
            sources, counts = trace_sound(listener, query, options.prefer), listener.counts
            why_none = query.why_unmatchable_by_sound
        else:
            new_matcher = partial(Matcher, own_name=options.query_video, describe=self._describe)
            tracer = Tracer(reference, query.header, options.prefer, new_matcher)
            sources, counts, why_none = tracer.trace(query), tracer.counts, query.why_unmatchable
        source = None
        for source in sources:
            yield matching_pb2.FindSourcesResponse(source=messages.source(source))
        report = messages.report(counts, query, "" if source else why_none(counts))
        report.incomplete.extend(shards.incomplete())
        yield matching_pb2.FindSourcesResponse(report=report)

    def _begin(
        self, requests: Iterator[matching_pb2.FindMatchesRequest | matching_pb2.FindSourcesRequest]
    ) -> tuple[MatchOptions, Windows, RemoteReference, TimelineIndex, Shards]:
        options, parts = split(requests, "part")
        within = Span(options.query_range.start, options.query_range.end or math.inf)
        query = Windows(parts, within)
        shards = Shards(self._wiring, options.collection)
        timelines = TimelineIndex(ShardedSearch(shards).stub, options, is_by_sound(options, query.header))
        reference = RemoteReference(timelines.stub, options, query.header.descriptor_version)
        return options, query, reference, timelines, shards
