"""Live streams and recorded channels."""

import os
from collections.abc import Callable, Generator
from dataclasses import replace
from datetime import datetime
from importlib.util import find_spec

from clipmatch._client import convert, entries
from clipmatch._client.session import Session
from clipmatch.errors import PreconditionError
from clipmatch.monitoring import recordings
from clipmatch.monitoring.records import CHANNEL, Airing, Missed, NotRecorded
from clipmatch.monitoring.watching import Watch
from clipmatch.records import Filter, MatchBy, Video
from clipmatch.v1.match_pb2 import MatchOptions


def watch(
    session: Session,
    source: str | os.PathLike[str],
    *,
    by: MatchBy | None = None,
    where: Filter | None,
    recorded_at: datetime | None,
    wait: float,
    on_drop: Callable[[str], None],
    on_notice: Callable[[str], None],
) -> Generator[Airing | Missed, None, None]:
    if not find_spec("av"):
        raise PreconditionError("Watching needs PyAV: install clipmatch-client[watch].", "NO_PYAV")
    options = MatchOptions(
        collection=session.collection, filter=convert.filter_message(where), by=convert.by_message(by)
    )
    watching = Watch(
        os.fspath(source), options, recorded_at=recorded_at, wait=wait, on_drop=on_drop, on_notice=on_notice
    )
    return watching.events(session.connection, session.timeout)


def not_recorded(session: Session, where: Filter | None = None) -> list[NotRecorded]:
    where = where or Filter()
    at_any_time = recordings.dated(replace(where, recorded_after=None, recorded_before=None))
    channels = recordings.by_channel(entries.videos(session, at_any_time))
    if CHANNEL in where.labels:
        channels.setdefault(where.labels[CHANNEL], [])
    return [gap for channel, videos in channels.items() for gap in recordings.not_recorded(channel, videos, where)]


def recordings_before(session: Session, moment: datetime, where: Filter | None = None) -> list[Video]:
    begun = entries.videos(session, replace(where or Filter(), recorded_before=moment))
    return sorted((video for video in begun if recordings.end_of(video) <= moment.astimezone()), key=recordings.end_of)
