"""Adds a file to a library."""

from collections.abc import Mapping
from datetime import datetime

from clipmatch._client import concepts, convert, entries, identity, queries
from clipmatch._client.results import OnProgress, records_of
from clipmatch._client.session import Session
from clipmatch._client.uploads import File
from clipmatch.records import Added, Match, Status, Video
from clipmatch.v1 import gateway_pb2 as pb


def add(
    session: Session,
    file: File,
    *,
    name: str = "",
    labels: Mapping[str, str] | None = None,
    recorded_at: datetime | None = None,
    replace: bool = False,
    on_progress: OnProgress | None = None,
) -> Video:
    options = pb.AddOptions(entry=convert.entry_message(name, labels or {}, recorded_at), replace=replace)
    return _add(session, file, options, on_progress).video


def add_and_search(
    session: Session,
    file: File,
    *,
    name: str = "",
    labels: Mapping[str, str] | None = None,
    recorded_at: datetime | None = None,
    replace: bool = False,
    on_progress: OnProgress | None = None,
) -> Added:
    entry = convert.entry_message(name, labels or {}, recorded_at)
    return _add(session, file, pb.AddOptions(entry=entry, replace=replace, search=True), on_progress)


def status(session: Session) -> Status:
    request = pb.GetStatusRequest(collection=session.collection)
    return convert.status(session.call(lambda stub: stub.GetStatus(request)))


def _add(session: Session, file: File, options: pb.AddOptions, on_progress: OnProgress | None) -> Added:
    added = _store(session, file, options, on_progress)
    concepts.attach_subtitles_beside(session, file, added.video)
    return added


def _store(session: Session, file: File, options: pb.AddOptions, on_progress: OnProgress | None) -> Added:
    entry = options.entry
    size_bytes = identity.identify(entry, file)
    if size_bytes is not None and (held := entries.look_up(session, entry.name)):
        if identity.is_unchanged(entry, size_bytes, held) and not (options.search or options.replace):
            annotated = entry.labels or entry.HasField("recorded_at")
            return Added(entries.update_entry(session, entry) if annotated else convert.video(held), ())
        if held.entry.origin == entry.origin:
            entry.CopyFrom(identity.with_annotations_of(held.entry, entry))
    *found, video = records_of(
        queries.ask(session, lambda gateway: gateway.AddVideo, pb.AddVideoRequest, options, file), on_progress
    )
    return Added(video, tuple(record for record in found if isinstance(record, Match)))
