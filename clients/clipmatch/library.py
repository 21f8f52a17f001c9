"""The SDK: one library, embedded or on a server."""

import glob
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any, Self

from clipmatch import convert, entries, uploads
from clipmatch.concepts.sdk import ConceptMethods
from clipmatch.errors import NotFoundError
from clipmatch.monitoring.sdk import MonitoringMethods
from clipmatch.peers.sdk import SharingMethods
from clipmatch.records import Added, Filter, InLibrary, Match, Shot, Source, Status, Video
from clipmatch.results import OnProgress, Results, records_of, saving_pictures
from clipmatch.rpc.connection import Connection
from clipmatch.similar import SimilarMethods
from clipmatch.storyboard import Keyframe, Storyboard
from clipmatch.uploads import File
from clipmatch.v1 import gateway_pb2 as pb
from clipmatch.v1 import match_pb2, video_pb2
from clipmatch.v1.gateway_pb2_grpc import GatewayServiceStub
from clipmatch.v1.storyboard_pb2 import ReadStoryboardRequest, StoryboardOptions

Query = File | InLibrary


class Library(ConceptMethods, MonitoringMethods, SharingMethods, SimilarMethods):
    """Made by `clipmatch.open` or `clipmatch.connect`, and safe to share between threads.

    Every `timeout` is in seconds, includes retries, and defaults to the library's own.
    """

    def __init__(
        self, connection: Connection, collection: str, timeout: float | None, embedded: ExitStack | None = None
    ) -> None:
        self._connection = connection
        self._collection = collection
        self._timeout = timeout
        self._embedded = embedded

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Cancels any calls that are still running, and stops embedded services."""
        self._connection.close()
        if self._embedded:
            self._embedded.close()

    def add(
        self,
        file: File,
        *,
        name: str = "",
        labels: Mapping[str, str] | None = None,
        recorded_at: datetime | None = None,
        replace: bool = False,
        on_progress: OnProgress | None = None,
        timeout: float | None = None,
    ) -> Video:
        """Stores a video, image or sound, and returns once it is durable and searchable.

        A path is named by itself, and skipped unread if it has not changed; bytes and file objects need a `name`.
        `replace` allows other content under a name that was added from elsewhere.
        Subtitles that lie beside a path, as film.srt does beside film.mp4, are attached to the video.
        """
        options = pb.AddOptions(entry=convert.entry_message(name, labels or {}, recorded_at), replace=replace)
        return self._add(file, options, on_progress, timeout).video

    def add_and_search(
        self,
        file: File,
        *,
        name: str = "",
        labels: Mapping[str, str] | None = None,
        recorded_at: datetime | None = None,
        replace: bool = False,
        on_progress: OnProgress | None = None,
        timeout: float | None = None,
    ) -> Added:
        """Adds a file as `add` does, and returns its occurrences in the other videos too, from one decode."""
        entry = convert.entry_message(name, labels or {}, recorded_at)
        return self._add(file, pb.AddOptions(entry=entry, replace=replace, search=True), on_progress, timeout)

    def search(
        self,
        clip: Query,
        *,
        start: float = 0,
        end: float | None = None,
        where: Filter | None = None,
        on_progress: OnProgress | None = None,
        timeout: float | None = None,
    ) -> Results[Match]:
        """Every occurrence of a clip or a still image, best first. `start` and `end` choose a part of the clip."""
        options = self._match_options(start, end, where)
        return Results(self._ask(lambda stub: stub.Search, pb.SearchRequest, options, clip, on_progress, timeout))

    def trace(
        self,
        edit: Query,
        *,
        start: float = 0,
        end: float | None = None,
        where: Filter | None = None,
        on_progress: OnProgress | None = None,
        timeout: float | None = None,
    ) -> Results[Source]:
        """The source of each stretch of an edit, in the edit's order. Stretches with no source are left out."""
        options = self._match_options(start, end, where)
        return Results(self._ask(lambda stub: stub.Trace, pb.TraceRequest, options, edit, on_progress, timeout))

    def shots(
        self,
        video: Query,
        *,
        pictures: str | os.PathLike[str] | None = None,
        on_progress: OnProgress | None = None,
        timeout: float | None = None,
    ) -> Results[Shot]:
        """The shots of a video, in order. Its keyframes, contact sheets and slices go into the folder `pictures`."""
        options = pb.ShotsOptions(collection=self._collection, illustrate=bool(pictures))
        records = self._ask(lambda stub: stub.FindShots, pb.FindShotsRequest, options, video, on_progress, timeout)
        return Results(saving_pictures(records, Path(pictures)) if pictures else records)

    def storyboard(
        self, video: Query, *, start: float = 0, end: float | None = None, timeout: float | None = None
    ) -> Storyboard:
        """The shots and keyframes of a stretch of a video."""
        options = StoryboardOptions(collection=self._collection, range=convert.range_message(start, end))
        records = self._ask(lambda stub: stub.ReadStoryboard, ReadStoryboardRequest, options, video, None, timeout)
        found: Results[Any] = Results(records)
        shots = tuple(each for each in found if isinstance(each, Shot))
        return Storyboard(found.report.query, shots, tuple(each for each in found if isinstance(each, Keyframe)))

    def videos(self, where: Filter | None = None, *, timeout: float | None = None) -> Iterator[Video]:
        """The library's videos, by name. The timeout holds for each page."""
        request = pb.ListVideosRequest(
            collection=self._collection, filter=convert.filter_message(where), page_size=1000
        )
        while True:
            page = self._connection.call(lambda stub: stub.ListVideos(request), self._limit(timeout))
            yield from map(convert.video, page.videos)
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def get(self, name: str | os.PathLike[str], *, timeout: float | None = None) -> Video:
        """The video of this name, or added from this path, or the only one with this file name."""
        if video := self._named(name, timeout):
            return video
        namesakes = self._namesakes(name, timeout)
        # A file that exists here means itself, never its namesake from another folder.
        if len(namesakes) != 1 or Path(name).exists():
            raise _not_found(namesakes)
        return namesakes[0]

    def update(
        self,
        name: str | os.PathLike[str],
        *,
        labels: Mapping[str, str] | None = None,
        recorded_at: datetime | None = None,
        timeout: float | None = None,
    ) -> Video:
        """Sets some labels, an empty value removing one, and the recording time. The rest is kept."""
        entry = convert.entry_message(self.get(name, timeout=timeout).name, labels or {}, recorded_at)
        return self._update(entry, timeout)

    def remove(self, name: str | os.PathLike[str], *, timeout: float | None = None) -> Video:
        """Takes a video out of the library, and returns it as it was. Its file is left alone.

        It takes the whole name or the path: a bare file name could mean another folder's video.
        """
        if not (video := self._named(name, timeout)):
            raise _not_found(self._namesakes(name, timeout))
        request = pb.RemoveVideoRequest(collection=self._collection, name=video.name)
        with suppress(NotFoundError):  # an attempt whose answer was lost has removed it
            self._connection.call(lambda stub: stub.RemoveVideo(request), self._limit(timeout))
        return video

    def status(self, *, timeout: float | None = None) -> Status:
        """Whether each service answers, and how much the collection holds."""
        request = pb.GetStatusRequest(collection=self._collection)
        return convert.status(self._connection.call(lambda stub: stub.GetStatus(request), self._limit(timeout)))

    def _limit(self, timeout: float | None) -> float | None:
        return self._timeout if timeout is None else timeout

    def _named(self, name: str | os.PathLike[str], timeout: float | None) -> Video | None:
        for exact in dict.fromkeys((os.fspath(name), str(uploads.absolute(name)))):
            if held := self._look_up(convert.text(exact), timeout):
                return convert.video(held)
        return None

    def _namesakes(self, name: str | os.PathLike[str], timeout: float | None) -> list[Video]:
        return list(islice(self.videos(Filter(glob.escape(os.fspath(name))), timeout=timeout), 3))

    def _look_up(self, name: str, timeout: float | None) -> video_pb2.Video | None:
        request = pb.GetVideoRequest(collection=self._collection, name=name)
        with suppress(NotFoundError):
            return self._connection.call(lambda stub: stub.GetVideo(request), self._limit(timeout)).video
        return None

    def _update(self, entry: video_pb2.Entry, timeout: float | None) -> Video:
        request = pb.UpdateVideoRequest(collection=self._collection, entry=entry)
        return convert.video(self._connection.call(lambda stub: stub.UpdateVideo(request), self._limit(timeout)).video)

    def _add(self, file: File, options: pb.AddOptions, on_progress: OnProgress | None, timeout: float | None) -> Added:
        added = self._store(file, options, on_progress, timeout)
        self._attach_subtitles_beside(file, added.video, timeout)
        return added

    def _store(
        self, file: File, options: pb.AddOptions, on_progress: OnProgress | None, timeout: float | None
    ) -> Added:
        options.collection = self._collection
        entry = options.entry
        size_bytes = entries.identify(entry, file)
        if size_bytes is not None and (held := self._look_up(entry.name, timeout)):
            if entries.is_unchanged(entry, size_bytes, held) and not (options.search or options.replace):
                annotated = entry.labels or entry.HasField("recorded_at")
                return Added(self._update(entry, timeout) if annotated else convert.video(held), ())
            if held.entry.origin == entry.origin:
                entry.CopyFrom(entries.with_annotations_of(held.entry, entry))
        *found, video = self._ask(lambda stub: stub.AddVideo, pb.AddVideoRequest, options, file, on_progress, timeout)
        return Added(video, tuple(record for record in found if isinstance(record, Match)))

    def _match_options(self, start: float, end: float | None, where: Filter | None) -> match_pb2.MatchOptions:
        return match_pb2.MatchOptions(
            collection=self._collection,
            filter=convert.filter_message(where),
            query_range=convert.range_message(start, end),
        )

    def _ask(
        self,
        method: Callable[[GatewayServiceStub], Callable[[Any], Iterable[Any]]],
        request: Callable[..., object],
        options: Any,
        query: Query,
        on_progress: OnProgress | None,
        timeout: float | None,
    ) -> Generator[Any, None, None]:
        """Sends the options and the query to a streaming method, and yields the records that come back."""
        if isinstance(query, InLibrary):
            options.query_video = self.get(query.name, timeout=timeout).name
        with self._pieces(query) as pieces:
            responses = self._connection.stream(
                lambda stub: method(stub)(uploads.requests(request, options, pieces)), self._limit(timeout)
            )
            with closing(responses):
                yield from records_of(responses, on_progress)

    @contextmanager
    def _pieces(self, query: Query) -> Iterator[uploads.Pieces]:
        if isinstance(query, InLibrary):
            yield lambda: iter(())
        else:
            with uploads.opened(query, by_path=self._embedded is not None) as pieces:
                yield pieces


def _not_found(namesakes: list[Video]) -> NotFoundError:
    remedy = (
        f"did you mean {' or '.join(video.name for video in namesakes)}?"
        if namesakes
        else "`clipmatch list` shows them."
    )
    return NotFoundError(f"The library has no video of this name; {remedy}")
