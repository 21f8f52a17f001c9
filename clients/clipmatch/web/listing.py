"""A copy of the library's list of videos, so that the page need not wait for ten thousand of them."""

import re
import threading
import time
from dataclasses import dataclass, field
from functools import cached_property

from clipmatch.concepts.words import folded
from clipmatch.errors import ClipmatchError
from clipmatch.library import Library
from clipmatch.records import Video
from clipmatch.render.names import ShortNames, file_name

_PATIENCE_SECONDS = 0.15  # a small library is listed anew within this; a large one is shown as it last was
_REST_FACTOR = 4  # after a listing that took longer, the next waits for this many times as long
_SEPARATORS = re.compile(r"[\s_.\-]+")


@dataclass(frozen=True, eq=False)
class Snapshot:
    videos: list[Video] = field(default_factory=list)
    is_whole: bool = False

    @cached_property
    def short(self) -> ShortNames:
        return ShortNames(video.name for video in self.videos)

    @cached_property
    def _file_names(self) -> list[str]:
        return [_searchable(file_name(video.name)) for video in self.videos]

    @cached_property
    def _whole_names(self) -> list[str]:
        return [_searchable(video.name) for video in self.videos]

    def named(self, text: str) -> list[Video]:
        """The videos whose file names hold every word of the text. With a slash in it, folders count too."""
        if not (words := _searchable(text).split()):
            return self.videos
        names = self._whole_names if "/" in text else self._file_names
        return [video for video, name in zip(self.videos, names, strict=True) if all(word in name for word in words)]


class Listing:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._lock = threading.Lock()
        self._snapshot = Snapshot()
        self._arriving: list[Video] = []
        self._failure: ClipmatchError | None = None
        self._reader: threading.Thread | None = None
        self._rest_until = 0.0

    def latest(self) -> Snapshot:
        """Starts to read the list again, and returns the newest that there is after a short wait."""
        if reader := self.refresh():
            reader.join(_PATIENCE_SECONDS)
        if self._failure:
            raise self._failure
        return self.known()

    def known(self) -> Snapshot:
        return self._snapshot if self._snapshot.is_whole else Snapshot(self._arriving.copy())

    def refresh(self) -> threading.Thread | None:
        """The thread that has started to read the list, unless one is at it or has only just been."""
        with self._lock:
            if self._reader or time.monotonic() < self._rest_until:
                return None
            self._reader = threading.Thread(target=self._read, name="clipmatch-page-listing", daemon=True)
            self._reader.start()
            return self._reader

    def _read(self) -> None:
        began, self._arriving = time.monotonic(), []
        try:
            self._arriving.extend(self._library.videos())
            if not self._snapshot.is_whole or self._arriving != self._snapshot.videos:
                self._snapshot = Snapshot(self._arriving, is_whole=True)
            self._failure = None
        except ClipmatchError as error:
            self._failure = error
        finally:
            taken = time.monotonic() - began
            with self._lock:
                self._rest_until = time.monotonic() + _REST_FACTOR * max(taken - _PATIENCE_SECONDS, 0)
                self._reader = None


def _searchable(text: str) -> str:
    return _SEPARATORS.sub(" ", folded(text))
