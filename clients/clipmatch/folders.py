"""Finds the media in a folder, once or as they come."""

import os
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path
from threading import Event

_VIDEO = """3g2 3gp amv asf avi dav divx dv dvr-ms f4v flv gif gxf h264 h265 hevc ivf lxf m1v m2p m2t m2ts m2v m4v mjpeg
    mkv mod mov mp4 mpe mpeg mpg mts mxf nut ogm ogv qt rm rmvb tod tp trp ts vob vro webm wmv wtv y4m"""
_IMAGE = "apng avif bmp dpx exr heic heif hif jfif jp2 jpeg jpg pam pgm png ppm psd tga tif tiff webp"
_SOUND = "aac ac3 aif aiff amr ape au caf eac3 flac m4a m4b mka mp2 mp3 oga ogg opus wav wma wv"
MEDIA_SUFFIXES = frozenset(f".{extension}" for extension in f"{_VIDEO} {_IMAGE} {_SOUND} clipmatch".split())

# Thumbnails, snapshots and recycle bins of NAS boxes and desktops. Hidden names are skipped too.
_CLUTTER = frozenset(
    {"@eadir", "@recycle", "@recently-snapshot", "#recycle", "#snapshot", "$recycle.bin", "recycler", "__macosx"}
    | {"system volume information", "lost+found", "network trash folder"}
)

SETTLE_SECONDS = 5.0  # a file that has not changed for this long is taken to be written
RESCAN_SECONDS = 300.0  # a network share sends no word of what other machines write

OnError = Callable[[OSError], object]


def media_files(
    folder: str | os.PathLike[str], exclude: Sequence[str] = (), on_error: OnError | None = None
) -> Iterator[Path]:
    """The videos, images and sounds under a folder, known by their extensions, in order of name.

    `exclude` has shell-style patterns for the name of a file or folder, or for its path. A folder that cannot be read
    is an OSError, unless `on_error` takes it.
    """
    return _walk(folder, exclude, on_error, lambda path: True)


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

    waiting: dict[Path, tuple[object, float]] = {}  # each file's state, and when it first had it
    rescan_at = 0.0
    roots = [Path(folder) for folder in folders]
    for changes in watchfiles.watch(
        *(root.resolve() for root in roots),
        watch_filter=None,
        stop_event=stop,
        rust_timeout=500,
        yield_on_timeout=True,
        ignore_permission_denied=True,
    ):
        is_rescan = time.monotonic() >= rescan_at
        rescan_at = time.monotonic() + RESCAN_SECONDS if is_rescan else rescan_at
        for root in roots:
            touched = [root] if is_rescan else _touched(root, [Path(path) for _, path in changes])
            for path in _walk(root, exclude, on_error, _leads_to(touched)) if touched else ():
                waiting.setdefault(path, (None, 0.0))
        if ready := _take_settled(waiting):
            yield ready


def _touched(root: Path, changed: Sequence[Path]) -> list[Path]:
    """The files and folders to look at again, spelled as under `root`."""
    from clipmatch.concepts.subtitles import SUFFIXES  # which imports this module

    real = root.resolve()
    inside = (root / path.relative_to(real) for path in changed if path.is_relative_to(real))
    return [path.parent if path.suffix.lower() in SUFFIXES else path for path in inside]


def _leads_to(touched: Collection[Path]) -> Callable[[Path], bool]:
    """Whether a path is one of these, or above or below one."""
    own, above = set(touched), {parent for path in touched for parent in path.parents}
    return lambda path: path in own or path in above or not own.isdisjoint(path.parents)


def _take_settled(waiting: dict[Path, tuple[object, float]]) -> list[Path]:
    ready = []
    for path, (last_state, since) in list(waiting.items()):
        try:
            stat = path.stat()
        except OSError:
            del waiting[path]
            continue
        # A file server's clock may differ from ours, so the file's own times cannot say how long ago it changed.
        if (state := (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)) != last_state:
            waiting[path] = state, time.monotonic()
        elif time.monotonic() - since >= SETTLE_SECONDS:
            del waiting[path]
            ready.append(path)
    return ready


def _walk(
    folder: str | os.PathLike[str], exclude: Sequence[str], on_error: OnError | None, keep: Callable[[Path], bool]
) -> Iterator[Path]:
    patterns = [pattern.removeprefix("./").rstrip("/") for pattern in exclude]
    visited: set[Path] = set()  # links may form a loop

    def wanted(path: Path) -> bool:
        if not keep(path):
            return False
        spellings = path.name, str(path), str(path.relative_to(folder)), str(path.absolute())
        excluded = any(fnmatch(spelling, pattern) for spelling in spellings for pattern in patterns)
        return not (excluded or path.name.startswith(".") or path.name.lower() in _CLUTTER)

    for parent, folders, files in os.walk(folder, onerror=on_error or _raise, followlinks=True):
        visited.add(Path(parent).resolve())
        children = (Path(parent, name) for name in sorted(folders))
        folders[:] = [child.name for child in children if wanted(child) and child.resolve() not in visited]
        for path in (Path(parent, name) for name in sorted(files)):
            if path.suffix.lower() in MEDIA_SUFFIXES and wanted(path) and not path.is_fifo():
                yield path


def _raise(error: OSError) -> None:
    raise error
