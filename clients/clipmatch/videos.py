"""The SDK's methods for a library's entries. All its other methods build on these."""

import glob
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import TypeVar

from clipmatch import convert, uploads
from clipmatch.errors import NotFoundError
from clipmatch.records import Filter, Video
from clipmatch.rpc.connection import Connection
from clipmatch.v1 import gateway_pb2 as pb
from clipmatch.v1 import video_pb2
from clipmatch.v1.gateway_pb2_grpc import GatewayServiceStub

T = TypeVar("T")

_FIRST_PAGE, _PAGE = 10, 1000  # videos; many callers only want to know whether there are any


class VideoMethods:
    def __init__(
        self, connection: Connection, collection: str, timeout: float | None, embedded: ExitStack | None = None
    ) -> None:
        self._connection = connection
        self._collection = collection
        self._timeout = timeout
        self._embedded = embedded

    def videos(self, where: Filter | None = None, *, timeout: float | None = None) -> Iterator[Video]:
        """The library's videos, by name. The timeout holds for each page."""
        request = pb.ListVideosRequest(
            collection=self._collection, filter=convert.filter_message(where), page_size=_FIRST_PAGE
        )
        while True:
            page = self._call(lambda stub: stub.ListVideos(request), timeout)
            yield from map(convert.video, page.videos)
            if not page.next_page_token:
                return
            request.page_token, request.page_size = page.next_page_token, _PAGE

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
            self._call(lambda stub: stub.RemoveVideo(request), timeout)
        return video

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
            return self._call(lambda stub: stub.GetVideo(request), timeout).video
        return None

    def _update(self, entry: video_pb2.Entry, timeout: float | None) -> Video:
        request = pb.UpdateVideoRequest(collection=self._collection, entry=entry)
        return convert.video(self._call(lambda stub: stub.UpdateVideo(request), timeout).video)

    def _call(self, start: Callable[[GatewayServiceStub], T], timeout: float | None) -> T:
        return self._connection.call(start, self._timeout if timeout is None else timeout)

    def _stream(self, start: Callable[[GatewayServiceStub], Iterable[T]], timeout: float | None) -> Generator[T]:
        return self._connection.stream(start, self._timeout if timeout is None else timeout)


def _not_found(namesakes: list[Video]) -> NotFoundError:
    remedy = (
        f"did you mean {' or '.join(video.name for video in namesakes)}?"
        if namesakes
        else "`clipmatch list` shows them."
    )
    return NotFoundError(f"The library has no video of this name; {remedy}")
