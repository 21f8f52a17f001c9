"""Finds the media under a prefix, by the rules of a folder."""

import errno
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate

from clipmatch._util.file_state import FileState
from clipmatch.buckets.client import explained, s3
from clipmatch.buckets.objects import S3Object, state_of
from clipmatch.concepts import subtitles
from clipmatch.errors import reading
from clipmatch.folders import MEDIA_SUFFIXES, is_wanted


def media_objects(url: str, exclude: Sequence[str] = ()) -> list[S3Object]:
    """The one object at a URL, or else the videos, images and sounds under it, in order of key.

    `s3://bucket/tv` stands for the keys that begin with `tv/`. If there is none at all, that is an InvalidInputError.
    `exclude` has shell-style patterns, as for a folder.
    """
    given = S3Object.parse(url)
    folder = given.key.removesuffix("/") + "/" if given.key else ""
    with reading(url):
        with suppress(FileNotFoundError, PermissionError):
            if given.key != folder and (alone := given.pinned()).state().size_bytes:  # an empty one marks a folder
                return [alone]
        by_folder: defaultdict[str, dict[str, FileState]] = defaultdict(dict)
        for key, state in _listed(given.bucket, Prefix=folder):
            parent, slash, name = key.rpartition("/")
            by_folder[parent + slash][name] = state
        if folder and not by_folder:
            raise FileNotFoundError(errno.ENOENT, f"The bucket has no such object, and none that begins with {folder}")

    def is_media(each: S3Object) -> bool:
        paths = accumulate(each.key.removeprefix(folder).split("/"), "{}/{}".format)
        return posixpath.splitext(each.key)[1].lower() in MEDIA_SUFFIXES and all(
            is_wanted(posixpath.basename(path), (path, S3Object(each.bucket, folder + path).name), exclude)
            for path in paths
        )

    found = (each for parent, states in by_folder.items() for each in _in_folder(given.bucket, parent, states))
    return sorted(filter(is_media, found), key=lambda each: each.key)


def subtitles_beside(video: S3Object) -> Sequence[S3Object]:
    if video.beside is not None:
        return video.beside
    folder = video.key[: video.key.rfind("/") + 1]
    with suppress(OSError):  # a bucket may let its objects be read and not be listed
        near = _listed(video.bucket, Prefix=f"{posixpath.splitext(video.key)[0]}.", Delimiter="/")
        states = {key.removeprefix(folder): state for key, state in near}
        return next((each.beside or () for each in _in_folder(video.bucket, folder, states) if each == video), ())
    return ()


def _listed(bucket: str, **which: str) -> Iterator[tuple[str, FileState]]:
    with explained(bucket):
        for page in s3().get_paginator("list_objects_v2").paginate(Bucket=bucket, **which):
            yield from ((each["Key"], state_of(each)) for each in page.get("Contents", ()))


def _in_folder(bucket: str, folder: str, states: dict[str, FileState]) -> Iterator[S3Object]:
    by_video = subtitles.by_video(states)
    for name, state in states.items():
        own = by_video.get(posixpath.splitext(name)[0], ())
        beside = tuple(S3Object(bucket, folder + each, states[each]) for each in own)
        yield S3Object(bucket, folder + name, state, beside)
