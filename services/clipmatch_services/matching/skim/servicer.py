"""The gRPC face of choosing ranges."""

import math
from collections.abc import Iterator

import grpc

from clipmatch.v1 import skim_pb2 as pb
from clipmatch.v1 import skim_pb2_grpc
from clipmatch.v1.index_pb2_grpc import IndexServiceStub
from clipmatch.v1.match_pb2 import MatchOptions
from clipmatch.v1.media_pb2 import TimeRange
from clipmatch_services.common.streams import split
from clipmatch_services.matching.config import SEARCH
from clipmatch_services.matching.remote_reference import RemoteReference
from clipmatch_services.matching.retrieve.second_look import Describe
from clipmatch_services.matching.skim import ranges
from clipmatch_services.matching.spans import Span
from clipmatch_services.matching.windows import Windows


def register(server: grpc.Server, index: IndexServiceStub, describe: Describe) -> None:
    skim_pb2_grpc.add_SkimMatchingServiceServicer_to_server(SkimServicer(index, describe), server)


class SkimServicer(skim_pb2_grpc.SkimMatchingServiceServicer):
    def __init__(self, index: IndexServiceStub, describe: Describe) -> None:
        self._index, self._describe = index, describe

    def ChooseRanges(
        self, request_iterator: Iterator[pb.ChooseRangesRequest], context: grpc.ServicerContext
    ) -> pb.ChooseRangesResponse:
        options, parts = split(request_iterator, "part")
        query = Windows(parts, Span(options.query_range.start, options.query_range.end or math.inf))
        sampled = MatchOptions(collection=options.sample_collection, filter=options.filter)
        samples = RemoteReference(self._index, sampled, query.header.descriptor_version)
        wants_videos = options.purpose in (pb.SKIM_PURPOSE_DUPLICATES, pb.SKIM_PURPOSE_RESEMBLANCE)
        comparison = ranges.Comparison(
            samples if sampled.collection else None, None if wants_videos else self._describe, options.second_look
        )
        for window in query:
            comparison.add(window)
        by_shot = options.purpose == pb.SKIM_PURPOSE_TRACE
        if options.purpose == pb.SKIM_PURPOSE_DUPLICATES:
            likely = comparison.partners(query.header.content_hash)
        else:
            likely = comparison.resembling() if wants_videos else comparison.ranges(by_shot)
        chosen = pb.FindLikelyRangesResponse(
            ranges=[
                pb.LikelyRange(video=video.entry.name, range=TimeRange(start=span.start, end=span.end), faint=is_faint)
                for content, span, is_faint in likely
                for video in content.videos
            ],
            shortest_result=comparison.shortest_result(by_shot),
            reach=SEARCH.assemble.bridge_seconds,
            had_second_look=comparison.had_second_look,
        )
        return pb.ChooseRangesResponse(likely=chosen)
