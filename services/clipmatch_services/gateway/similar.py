"""Look-alike search: describes the query, brings the library's looks up to date, and has them ranked."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

from clipmatch.errors import InvalidInputError, NotFoundError, PreconditionError
from clipmatch.looks import BY_SHOTS
from clipmatch.v1 import look_services_pb2 as pb
from clipmatch.v1 import look_services_pb2_grpc as stubs
from clipmatch.v1 import media_pb2
from clipmatch.v1.gateway_pb2 import FindSimilarResponse, Progress
from clipmatch.v1.index_pb2 import ContentRange, ReadChunksRequest
from clipmatch.v1.index_pb2_grpc import IndexServiceStub
from clipmatch.v1.looks_pb2 import Facet, LookKind, Profile, SimilarOptions
from clipmatch.v1.match_pb2 import MatchReport
from clipmatch.v1.video_pb2 import Video
from clipmatch_services.common.shards import ShardedIndex, Shards, addressed
from clipmatch_services.common.wiring import Wiring
from clipmatch_services.gateway.fingerprints import Fingerprints
from clipmatch_services.gateway.jobs import Jobs, Work
from clipmatch_services.gateway.progress import Meter

MAX_MARKS = 200
_SHOTS_DESCRIPTOR = "neural"

Kinds = dict[str, LookKind]  # by what `by` calls them


class SimilarSearch:
    def __init__(self, wiring: Wiring, fingerprints: Fingerprints, jobs: Jobs) -> None:
        self._wiring, self._fingerprints, self._jobs = wiring, fingerprints, jobs
        self._features = stubs.LookFeaturesServiceStub(wiring.channel("features"))
        self._looks = stubs.LookIndexServiceStub(wiring.channel("index"))
        self._index = IndexServiceStub(wiring.channel("index"))
        self._matching = stubs.LookMatchingServiceStub(wiring.channel("matching"))

    def find(self, options: SimilarOptions, upload: Iterable[media_pb2.Upload]) -> Iterator[FindSimilarResponse]:
        meter, report = Meter(FindSimilarResponse), MatchReport()
        kinds = {kind.name: kind for kind in self._features.ListLookKinds(pb.ListLookKindsRequest()).kinds}
        kinds = {BY_SHOTS: kinds[_SHOTS_DESCRIPTOR]} | kinds
        _check_names(options, kinds)
        shards = Shards(self._wiring, options.collection)
        marked = marked_videos(shards, options)
        if options.HasField("profile"):
            _narrow(options.profile, options.by, kinds)
        else:
            parts = meter.watch(self._parts(options, upload, kinds))
            options.profile.CopyFrom((yield from meter.during(lambda: self._profile(options, parts, kinds, report))))
        for facet in (facet for facet in options.profile.facets if facet.looks):
            whole = options.whole and facet.by != BY_SHOTS
            yield from self._describe_library(shards, pb.LookTable(kind=facet.kind, whole=whole), options, marked)
        options.collection = ",".join(shards.alive)
        ranked = self._matching.RankLooks(pb.RankLooksRequest(options=options))
        yield from (FindSimilarResponse(look_alike=each) for each in ranked.look_alikes)
        yield FindSimilarResponse(profile=ranked.profile)
        report.notice = _notice(options.profile)
        report.incomplete.extend([*shards.incomplete(), *ranked.incomplete])
        yield FindSimilarResponse(report=report)

    def _parts(
        self, options: SimilarOptions, upload: Iterable[media_pb2.Upload], kinds: Kinds
    ) -> Iterator[media_pb2.Part]:
        from clipmatch_services.common.tracks import MAX_KEYFRAME_GAP_SECONDS  # loads NumPy, so not at the start

        wanted = options.query_range
        # A brief range may have no keyframe but the one before it.
        stretch = media_pb2.TimeRange(start=max(wanted.start - MAX_KEYFRAME_GAP_SECONDS, 0), end=wanted.end)
        pictures = not options.by or not all(kinds[name].of_sound for name in options.by)
        return self._fingerprints.of_query(options, upload, stretch, pictures=pictures)

    def _profile(
        self, options: SimilarOptions, parts: Iterator[media_pb2.Part], kinds: Kinds, report: MatchReport
    ) -> Profile:
        """Describes the query, and fills in the report's facts of it."""
        header = next(parts).header
        report.query_header.CopyFrom(header)
        facets = [
            Facet(by=name, kind=kinds[name]) for name in dict.fromkeys(options.by or _default_by(header, options.whole))
        ]
        orders = [pb.LookOrder(kind=facet.kind, whole=facet.by != BY_SHOTS) for facet in facets]
        cuts: list[float] = []

        def requests() -> Iterator[pb.DescribeLooksRequest]:
            yield pb.DescribeLooksRequest(orders=orders, range=options.query_range)
            for part in parts:
                report.query_summary.MergeFrom(part.summary)
                cuts.extend(shot.end for shot in part.chunk.shots)
                if part.HasField("chunk"):
                    yield pb.DescribeLooksRequest(chunks=[part.chunk])

        for response in self._features.DescribeLooks(requests()):
            facets[response.order].looks.extend(response.looks)
        if not options.by and len(facets) > 1:  # one shot has no order, and pairing it only cuts the list short
            by_shots, as_one = facets
            facets = [by_shots if _spans_a_cut(by_shots, cuts) else as_one]
        _check_start("The query", options.query_range.start, report.query_summary.duration)
        if options.query_video:
            return Profile(facets=facets, own_content=header.content_hash, own_range=options.query_range)
        return Profile(facets=facets)

    def _describe_library(
        self, shards: Shards, table: pb.LookTable, options: SimilarOptions, marked: Mapping[str, Video]
    ) -> Iterator[FindSimilarResponse]:
        """Waits until each shard's table has every video that the query concerns. Usually it has them already."""

        def undescribed(shard: str) -> pb.ListUndescribedRequest | None:
            names = sorted(name for name, video in marked.items() if video.collection == shard)
            request = addressed(pb.ListUndescribedRequest(table=table, filter=options.filter, names=names), shard)
            return request if list(self._looks.ListUndescribed(request)) else None

        for request in filter(None, shards.each(undescribed).values()):
            output = f"{table.kind.name} descriptors of {'videos' if table.whole else 'shots'}"
            work = Work(request.table.collection, output, request.SerializeToString(deterministic=True))
            yield from (FindSimilarResponse(progress=each) for each in self._jobs.run(work, self._steps(request)))

    def _steps(self, request: pb.ListUndescribedRequest) -> Iterator[Progress]:
        """Describes one batch a step. It asks each time what is missing, as other jobs fill the same table."""
        total = sum(batch.duration for batch in self._looks.ListUndescribed(request))
        yield Progress(total=total)
        tried: set[str] = set()  # so that the job ends even if a content yields nothing to store
        while batches := [each for each in self._looks.ListUndescribed(request) if not tried.issuperset(each.contents)]:
            self._describe(request.table, batches[0].contents)
            tried.update(batches[0].contents)
            total = max(total, batches[0].total)
            yield Progress(done=total - sum(batch.duration for batch in batches[1:]), total=total)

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


