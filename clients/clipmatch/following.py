"""Finds the media in some folders as they come, change or move."""

import os
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Event

from clipmatch._client.origins import LocalFile
from clipmatch._util.file_state import FileState
from clipmatch.concepts import subtitles
from clipmatch.folders import OnError, media_files

SETTLE_SECONDS = 5.0  # a file that has not changed for this long is taken to be written
RESCAN_SECONDS = 300.0  # a network share sends no word of what other machines write

_State = dict[Path, FileState]  # of a video, and of the subtitles beside it


def follow(
    folders: Sequence[str | os.PathLike[str]],
    exclude: Sequence[str] = (),
    on_error: OnError | None = None,
    *,
    stop: Event | None = None,
) -> Iterator[list[Path]]:
    """Batches of files to add, until `stop` is set: all that `media_files` finds, and then each that comes or changes.

    A file is held back until it has not changed for a few seconds. A video comes again when its subtitles change.
    """
    import watchfiles

    files, rescan_at = _Files(), 0.0
    roots = [Path(folder) for folder in folders]
    for changes in watchfiles.watch(
        *(root.resolve() for root in roots),
        watch_filter=None,
        stop_event=stop,
        rust_timeout=500,
        yield_on_timeout=True,
        ignore_permission_denied=True,
    ):
        if is_rescan := time.monotonic() >= rescan_at:
            rescan_at = time.monotonic() + RESCAN_SECONDS
        for root in roots:
            if touched := [root] if is_rescan else _touched(root, [Path(path) for _, path in changes]):
                found = list(media_files(root, exclude, on_error, keep=_leads_to(touched)))
                files.notice(found, within=touched)
        if ready := files.take_settled():
            yield ready


class _Files:
    """Which files have been given out in which state, and which wait until they stop changing."""

    def __init__(self) -> None:
        self._given: dict[Path, _State] = {}
        self._waiting: dict[Path, tuple[_State, float]] = {}  # each with the time when it was first seen so

    def notice(self, found: Sequence[Path], within: Sequence[Path]) -> None:
        """A file that has gone is forgotten, so that it is given out again if its folder is moved back."""
        for path in found:
            self._waiting.setdefault(path, ({}, 0.0))
        present = set(found)
        # Each of the others is a folder, or has gone. The current folder is not spelled in its files' paths.
        others = [path for path in within if path not in present and not self._given.pop(path, None)]
        if prefixes := tuple(f"{path}{os.sep}".removeprefix(f".{os.sep}") for path in others if not path.is_file()):
            for path in [path for path in self._given if str(path).startswith(prefixes) and path not in present]:
                del self._given[path]

    def take_settled(self) -> list[Path]:
        ready = []
        for path, (last_state, since) in list(self._waiting.items()):
            state = _state(path)
            # A file server's clock may differ from ours, so a file's own times cannot say how long ago it changed.
            if not state or state == self._given.get(path):
                del self._waiting[path]
            elif state != last_state:
                self._waiting[path] = state, time.monotonic()
            elif time.monotonic() - since >= SETTLE_SECONDS:
                del self._waiting[path]
                self._given[path] = state
                ready.append(path)
        return ready


def _state(video: Path) -> _State:
    try:
        state = {video: LocalFile(video).state()}
    except OSError:
        return {}
    for path in subtitles.beside(video):
        with suppress(OSError):
            state[path] = LocalFile(path).state()
    return state


def _touched(root: Path, changed: Sequence[Path]) -> list[Path]:
    """The files and folders to look at again, spelled as under `root`."""
    real = root.resolve()
    inside = (root / path.relative_to(real) for path in changed if path.is_relative_to(real))
    return list({path.parent if path.suffix.lower() in subtitles.SUFFIXES else path for path in inside})


def _leads_to(touched: Collection[Path]) -> Callable[[Path], bool]:
    """Whether a path is one of these, or above or below one."""
    own, above = set(touched), {parent for path in touched for parent in path.parents}
    return lambda path: path in own or path in above or not own.isdisjoint(path.parents)
