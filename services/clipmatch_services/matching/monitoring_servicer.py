"""The gRPC face of watching and of finding repeats."""

import math
from collections.abc import Iterator

import grpc

from clipmatch.v1 import monitoring_pb2 as pb
from clipmatch.v1 import monitoring_pb2_grpc
from clipmatch.v1.index_pb2_grpc import IndexServiceStub
from clipmatch.v1.match_pb2 import Differences, Match, MatchOptions, ShotPair
from clipmatch.v1.media_pb2 import Part
from clipmatch_services.common.streams import split
from clipmatch_services.matching import messages
from clipmatch_services.matching.assemble.occurrences import Occurrence
from clipmatch_services.matching.counts import StageCounts
from clipmatch_services.matching.duplicates.repeats import compare_pictures, repeated_clips, shared_footage
from clipmatch_services.matching.duplicates.sound import compare_sounds
from clipmatch_services.matching.remote_reference import RemoteReference
from clipmatch_services.matching.spans import Span
from clipmatch_services.matching.watch.sound import SoundWatcher
from clipmatch_services.matching.watch.watcher import Watcher
from clipmatch_services.matching.windows import Windows, is_by_sound


def register(server: grpc.Server, index: IndexServiceStub) -> None:
    monitoring_pb2_grpc.add_MonitorMatchingServiceServicer_to_server(MonitorServicer(index), server)


class MonitorServicer(monitoring_pb2_grpc.MonitorMatchingServiceServicer):
    def __init__(self, index: IndexServiceStub) -> None:
        self._index = index

    def FindAirings(
        self, request_iterator: Iterator[pb.FindAiringsRequest], context: grpc.ServicerContext
    ) -> Iterator[pb.WatchResponse]:
        options, parts = split(request_iterator, "part")
        header = next(parts, Part()).header
        library = RemoteReference(self._index, options, header.descriptor_version)
        watcher = SoundWatcher(library) if is_by_sound(options, header) else Watcher(library, header)
        for part in parts:
            yield from _airings(watcher.add(part.chunk))
            yield pb.WatchResponse(settled=watcher.settled)
        yield from _airings(watcher.finish())
        yield pb.WatchResponse(settled=watcher.settled)

    def CompareVideo(
        self, request_iterator: Iterator[pb.CompareVideoRequest], context: grpc.ServicerContext
    ) -> Iterator[pb.FindRepeatsResponse]:
        options, parts = split(request_iterator, "part")
        video = Windows(parts, Span(0, math.inf))
        others = MatchOptions(collection=options.collection, filter=options.filter)
        library = RemoteReference(self._index, others, video.header.descriptor_version)
        counts = StageCounts()
        own = video.header.content_hash
        if is_by_sound(others, video.header):
            compared = compare_sounds(video.sounds(), own, library, counts, with_itself=options.clips)
        else:
            compared = compare_pictures(video, own, library, counts, with_itself=options.clips)
        for occurrence in repeated_clips(compared) if options.clips else shared_footage(compared):
            yield pb.FindRepeatsResponse(match=next(messages.matches(occurrence)))
        if causes := messages.incomplete(counts):
            yield pb.FindRepeatsResponse(incomplete=causes)


def _airings(occurrences: list[Occurrence]) -> Iterator[pb.WatchResponse]:
    """The watcher takes the clip for the query, as a search does. The caller's query is the stream."""
    for match in (match for occurrence in occurrences for match in messages.matches(occurrence)):
        lacks = Differences(missing=match.differences.inserted, inserted=match.differences.missing)
        for field in ("missing", "inserted"):
            match.differences.ClearField(field)
        match.differences.MergeFrom(lacks)
        _swap_clocks(match)
        for pair in match.pairs:
            _swap_clocks(pair)
        match.pairs.sort(key=lambda pair: pair.query_start)
        yield pb.WatchResponse(airing=match)


def _swap_clocks(place: Match | ShotPair) -> None:
    place.start, place.query_start = place.query_start, place.start
    place.end, place.query_end = place.query_end, place.end
