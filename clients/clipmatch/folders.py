"""Finds the media in a folder."""

import os
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path

_VIDEO = """3g2 3gp amv asf avi dav divx dv dvr-ms f4v flv gif gxf h264 h265 hevc ivf lxf m1v m2p m2t m2ts m2v m4v mjpeg
    mkv mod mov mp4 mpe mpeg mpg mts mxf nut ogm ogv qt rm rmvb tod tp trp ts vob vro webm wmv wtv y4m"""
_IMAGE = "apng avif bmp dpx exr heic heif hif jfif jp2 jpeg jpg pam pgm png ppm psd tga tif tiff webp"
_SOUND = "aac ac3 aif aiff amr ape au caf eac3 flac m4a m4b mka mp2 mp3 oga ogg opus wav wma wv"
IMAGE_SUFFIXES = frozenset(f".{extension}" for extension in _IMAGE.split())
MEDIA_SUFFIXES = frozenset(f".{extension}" for extension in f"{_VIDEO} {_IMAGE} {_SOUND} clipmatch".split())

# Thumbnails, snapshots and recycle bins of NAS boxes and desktops. Hidden names are skipped too.
_CLUTTER = frozenset(
    {"@eadir", "@recycle", "@recently-snapshot", "#recycle", "#snapshot", "$recycle.bin", "recycler", "__macosx"}
    | {"system volume information", "lost+found", "network trash folder"}
)

OnError = Callable[[OSError], object]


def media_files(
    folder: str | os.PathLike[str],
    exclude: Sequence[str] = (),
    on_error: OnError | None = None,
    *,
    keep: Callable[[Path], bool] = lambda path: True,
) -> Iterator[Path]:
    """The videos, images and sounds under a folder, known by their extensions, in order of name.

    `exclude` has shell-style patterns for the name of a file or folder, or for its path. A folder that cannot be read
    is an OSError, unless `on_error` takes it. Only the files and folders that pass `keep` are looked at.
    """
    visited: set[Path] = set()  # links may form a loop

    def wanted(path: Path) -> bool:
        return keep(path) and is_wanted(
            path.name, (str(path), str(path.relative_to(folder)), str(path.absolute())), exclude
        )

    for parent, folders, files in os.walk(folder, onerror=on_error or _raise, followlinks=True):
        visited.add(Path(parent).resolve())
        children = (Path(parent, name) for name in sorted(folders))
        folders[:] = [child.name for child in children if wanted(child) and child.resolve() not in visited]
        for path in (Path(parent, name) for name in sorted(files)):
            if path.suffix.lower() in MEDIA_SUFFIXES and wanted(path) and not path.is_fifo():
                yield path


def is_wanted(name: str, paths: Sequence[str], exclude: Sequence[str]) -> bool:
    """Whether to look at a file or a folder, given its own name and the ways to spell its path."""
    patterns = (pattern.removeprefix("./").rstrip("/") for pattern in exclude)
    excluded = any(fnmatch(spelling, pattern) for pattern in patterns for spelling in (name, *paths))
    return not (excluded or name.startswith(".") or name.lower() in _CLUTTER)


def _raise(error: OSError) -> None:
    raise error
