"""Asks several collections as one. Each is a shard of the query, and the query goes on without one that fails."""

import base64
import contextvars
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import TypeVar

import grpc
from google.protobuf.message import Message

from clipmatch import errors
from clipmatch.rpc.scope import Scope, current_scope
from clipmatch.rpc.status import OVERLOADED, UNREACHABLE, error_of
from clipmatch.v1 import index_pb2 as pb
from clipmatch.v1.gateway_pb2 import ListVideosRequest, ListVideosResponse
from clipmatch.v1.index_pb2_grpc import IndexServiceStub
from clipmatch.v1.video_pb2 import Video
from clipmatch_services.common import collection_names
from clipmatch_services.common.wiring import Wiring

MAX_CALLS_AT_ONCE = 4  # of one query to one group of index replicas, whose queues would refuse many more
_RETRY_PAUSES = (0.05, 0.2)  # seconds; the next replica may be alive
# Any other error is the query's own, and would be the same for every shard.
_SHARD_FAILURES = (errors.UnavailableError, errors.ExhaustedError, errors.PreconditionError)

T = TypeVar("T")
Request = TypeVar("Request", bound=Message)


def addressed(request: Request, collection: str) -> Request:
    """A copy of a request, for one collection."""
    copy = type(request)()
    copy.CopyFrom(request)
    getattr(copy, "table", copy).collection = collection  # type: ignore[union-attr]
    return copy


def page_token(name: str) -> str:
    """The token of the page of videos that begins after a name. It holds for any collection."""
    return base64.b64encode(name.encode()).decode()


class Shards:
    """The collections of one query, by their exact names. Only the gateway may expand a pattern: it knows the token."""

    def __init__(self, wiring: Wiring, selector: str) -> None:
        self.names = collection_names.items(selector)
        self.channel = wiring.channel("index")
        self.failures: dict[str, errors.ClipmatchError] = {}
        self._groups = wiring.index_groups

    @property
    def are_several(self) -> bool:
        return len(self.names) > 1

    @property
    def alive(self) -> list[str]:
        return [name for name in self.names if name not in self.failures]

    def each(self, ask: Callable[[str], T], among: Iterable[str] | None = None) -> dict[str, T]:
        """The answer of each collection that has not failed, in order. It raises once all have."""
        if not self.are_several:
            return {name: ask(name) for name in (self.names if among is None else among)}
        wanted = [name for name in (self.names if among is None else among) if name not in self.failures]
        by_group = defaultdict(list)
        for name in wanted:
            by_group[collection_names.group_of(name, self._groups)].append(name)
        runs = [names[first::MAX_CALLS_AT_ONCE] for names in by_group.values() for first in range(MAX_CALLS_AT_ONCE)]
        answers: dict[str, T] = {}
        with ThreadPoolExecutor(len(runs) or 1, "clipmatch-shard") as pool:
            started = [pool.submit(contextvars.copy_context().run, self._ask_in_turn, ask, run) for run in runs if run]
            for future in started:
                answers |= future.result()
        if not self.alive:
            raise self.failures[self.names[0]]
        return {name: answers[name] for name in wanted if name in answers}

    def require_all(self) -> None:
        """For an answer that has no way to say that it is incomplete."""
        for name, failure in self.failures.items():
            raise type(failure)(f"The collection {name} cannot be read. {failure}", failure.reason)

    def incomplete(self) -> list[str]:
        """One sentence for each cause."""
        by_cause = defaultdict(list)
        for name, failure in sorted(self.failures.items()):
            by_cause[str(failure)].append(name)
        return [
            f"The collection {names[0]} could not be searched. {cause}"
            if len(names) == 1
            else f"The collections {', '.join(names)} could not be searched. {cause}"
            for cause, names in by_cause.items()
        ]

    def _ask_in_turn(self, ask: Callable[[str], T], names: Sequence[str]) -> dict[str, T]:
        answers = {}
        for at, name in enumerate(names):
            try:
                answers[name] = _retried(ask, name)
            except _SHARD_FAILURES as failure:
                if failure.reason == UNREACHABLE:  # the rest are on the same replicas
                    self.failures |= dict.fromkeys(names[at:], failure)
                    break
                self.failures[name] = failure
        return answers


