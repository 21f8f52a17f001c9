"""This server's own library, as a federation asks it."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice

from clipmatch.errors import PreconditionError
from clipmatch.looks import BY_SHOTS, MAX_RESULTS
from clipmatch.v1 import peers_pb2 as pb
from clipmatch.v1.index_pb2 import ContentRange
from clipmatch.v1.look_services_pb2 import LookTable, ReadLooksRequest
from clipmatch.v1.look_services_pb2_grpc import LookIndexServiceStub
from clipmatch.v1.looks_pb2 import Profile, SimilarOptions
from clipmatch.v1.match_pb2 import MatchOptions, MatchReport
from clipmatch.v1.matching_pb2 import FindMatchesRequest
from clipmatch.v1.matching_pb2_grpc import MatchingServiceStub
from clipmatch.v1.media_pb2 import Part, TimeRange, Upload
from clipmatch.v1.peers_pb2_grpc import PeerMatchingServiceStub
from clipmatch_services.common.projection import descriptor_version
from clipmatch_services.common.streams import after
from clipmatch_services.common.vectors import FEEDBACK_RESULTS
from clipmatch_services.common.wiring import Wiring
from clipmatch_services.gateway.federation import disclosure
from clipmatch_services.gateway.federation.settings import Share
from clipmatch_services.gateway.fingerprint_file.checks import checked
from clipmatch_services.gateway.similar import SimilarSearch


class LocalShard:
    def __init__(self, wiring: Wiring, similar: SimilarSearch, share: Share | None) -> None:
        self._similar, self._share = similar, share
        self._matching = MatchingServiceStub(wiring.channel("matching"))
        self._learning = PeerMatchingServiceStub(wiring.channel("matching"))
        self._looks = LookIndexServiceStub(wiring.channel("index"))

    def matches(self, options: MatchOptions, parts: Iterable[Part]) -> tuple[list[pb.Held], MatchReport]:
        *found, last = self._matching.FindMatches(after(options, parts, FindMatchesRequest))
        return [pb.Held(match=each.match) for each in found], last.report

    def look_alikes(self, options: SimilarOptions, upload: Iterable[Upload] = ()) -> tuple[list[pb.Held], MatchReport]:
        """Leaves the profile that ranked them in the options."""
        found, report = [], MatchReport()
        for response in self._similar.find(options, upload):
            report.MergeFrom(response.report)
            if response.HasField("look_alike"):
                found.append(pb.Held(look_alike=response.look_alike))
            elif response.HasField("profile"):
                options.profile.CopyFrom(response.profile)
        if found:
            self._describe(found, options)
        return found, report

    def shared_matches(self, clip: pb.PeerClip) -> pb.PeerAnswer:
        if not self._share:
            return pb.PeerAnswer()
        parts = disclosure.of_query(checked(clip.parts, whole=False), keyframes=True)
        if parts[0].header.descriptor_version != descriptor_version() or not clip.range.start >= 0 <= clip.range.end:
            raise PreconditionError("The clip was described in another way.", "DESCRIPTOR_MISMATCH")
        options = MatchOptions(
            collection=self._share.collection, filter=self._share.filter, query_range=clip.range, by=clip.by
        )
        found, report = self.matches(options, parts)
        is_incomplete = bool(report.incomplete) or len(found) > MAX_RESULTS
        return pb.PeerAnswer(results=_disclosed(found, with_vectors=False), incomplete=is_incomplete)

    def shared_look_alikes(self, look: pb.PeerLook) -> list[pb.Held]:
        if not self._share:
            return []
        options = SimilarOptions(
            collection=self._share.collection,
            filter=self._share.filter,
            profile=Profile(facets=[look.facet]),
            top=look.top,
            whole=look.whole,
        )
        return _disclosed(self.look_alikes(options)[0], look.with_vectors)

    def learn(self, agent: pb.Agent, results: Iterable[pb.Held]) -> None:
        """One round of feedback: refits the agent's network to its examples and the best of these results."""
        examples = [*agent.examples, *(held.vectors for held in islice(results, FEEDBACK_RESULTS))]
        learned = self._learning.Learn(pb.LearnRequest(facet=agent.look.facet, examples=examples))
        agent.look.facet.CopyFrom(learned.facet)
        agent.examples[:] = learned.examples

    def _describe(self, found: list[pb.Held], options: SimilarOptions) -> None:
        facet = options.profile.facets[0]
        table = LookTable(collection=options.collection, kind=facet.kind, whole=options.whole and facet.by != BY_SHOTS)
        results = (held.look_alike for held in found)
        ranges = [
            ContentRange(id=each.video.header.content_hash, range=TimeRange(start=each.start, end=each.end))
            for each in results
        ]
        rows = self._looks.ReadLooks(ReadLooksRequest(table=table, ranges=ranges)).rows
        size, packed = 2 * facet.kind.dimensions, rows.vectors
        vectors: defaultdict[int, list[bytes]] = defaultdict(list)
        for row, asked in enumerate(rows.asked):
            vectors[asked].append(packed[row * size : (row + 1) * size])
        for asked, pieces in vectors.items():
            found[asked].vectors = b"".join(pieces)
            found[asked].digest = hashlib.sha256(found[asked].vectors).digest()[:16]


def _disclosed(found: list[pb.Held], with_vectors: bool) -> list[pb.Held]:
    for rank, held in enumerate(found):
        video = disclosure.result_of(held).video
        video.CopyFrom(disclosure.of_video(video))
        if not (with_vectors and rank < FEEDBACK_RESULTS):
            held.ClearField("vectors")
    return found[:MAX_RESULTS]
