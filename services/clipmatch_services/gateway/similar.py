"""Look-alike search: describes the query, brings the library's looks up to date, and has them ranked."""

import threading
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from itertools import chain

from clipmatch.errors import InvalidInputError, NotFoundError, PreconditionError
from clipmatch.looks import BY_SHOTS
from clipmatch.v1 import look_services_pb2 as pb
from clipmatch.v1 import look_services_pb2_grpc as stubs
from clipmatch.v1 import media_pb2
from clipmatch.v1.gateway_pb2 import FindSimilarResponse, Progress
from clipmatch.v1.index_pb2 import ContentRange, LookUpVideosRequest, ReadChunksRequest
from clipmatch.v1.index_pb2_grpc import IndexServiceStub
from clipmatch.v1.looks_pb2 import Facet, LookKind, Profile, SimilarOptions
from clipmatch.v1.match_pb2 import MatchReport
from clipmatch.v1.segmentation_pb2 import SegmentOptions
from clipmatch_services.common.wiring import Wiring
from clipmatch_services.gateway.fingerprints import Fingerprints
from clipmatch_services.gateway.progress import Meter

MOST_MARKS = 200
_KEYFRAME_GAP_SECONDS = 3.0  # a brief range may have no keyframe but the one before it
_SHOTS_DESCRIPTOR = "neural"

Kinds = dict[str, LookKind]  # by what `by` calls them


class SimilarSearch:
    def __init__(self, wiring: Wiring, fingerprints: Fingerprints) -> None:
        self._fingerprints = fingerprints
        self._features = stubs.LookFeaturesServiceStub(wiring.channel("features"))
        self._looks = stubs.LookIndexServiceStub(wiring.channel("index"))
        self._index = IndexServiceStub(wiring.channel("index"))
        self._matching = stubs.LookMatchingServiceStub(wiring.channel("matching"))
        # Queries that come together would otherwise each describe the same videos.
        self._describing: defaultdict[bytes, threading.Lock] = defaultdict(threading.Lock)

    def find(self, options: SimilarOptions, upload: Iterable[media_pb2.Upload]) -> Iterator[FindSimilarResponse]:
        meter, report = Meter(FindSimilarResponse), MatchReport()
        kinds = {kind.name: kind for kind in self._features.ListLookKinds(pb.ListLookKindsRequest()).kinds}
        kinds = {BY_SHOTS: kinds[_SHOTS_DESCRIPTOR]} | kinds
        _check_names(options, kinds)
        self._check_marks(options)
        if options.HasField("profile"):
            _narrow(options.profile, options.by, kinds)
        else:
            parts = meter.watch(self._parts(options, upload, kinds))
            options.profile.CopyFrom((yield from meter.during(lambda: self._profile(options, parts, kinds, report))))
        for facet in (facet for facet in options.profile.facets if facet.looks):
            whole = options.whole and facet.by != BY_SHOTS
            yield from self._cover(pb.LookTable(collection=options.collection, kind=facet.kind, whole=whole), options)
        ranked = self._matching.RankLooks(pb.RankLooksRequest(options=options))
        yield from (FindSimilarResponse(look_alike=each) for each in ranked.look_alikes)
        yield FindSimilarResponse(profile=ranked.profile)
        report.notice = _notice(options.profile)
        yield FindSimilarResponse(report=report)

    def _check_marks(self, options: SimilarOptions) -> None:
        marks = [*options.liked, *options.unliked]
        if max(len(options.liked), len(options.unliked)) > MOST_MARKS:
            raise InvalidInputError(f"Give up to {MOST_MARKS} marks of each kind.", "TOO_MANY_MARKS")
        if not marks:
            return
        request = LookUpVideosRequest(collection=options.collection, names={mark.video for mark in marks})
        durations = {video.entry.name: video.summary.duration for video in self._index.LookUpVideos(request).videos}
        for mark in marks:
            if mark.video not in durations:
                raise NotFoundError(f"The library has no video named {mark.video}, which is marked.", "NO_VIDEO")
            _check_start(f"The marked video {mark.video}", mark.range.start, durations[mark.video])

    def _parts(
        self, options: SimilarOptions, upload: Iterable[media_pb2.Upload], kinds: Kinds
    ) -> Iterator[media_pb2.Part]:
        wanted = options.query_range
        stretch = media_pb2.TimeRange(start=max(wanted.start - _KEYFRAME_GAP_SECONDS, 0), end=wanted.end)
        if not options.query_video:
            return self._fingerprints.decoded(upload, SegmentOptions(range=stretch))
        pictures = not options.by or not all(kinds[name].of_sound for name in options.by)
        return self._fingerprints.stored(options.collection, options.query_video, stretch, pictures)

    def _profile(
        self, options: SimilarOptions, parts: Iterator[media_pb2.Part], kinds: Kinds, report: MatchReport
    ) -> Profile:
        """Describes the query, and fills in the report's facts of it."""
        header = next(parts).header
        report.query_header.CopyFrom(header)
        by = dict.fromkeys(options.by or [_default_by(header, options.whole)])
        profile = Profile(facets=[Facet(by=name, kind=kinds[name]) for name in by])
        if options.query_video:
            profile.MergeFrom(Profile(own_content=header.content_hash, own_range=options.query_range))
        orders = [pb.LookOrder(kind=facet.kind, whole=facet.by != BY_SHOTS) for facet in profile.facets]

        def requests() -> Iterator[pb.DescribeLooksRequest]:
            yield pb.DescribeLooksRequest(orders=orders, range=options.query_range)
            for part in parts:
                report.query_summary.MergeFrom(part.summary)
                if part.HasField("chunk"):
                    yield pb.DescribeLooksRequest(chunks=[part.chunk])

        for response in self._features.DescribeLooks(requests()):
            profile.facets[response.order].looks.extend(response.looks)
        if not options.by and profile.facets[0].by == BY_SHOTS and len(profile.facets[0].looks) == 1:
            profile.facets[0].by = _SHOTS_DESCRIPTOR  # one shot has no order, and pairing it only cuts the list short
        _check_start("The query", options.query_range.start, report.query_summary.duration)
        return profile

    def _cover(self, table: pb.LookTable, options: SimilarOptions) -> Generator[FindSimilarResponse, None, None]:
        """Describes those videos that the query concerns and the table lacks. Usually there are none."""
        names = [mark.video for mark in chain(options.liked, options.unliked)]
        request = pb.ListUndescribedRequest(table=table, filter=options.filter, names=names)
        if not list(self._looks.ListUndescribed(request)):
            return
        with self._describing[table.SerializeToString()]:
            done = 0.0
            for batch in list(self._looks.ListUndescribed(request)):
                yield FindSimilarResponse(progress=Progress(done=done, total=batch.total))
                self._describe(table, batch.contents)
                done += batch.duration

    def _describe(self, table: pb.LookTable, contents: Sequence[str]) -> None:
        ranges = [ContentRange(id=content) for content in contents]
        read = self._index.ReadChunks(
            ReadChunksRequest(collection=table.collection, ranges=ranges, pictures=not table.kind.of_sound)
        )
        orders = [pb.LookOrder(kind=table.kind, whole=table.whole)]
        described = self._features.DescribeLooks(
            pb.DescribeLooksRequest(orders=orders, content=each.id, chunks=each.chunks) for each in read
        )
        self._looks.StoreLooks(
            pb.StoreLooksRequest(table=table, content=each.content, looks=each.looks) for each in described
        )


