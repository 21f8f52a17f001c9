"""The methods of `Library` for concepts."""

import glob
import logging
import os
import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import chain, repeat
from pathlib import Path
from typing import TypeVar

from clipmatch import convert, texts, uploads
from clipmatch.concepts import subtitles
from clipmatch.concepts.annotations import read_annotations
from clipmatch.concepts.expression import parse
from clipmatch.concepts.records import Annotation, Attachment, Concept, Finding, Findings, UnknownConcept
from clipmatch.errors import InvalidInputError, NotFoundError
from clipmatch.records import Filter, Video
from clipmatch.v1 import concepts_pb2 as pb
from clipmatch.v1.gateway_pb2_grpc import GatewayServiceStub
from clipmatch.videos import VideoMethods

T = TypeVar("T")
Name = str | os.PathLike[str]

_logger = logging.getLogger("clipmatch")


class ConceptMethods(VideoMethods):
    def find(
        self, expression: str, *, where: Filter | None = None, limit: int | None = None, timeout: float | None = None
    ) -> Findings:
        """The time ranges for which an expression such as `dog AND pan` holds. A fault in it is an ExpressionError."""
        expression = convert.text(expression)
        parse(expression)
        request = pb.FindRangesRequest(
            collection=self._collection, expression=expression, filter=convert.filter_message(where), limit=_most(limit)
        )
        responses = self._gather(lambda stub: stub.FindRanges(request), timeout)
        found = Findings()
        for response in responses:
            videos = chain.from_iterable(map(repeat, response.videos, response.counts))
            times = struct.unpack(f"<{len(response.times) // 8}d", response.times)
            found += map(Finding._make, zip(videos, times[::2], times[1::2], strict=True))
        found.total = responses[0].total
        found.unknown = tuple(
            UnknownConcept(expression[each.start : each.end], each.start, each.end, tuple(each.suggestions))
            for each in responses[0].unknown
        )
        return found

    def concepts(
        self,
        prefix: str = "",
        *,
        source: str = "",
        where: Filter | None = None,
        limit: int | None = None,
        timeout: float | None = None,
    ) -> list[Concept]:
        """The vocabulary of the library, with the concepts that most videos have first."""
        request = pb.ListConceptsRequest(
            collection=self._collection,
            prefix=convert.text(prefix),
            source=convert.text(source),
            filter=convert.filter_message(where),
            limit=_most(limit),
        )
        pages = self._gather(lambda stub: stub.ListConcepts(request), timeout)
        return [Concept(each.name, each.source, each.videos, each.ranges) for page in pages for each in page.concepts]

    def annotate(
        self, file: Name, *, video: Name | None = None, encoding: str = "UTF-8", timeout: float | None = None
    ) -> list[Attachment]:
        """Attaches a file of annotations (CSV, JSON Lines) or subtitles (SRT, WebVTT), in place of what it gave before.

        `video` is for rows that name none. A fault anywhere in the file leaves the library as it was.
        """
        path = uploads.absolute(file)
        given = self.get(video, timeout=timeout) if video else None

        @cache
        def video_of(name: str) -> Video:
            if name:
                with texts.at(name):
                    return self._video_near(name, path.parent, timeout)
            if given is None:
                raise texts.refusal("it does not say which video it is about; name one, as with --video")
            return given

        with texts.at(os.fspath(file)):
            text = texts.read_text(path, encoding)
            if path.suffix.lower() in subtitles.SUFFIXES:
                by_video = {video_of("").name: subtitles.read_subtitles(text)}
            else:
                by_video = read_annotations(text, video_of)
            if not any(by_video.values()):
                raise texts.refusal("it holds no annotations or subtitles")
        return self._replace(convert.text(str(path)), by_video, given, timeout)

    def attach(
        self, video: Name, name: str, annotations: Iterable[Annotation], *, timeout: float | None = None
    ) -> Attachment:
        """Keeps annotations under a name of your choice, in place of all that the video had under it."""
        return self._attach(self.get(video, timeout=timeout).name, convert.text(name), annotations, timeout)

    def detach(self, name: Name, *, video: Name | None = None, timeout: float | None = None) -> list[Attachment]:
        """Removes the attachments of this name or from this file, from one video or from all, and returns them."""
        names = {convert.text(os.fspath(name)), convert.text(str(uploads.absolute(name)))}
        held = self._attached(names, self.get(video, timeout=timeout) if video else None, timeout)
        if not held:
            raise NotFoundError("Nothing is attached under this name; `clipmatch annotate --list` shows what is.")
        for each in held:
            self._attach(each.video, each.name, (), timeout)
        return held

    def attachments(self, where: Filter | None = None, *, timeout: float | None = None) -> list[Attachment]:
        """The subtitles and annotations that videos have been given, by video name."""
        request = pb.ListAttachmentsRequest(collection=self._collection, filter=convert.filter_message(where))
        pages = self._gather(lambda stub: stub.ListAttachments(request), timeout)
        return [_attachment(each) for page in pages for each in page.attachments]

    def _attach_subtitles_beside(self, file: object, video: Video, timeout: float | None) -> None:
        """The video is stored by now, so a file that cannot be read is only warned of."""
        for path in subtitles.beside(uploads.absolute(file)) if isinstance(file, str | os.PathLike) else ():
            try:
                cues = subtitles.read_subtitles(texts.read_text(path, "UTF-8"))
                self._attach(video.name, convert.text(str(path)), cues, timeout)
            except (InvalidInputError, NotFoundError) as error:
                _logger.warning("%r: warning: these subtitles are left out: %s", str(path), error)

    def _video_near(self, name: str, folder: Path, timeout: float | None) -> Video:
        """A path in a file counts from that file's folder first."""
        try:
            return self.get(folder / name, timeout=timeout)
        except NotFoundError:
            return self.get(name, timeout=timeout)

    def _replace(
        self, name: str, by_video: Mapping[str, Sequence[Annotation]], only: Video | None, timeout: float | None
    ) -> list[Attachment]:
        # Identical files share their attachments, so their rows are joined, and none undoes what another was given.
        before = [each.video for each in self._attached({name}, only, timeout)]
        content = {
            video: self.get(video, timeout=timeout).content_hash for video in dict.fromkeys([*by_video, *before])
        }
        rows: dict[str, list[Annotation]] = {}
        for video, key in content.items():
            rows.setdefault(key, []).extend(by_video.get(video, ()))
        stored = [self._attach(video, name, rows[key], timeout) for video, key in content.items()]
        return stored[: len(by_video)]

    def _attached(self, names: set[str], video: Video | None, timeout: float | None) -> list[Attachment]:
        held = self.attachments(Filter(glob.escape(video.name)) if video else None, timeout=timeout)
        return [each for each in held if each.name in names and (video is None or each.video == video.name)]

    def _attach(self, video: str, name: str, annotations: Iterable[Annotation], timeout: float | None) -> Attachment:
        request = pb.AttachRequest(
            collection=self._collection, video=video, name=name, annotations=map(_message, annotations)
        )
        return _attachment(self._call(lambda stub: stub.Attach(request), timeout).attachment)

    def _gather(self, start: Callable[[GatewayServiceStub], Iterable[T]], timeout: float | None) -> list[T]:
        """A whole stream, so that a retry replaces what came before it."""
        return self._call(lambda stub: list(start(stub)), timeout)


def _most(limit: int | None) -> int:
    if limit is not None and limit < 1:
        raise InvalidInputError("A limit must be 1 or more.", "BAD_LIMIT")
    return min(limit or 0, 1 << 62)


def _message(annotation: Annotation) -> pb.Annotation:
    tags = [annotation.tags] if isinstance(annotation.tags, str) else annotation.tags
    return pb.Annotation(
        start=annotation.start,
        end=annotation.start if annotation.end is None else annotation.end,
        tags=map(_encodable, tags),
        note=_encodable(annotation.note),
        said=_encodable(annotation.said),
    )


def _encodable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which a message cannot carry."""
    return text.encode(errors="replace").decode()


def _attachment(message: pb.Attachment) -> Attachment:
    return Attachment(message.video, message.name, message.concepts)