def _retried(ask: Callable[[str], T], name: str) -> T:
    scope, pauses = current_scope.get() or Scope(), iter(_RETRY_PAUSES)
    while True:
        try:
            return ask(name)
        except grpc.RpcError as failure:
            scope.sleep(0)  # a call that was cancelled looks like one that broke
            error = error_of(failure, "the index")
        if error.reason not in (UNREACHABLE, OVERLOADED) or (pause := next(pauses, None)) is None:
            raise error
        scope.sleep(pause)


class ShardedIndex:
    """Stands in for the index service, in the calls that read videos. Identical files are one content in any shard."""

    def __init__(self, shards: Shards) -> None:
        self.shards = shards
        self._index = IndexServiceStub(shards.channel)
        self._holders: defaultdict[str, set[str]] = defaultdict(set)  # the collections of each content seen so far

    def named(self, names: Iterable[str]) -> dict[str, Video]:
        """The video of each name that there is. A name must mean the same footage wherever it occurs."""
        wanted, videos = set(names), dict[str, Video]()
        request = pb.LookUpVideosRequest(names=wanted)
        found = self.shards.each(lambda shard: self._index.LookUpVideos(addressed(request, shard)))
        for video in self._noted(video for response in found.values() for video in response.videos):
            first = videos.setdefault(video.entry.name, video)
            if first.header.content_hash != video.header.content_hash:
                raise errors.InvalidInputError(
                    f"{first.collection} and {video.collection} have different videos named {video.entry.name}. "
                    "Name only one of these collections.",
                    "AMBIGUOUS_NAME",
                )
        if wanted - videos.keys():
            self.shards.require_all()
        return videos

    def ListVideos(self, request: ListVideosRequest) -> ListVideosResponse:  # noqa: N802
        pages = list(self.shards.each(lambda shard: self._index.ListVideos(addressed(request, shard))).values())
        videos = self._noted(chain.from_iterable(page.videos for page in pages))
        # Past the end of a full page, that collection's videos would be missing from among the others.
        last = min((page.videos[-1].entry.name for page in pages if page.next_page_token), default=None)
        kept = sorted((video for video in videos if last is None or video.entry.name <= last), key=_place)
        size = max(len(page.videos) for page in pages) if last is not None else request.page_size
        if 0 < size < len(kept) and kept[size - 1].entry.name != kept[-1].entry.name:
            last = kept[size - 1].entry.name
            kept = [video for video in kept if video.entry.name <= last]  # namesakes stay on one page
        return ListVideosResponse(videos=kept, next_page_token="" if last is None else page_token(last))

    def ReadChunks(self, request: pb.ReadChunksRequest) -> Iterator[pb.ReadChunksResponse]:  # noqa: N802
        """For contents that an earlier answer has named."""
        requests: defaultdict[str, pb.ReadChunksRequest] = defaultdict(pb.ReadChunksRequest)
        for wanted in request.ranges:
            if holders := self._holders[wanted.id] - self.shards.failures.keys():
                requests[min(holders)].ranges.append(wanted)

        def read(shard: str) -> list[pb.ReadChunksResponse]:
            own = pb.ReadChunksRequest(collection=shard, ranges=requests[shard].ranges, pictures=request.pictures)
            return list(self._index.ReadChunks(own))

        return chain.from_iterable(self.shards.each(read, list(requests)).values())

    def joined(self, contents: Iterable[pb.Content]) -> dict[str, pb.Content]:
        """Each content once, with its videos in every collection."""
        videos: defaultdict[str, list[Video]] = defaultdict(list)
        for content in contents:
            videos[content.id] += self._noted(content.videos)
        return {key: pb.Content(id=key, videos=sorted(videos[key], key=_place)) for key in videos}

    def _noted(self, videos: Iterable[Video]) -> list[Video]:
        noted = list(videos)
        for video in noted:
            self._holders[video.header.content_hash].add(video.collection)
        return noted


def _place(video: Video) -> tuple[str, str]:
    return video.entry.name, video.collection