def _default_by(header: media_pb2.Header, whole: bool) -> str:
    if header.kind == media_pb2.MEDIA_KIND_SOUND:
        return "sound"
    return _SHOTS_DESCRIPTOR if whole else BY_SHOTS


def _check_names(options: SimilarOptions, kinds: Kinds) -> None:
    for name in chain(options.by, (facet.by for facet in options.profile.facets)):
        if name not in kinds:
            raise InvalidInputError(f"Nothing compares by {name[:40]!r}. Choose from {', '.join(kinds)}.", "BAD_BY")


def _check_start(subject: str, start: float, duration: float) -> None:
    if start and start >= duration:
        raise InvalidInputError(f"{subject} ends at {duration:.2f} s, before the range starts.", "RANGE")


def _narrow(profile: Profile, by: Sequence[str], kinds: Kinds) -> None:
    """Keeps the facets that are asked for, and checks that their vectors mean here what they meant to their maker."""
    facets = {facet.by: facet for facet in profile.facets}
    if not facets or not facets.keys() >= set(by):
        raise InvalidInputError("The profile was not made by these descriptors. Give the query itself.", "BAD_BY")
    kept = [facets[name] for name in dict.fromkeys(by or facets)]
    for facet in kept:
        if facet.kind != kinds[facet.by]:
            raise PreconditionError(
                f"The profile has version {facet.kind.version} of {facet.by}, and this library has "
                f"version {kinds[facet.by].version}. Give the query itself.",
                "DESCRIPTOR_MISMATCH",
            )
    profile.CopyFrom(Profile(facets=kept, own_content=profile.own_content, own_range=profile.own_range))


def _notice(profile: Profile) -> str:
    empty = [facet for facet in profile.facets if not facet.looks]
    lacking = " and ".join(sorted({"sound" if facet.kind.of_sound else "picture" for facet in empty}))
    if not empty:
        return ""
    outcome = "nothing is like it" if len(empty) == len(profile.facets) else "it was compared without"
    return f"the query has no {lacking} in it, so {outcome}."