def marked_videos(shards: Shards, options: SimilarOptions) -> dict[str, Video]:
    marks = [*options.liked, *options.unliked]
    if max(len(options.liked), len(options.unliked)) > MAX_MARKS:
        raise InvalidInputError(f"Give up to {MAX_MARKS} marks of each kind.", "TOO_MANY_MARKS")
    videos = ShardedIndex(shards).named(mark.video for mark in marks) if marks else {}
    for mark in marks:
        if mark.video not in videos:
            raise NotFoundError(f"The library has no video named {mark.video}, which is marked.", "NO_VIDEO")
        _check_start(f"The marked video {mark.video}", mark.range.start, videos[mark.video].summary.duration)
    return videos


def _default_by(header: media_pb2.Header, whole: bool) -> list[str]:
    """A clip is described in both ways, as it is known only afterwards whether it has several shots."""
    if header.kind == media_pb2.MEDIA_KIND_SOUND:
        return ["sound"]
    return [_SHOTS_DESCRIPTOR] if whole else [BY_SHOTS, _SHOTS_DESCRIPTOR]


def _spans_a_cut(facet: Facet, cuts: Sequence[float]) -> bool:
    """The number of looks does not tell, as a long shot gets one for each minute."""
    return len(facet.looks) > 1 and any(facet.looks[0].end <= cut <= facet.looks[-1].start for cut in cuts)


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
