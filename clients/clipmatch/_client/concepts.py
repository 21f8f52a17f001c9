"""Concept queries, and the annotations and subtitles that they search."""

import glob
import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

from clipmatch._client import convert, entries, origins, uploads
from clipmatch._client.session import Session
from clipmatch._util import text_files
from clipmatch.buckets import S3Object, listing
from clipmatch.concepts import subtitles
from clipmatch.concepts.annotations import read_annotations
from clipmatch.concepts.expression import parse
from clipmatch.concepts.records import Annotation, Attachment, Concept, Findings
from clipmatch.errors import InvalidInputError, NotFoundError
from clipmatch.records import Filter, Video
from clipmatch.v1 import concepts_pb2 as pb

T = TypeVar("T")
Name = str | os.PathLike[str]

_logger = logging.getLogger("clipmatch")


def find(session: Session, expression: str, *, where: Filter | None = None, limit: int | None = None) -> Findings:
    expression = convert.text(expression)
    parse(expression)
    request = pb.FindRangesRequest(
        collection=session.collection, expression=expression, filter=convert.filter_message(where), limit=_most(limit)
    )
    return convert.findings(expression, session.gather(lambda stub: stub.FindRanges(request)))


def concepts(
    session: Session,
    prefix: str = "",
    *,
    source: str = "",
    where: Filter | None = None,
    limit: int | None = None,
) -> list[Concept]:
    request = pb.ListConceptsRequest(
        collection=session.collection,
        prefix=convert.text(prefix),
        source=convert.text(source),
        filter=convert.filter_message(where),
        limit=_most(limit),
    )
    pages = session.gather(lambda stub: stub.ListConcepts(request))
    return [convert.concept(each) for page in pages for each in page.concepts]


def annotate(session: Session, file: Name, *, video: Name | None = None, encoding: str = "UTF-8") -> list[Attachment]:
    path = uploads.absolute(file)
    given = entries.get(session, video) if video else None

    @cache
    def video_of(name: str) -> Video:
        if name:
            with text_files.at(name):
                return _video_near(session, name, path.parent)
        if given is None:
            raise text_files.refusal("it does not say which video it is about; name one, as with --video")
        return given

    with text_files.at(os.fspath(file)):
        text = text_files.read_text(path, encoding)
        if path.suffix.lower() in subtitles.SUFFIXES:
            by_video = {video_of("").name: subtitles.on_clock_of(video_of(""), subtitles.read_subtitles(text))}
        else:
            by_video = read_annotations(text, video_of)
        if not any(by_video.values()):
            raise text_files.refusal("it holds no annotations or subtitles")
    return _replace(session, convert.text(str(path)), by_video, given)


def attach(session: Session, video: Name, name: str, annotations: Iterable[Annotation]) -> Attachment:
    return _store_attachment(session, entries.get(session, video).name, convert.text(name), annotations)


def detach(session: Session, name: Name, *, video: Name | None = None) -> list[Attachment]:
    names = {convert.text(os.fspath(name)), convert.text(str(uploads.absolute(name)))}
    held = _attached(session, names, entries.get(session, video) if video else None)
    if not held:
        raise NotFoundError("Nothing is attached under this name; `clipmatch annotate --list` shows what is.")
    for each in held:
        _store_attachment(session, each.video, each.name, ())
    return held


def attachments(session: Session, where: Filter | None = None) -> list[Attachment]:
    request = pb.ListAttachmentsRequest(collection=session.collection, filter=convert.filter_message(where))
    pages = session.gather(lambda stub: stub.ListAttachments(request))
    return [convert.attachment(each) for page in pages for each in page.attachments]


def attach_subtitles_beside(session: Session, file: origins.SourceFile, video: Video) -> None:
    """The video is stored by now, so a file that cannot be read is only warned of."""
    beside: Sequence[Path | S3Object] = ()
    if isinstance(file, S3Object):
        beside = listing.subtitles_beside(file)
    elif isinstance(file, origins.LocalFile):
        beside = subtitles.beside(file.path)
    for path in beside:
        try:
            cues = subtitles.on_clock_of(video, subtitles.read_subtitles(text_files.read_text(path, "UTF-8")))
            _store_attachment(session, video.name, convert.text(str(path)), cues)
        except (InvalidInputError, NotFoundError) as error:
            _logger.warning("%r: warning: these subtitles are left out: %s", str(path), error)


def detach_lost_subtitles(session: Session, video: Video, files: Sequence[origins.SourceFile]) -> None:
    """Drops the subtitles that lay beside the video's file, in its present or its former place, and have gone."""
    request = pb.ListAttachmentsRequest(collection=session.collection, video=video.name)
    stems = tuple(f"{os.path.splitext(file.name)[0]}." for file in files)  # noqa: PTH122 (it may be a URL)
    with suppress(NotFoundError):  # the video has been removed meanwhile
        for page in session.gather(lambda stub: stub.ListAttachments(request)):
            for name in (each.name for each in page.attachments):
                is_beside = any(name.startswith(stem) and os.sep not in name.removeprefix(stem) for stem in stems)
                if is_beside and name.lower().endswith(subtitles.SUFFIXES) and origins.file_named(name).is_missing():
                    _store_attachment(session, video.name, name, ())


def _video_near(session: Session, name: str, folder: Path) -> Video:
    """A path in a file counts from that file's folder first."""
    try:
        return entries.get(session, folder / name)
    except NotFoundError:
        return entries.get(session, name)


def _replace(
    session: Session, name: str, by_video: Mapping[str, Sequence[Annotation]], only: Video | None
) -> list[Attachment]:
    # Identical files share their attachments, so their rows are joined, and none undoes what another was given.
    before = [each.video for each in _attached(session, {name}, only)]
    content = {video: entries.get(session, video).content_hash for video in dict.fromkeys([*by_video, *before])}
    rows: dict[str, list[Annotation]] = {}
    for video, key in content.items():
        rows.setdefault(key, []).extend(by_video.get(video, ()))
    stored = [_store_attachment(session, video, name, rows[key]) for video, key in content.items()]
    return stored[: len(by_video)]


def _attached(session: Session, names: set[str], video: Video | None) -> list[Attachment]:
    held = attachments(session, Filter(glob.escape(video.name)) if video else None)
    return [each for each in held if each.name in names and (video is None or each.video == video.name)]


def _store_attachment(session: Session, video: str, name: str, annotations: Iterable[Annotation]) -> Attachment:
    request = pb.AttachRequest(
        collection=session.collection, video=video, name=name, annotations=map(convert.annotation_message, annotations)
    )
    return convert.attachment(session.call(lambda stub: stub.Attach(request)).attachment)


def _most(limit: int | None) -> int:
    if limit is not None and limit < 1:
        raise InvalidInputError("A limit must be 1 or more.", "BAD_LIMIT")
    return min(limit or 0, 1 << 62)
