"""Adds a file to a library."""

from collections.abc import Generator, Mapping
from contextlib import closing
from datetime import datetime
from typing import IO, cast

from clipmatch._client import concepts, convert, entries, identity, moves, origins, queries, uploads
from clipmatch._client.origins import SourceFile
from clipmatch._client.reading import CheckedReader
from clipmatch._client.results import OnProgress, records_of
from clipmatch._client.session import Session
from clipmatch._client.uploads import File
from clipmatch._util.file_state import FileState
from clipmatch.buckets import S3Object
from clipmatch.buckets.presence import Lookups
from clipmatch.errors import InvalidInputError, reading
from clipmatch.records import Added, Match, Matches, Program, Report, Status, Video
from clipmatch.v1 import gateway_pb2 as pb
from clipmatch.v1 import video_pb2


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
    if not (source := identity.source_file(uploads.whole(file))):
        identity.describe_upload(options.entry)
        return _send(session, file, options, on_progress)
    lookups = Lookups()
    if isinstance(source, S3Object):  # it has just been seen, so its video's `file_missing` costs no request
        lookups.present.add((source.bucket, source.key))
    with lookups.shared():
        return _add_source(session, file, source, options, on_progress)


def _add_source(
    session: Session, file: File, source: SourceFile, options: pb.AddOptions, on_progress: OnProgress | None
) -> Added:
    entry = options.entry
    if isinstance(file, Program):
        entry.name = entry.name or f"{source.name}#{file.number}"
    state = identity.describe_file(entry, source)
    may_skip = not (options.search or options.replace)
    moved = None
    if may_skip and (held := _unchanged(session, entry, state)):
        added = Added(convert.video(held), Matches())
    elif may_skip and not isinstance(file, Program) and (moved := moves.recognise(session, entry, source, state)):
        added = Added(convert.video(moved.video), Matches())
    else:
        added = _send_file(session, file, source, options, on_progress)
        if moved := moves.claim(session, entry, added.video.content_hash):
            added = added._replace(video=convert.video(moved.video))
    former = origins.file_at(moved.former_origin) if moved else None
    concepts.detach_lost_subtitles(session, added.video, [source, *filter(None, [former])])
    concepts.attach_subtitles_beside(session, source, added.video)
    return added


def _unchanged(session: Session, entry: video_pb2.Entry, state: FileState) -> video_pb2.Video | None:
    """The video of a file that is as it was when it was added, with any new labels and time."""
    held = entries.look_up(session, entry.name)
    if not (held and origins.is_same_place(held.entry.origin, entry.origin) and identity.stored_state(held) == state):
        return None
    return held if has_facts(held.entry, entry) else entries.update_entry(session, entry).video


def has_facts(held: video_pb2.Entry, given: video_pb2.Entry) -> bool:
    """Whether an entry has the given labels and recording time already."""
    has_labels = all(held.labels.get(key, "") == value for key, value in given.labels.items())
    has_time = held.HasField("recorded_at") and held.recorded_at == given.recorded_at
    return has_labels and (has_time or not given.HasField("recorded_at"))


def _send_file(
    session: Session, file: File, source: SourceFile, options: pb.AddOptions, on_progress: OnProgress | None
) -> Added:
    """Embedded services read a file where it lies, and refuse it if it changes. Then they get a copy of its bytes."""
    if isinstance(source, S3Object):
        return _send_object(session, file, source, options, on_progress)
    if session.embedded:
        try:
            return _send(session, file, options, on_progress)
        except InvalidInputError as error:
            if error.reason != "CHANGED":
                raise
    state = identity.describe_file(options.entry, source)
    with reading(source.name):
        stream = cast(IO[bytes], CheckedReader(source, state))
    with stream:
        return _send(
            session, Program(stream, file.number) if isinstance(file, Program) else stream, options, on_progress
        )


def _send_object(
    session: Session, file: File, source: S3Object, options: pb.AddOptions, on_progress: OnProgress | None
) -> Added:
    """Only one version of an object is ever read. If another has taken its place meanwhile, that one is sent."""

    def send(version: S3Object) -> Added:
        identity.describe_file(options.entry, version)
        sent = Program(version, file.number) if isinstance(file, Program) else version
        return _send(session, sent, options, on_progress)

    try:
        return send(source)
    except InvalidInputError as error:
        if error.reason != "CHANGED":
            raise
    with reading(source.name):
        newer = source.pinned()
    return send(newer)


def _send(session: Session, file: File, options: pb.AddOptions, on_progress: OnProgress | None) -> Added:
    def responses() -> Generator[pb.AddVideoResponse]:
        with closing(queries.ask(session, lambda gateway: gateway.AddVideo, pb.AddVideoRequest, options, file)) as call:
            for response in call:
                if response.HasField("replaced"):
                    replaced.append(response.replaced)
                yield response

    replaced: list[video_pb2.Video] = []
    *found, video = records_of(responses(), on_progress)
    for each in replaced:
        moves.rehome(session, options.entry.name, each)
    matches = Matches(record for record in found if isinstance(record, Match))
    matches.incomplete = tuple(cause for record in found if isinstance(record, Report) for cause in record.incomplete)
    return Added(video, matches)
