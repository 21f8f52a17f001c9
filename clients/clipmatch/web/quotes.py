"""The lines behind a result of `find`. Of older subtitles a library has only the words, so their files are read."""

import glob
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from clipmatch import cutting
from clipmatch._util.text_files import read_text
from clipmatch.buckets import object_of
from clipmatch.concepts import subtitles
from clipmatch.concepts.records import Annotation
from clipmatch.concepts.words import spoken_words, without_markup, words
from clipmatch.cutting.files import file_of
from clipmatch.errors import ClipmatchError
from clipmatch.library import Library
from clipmatch.records import Filter
from clipmatch.render.answers import VideoRange, holder_of

_MAX_QUOTES = 3


class Quotes:
    def __init__(self, library: Library, text: str) -> None:
        """`text` is what was searched for. Lines that share no word with it are left out."""
        self._library = library
        self._stems = tuple(words(text))
        self._attached = cache(self._read_attached)

    def of(self, result: VideoRange) -> list[str]:
        if result.lines:
            return list(dict.fromkeys(line.text for line in result.lines))[:_MAX_QUOTES]
        attached = self._attached(result.video_info.collection, result.video)
        cues = self._fitting(attached, result) or self._fitting(list(_embedded(result)), result)
        return list(dict.fromkeys(" ".join(without_markup(cue.said).split()) for cue in cues))[:_MAX_QUOTES]

    def _fitting(self, cues: list[Annotation], result: VideoRange) -> list[Annotation]:
        return [
            cue
            for cue in cues
            if cue.start < result.end and (cue.end or cue.start) > result.start
            if any(word.startswith(self._stems) for word in spoken_words(cue.said))
        ]

    def _read_attached(self, collection: str, video: str) -> list[Annotation]:
        cues, library = [], holder_of(self._library, collection)
        for attachment in library.attachments(Filter(glob.escape(video))):
            path = object_of(attachment.name) or Path(attachment.name)
            is_file = not isinstance(path, Path) or path.is_absolute()
            if attachment.video == video and is_file and attachment.name.lower().endswith(subtitles.SUFFIXES):
                with suppress(ClipmatchError):  # the file has gone, or lies on another machine
                    read = subtitles.read_subtitles(read_text(path, "UTF-8"))
                    cues += subtitles.on_clock_of(library.get(video), read)
        return cues


def _embedded(result: VideoRange) -> Iterator[Annotation]:
    if file := file_of(result.video_info):
        with suppress(ClipmatchError):
            cutting.check_installed()
            from clipmatch.cutting.cues import cues_between

            yield from cues_between(file, result.start, result.end)
