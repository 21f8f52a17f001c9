"""Lists, looks up, changes and removes the entries of a library."""

import glob
import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import islice
from pathlib import Path

from clipmatch._client import convert, uploads
from clipmatch._client.session import Session
from clipmatch.buckets.presence import Lookups, OnUnknown
from clipmatch.errors import NotFoundError
from clipmatch.records import Filter, Video
from clipmatch.v1 import gateway_pb2 as pb
from clipmatch.v1 import video_pb2

_FIRST_PAGE, _PAGE = 10, 1000  # videos; many callers only want to know whether there are any

_logger = logging.getLogger("clipmatch")


def videos(
    session: Session, where: Filter | None = None, on_unknown: OnUnknown = lambda bucket, cause: None
) -> Iterator[Video]:
    request = pb.ListVideosRequest(
        collection=session.collection, filter=convert.filter_message(where), page_size=_FIRST_PAGE
    )
    return (video for page in _pages(session, request) for video in _converted(page, Lookups(on_unknown)))


def _converted(page: Iterable[video_pb2.Video], lookups: Lookups) -> Iterator[Video]:
    for message in page:
        with lookups.shared():
            video = convert.video(message)
        yield video


def missing(session: Session, where: Filter | None = None) -> list[Video]:
    """The replaced ones come first, since removing a name takes those that were replaced under it along."""
    where = where or Filter()
    replaced = videos(session, replace(where, replaced=True))
    unknown: dict[str, str] = {}
    listed = videos(session, replace(where, replaced=False), unknown.__setitem__)
    found = [*replaced, *(video for video in listed if video.file_missing)]
    for bucket, cause in unknown.items():
        _logger.warning(
            "s3://%s: warning: its objects cannot be checked, so none counts as missing. %s.", bucket, cause
        )
    return found


def with_content(session: Session, content_hash: str) -> list[video_pb2.Video]:
    request = pb.ListVideosRequest(collection=session.collection, content_hash=content_hash)
    return [video for page in _pages(session, request) for video in page]


def _pages(session: Session, request: pb.ListVideosRequest) -> Iterator[Iterable[video_pb2.Video]]:
    while True:
        page = session.call(lambda stub: stub.ListVideos(request))
        yield page.videos
        if not page.next_page_token:
            return
        request.page_token, request.page_size = page.next_page_token, _PAGE


def get(session: Session, name: str | os.PathLike[str]) -> Video:
    if video := _named(session, name):
        return video
    namesakes = _namesakes(session, name)
    # A file that exists here means itself, never its namesake from another folder.
    if len(namesakes) != 1 or Path(name).exists():
        raise _not_found(namesakes)
    return namesakes[0]


def update(
    session: Session,
    name: str | os.PathLike[str],
    *,
    labels: Mapping[str, str] | None = None,
    recorded_at: datetime | None = None,
) -> Video:
    entry = convert.entry_message(get(session, name).name, labels or {}, recorded_at)
    return convert.video(update_entry(session, entry).video)


def remove(session: Session, name: str | os.PathLike[str]) -> Video:
    if not (video := _named(session, name)):
        raise _not_found(_namesakes(session, name))
    request = pb.RemoveVideoRequest(collection=session.collection, name=video.name)
    with suppress(NotFoundError):  # an attempt whose answer was lost has removed it
        session.call(lambda stub: stub.RemoveVideo(request))
    return video


def purge(session: Session) -> None:
    request = pb.RemoveVideoRequest(collection=session.collection, purge=True)
    session.call(lambda stub: stub.RemoveVideo(request))


def _named(session: Session, name: str | os.PathLike[str]) -> Video | None:
    for exact in dict.fromkeys((os.fspath(name), uploads.name_of(name))):
        if held := look_up(session, convert.text(exact)):
            return convert.video(held)
    return None


def _namesakes(session: Session, name: str | os.PathLike[str]) -> list[Video]:
    return list(islice(videos(session, Filter(glob.escape(os.fspath(name)))), 3))


def look_up(session: Session, name: str) -> video_pb2.Video | None:
    request = pb.GetVideoRequest(collection=session.collection, name=name)
    with suppress(NotFoundError):
        return session.call(lambda stub: stub.GetVideo(request)).video
    return None


def update_entry(session: Session, entry: video_pb2.Entry, move: pb.Move | None = None) -> pb.UpdateVideoResponse:
    request = pb.UpdateVideoRequest(collection=session.collection, entry=entry, move=move)
    return session.call(lambda stub: stub.UpdateVideo(request))


def _not_found(namesakes: list[Video]) -> NotFoundError:
    remedy = (
        f"did you mean {' or '.join(video.name for video in namesakes)}?"
        if namesakes
        else "`clipmatch list` shows them."
    )
    return NotFoundError(f"The library has no video of this name; {remedy}")
