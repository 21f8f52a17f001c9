"""The gRPC face of the look-alike rankers."""

import grpc

from clipmatch.looks import DEFAULT_TOP
from clipmatch.v1 import look_services_pb2 as pb
from clipmatch.v1 import look_services_pb2_grpc as stubs
from clipmatch_services.common.shards import Shards
from clipmatch_services.common.wiring import Wiring
from clipmatch_services.matching.similar.search import look_alikes
from clipmatch_services.matching.similar.sharded_looks import ShardedLooks


def register(server: grpc.Server, wiring: Wiring) -> None:
    stubs.add_LookMatchingServiceServicer_to_server(LookMatchingServicer(wiring), server)


class LookMatchingServicer(stubs.LookMatchingServiceServicer):
    def __init__(self, wiring: Wiring) -> None:
        self._wiring = wiring

    def RankLooks(self, request: pb.RankLooksRequest, context: grpc.ServicerContext) -> pb.RankLooksResponse:
        options = request.options
        shards = Shards(self._wiring, options.collection)
        index = ShardedLooks(shards).stub
        found = look_alikes(index, options)
        contents = {each.excerpt.content for each in found}
        named = index.NameContents(
            pb.NameContentsRequest(collection=options.collection, filter=options.filter, contents=contents)
        )
        videos = {content.id: content.videos for content in named.contents}
        rows = [(each, video) for each in found for video in videos.get(each.excerpt.content, ())]
        response = pb.RankLooksResponse(profile=options.profile, incomplete=shards.incomplete())
        for each, video in rows[: options.top or DEFAULT_TOP]:
            score = min(max(each.score, 0), 1)
            result = response.look_alikes.add(video=video, start=each.excerpt.start, end=each.excerpt.end, score=score)
            if each.details:
                result.MergeFrom(each.details)
        return response
