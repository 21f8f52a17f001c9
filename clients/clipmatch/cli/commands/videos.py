"""`clipmatch list`, `label` and `remove`."""

import glob
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any

import typer

import clipmatch
from clipmatch._util.formatting import clock, local_time
from clipmatch.buckets import object_of
from clipmatch.cli.batch import Batch
from clipmatch.cli.options import Json, NewLabels, RecordedAt, Selection, Target, parse_clock_time, parse_labels
from clipmatch.cli.output import Table, complain, print_json
from clipmatch.errors import NotFoundError
from clipmatch.monitoring.records import CHANNEL
from clipmatch.records import Filter, Video

_WHICH = "Which videos"

Names = Annotated[
    list[str] | None, typer.Argument(metavar="VIDEO", help="Names as `list` prints them, paths, or folders.")
]
Missing = Annotated[
    bool, typer.Option("--missing", help="Only videos whose file has gone or was overwritten.", rich_help_panel=_WHICH)
]
Patterns = Annotated[
    list[str] | None,
    typer.Option("--video", metavar="PATTERN", help="Only these names, such as '*.ts'.", rich_help_panel=_WHICH),
]


def _label_filter(*flags: str) -> Any:
    return typer.Option(*flags, metavar="KEY=VALUE", help="Only videos with this label.", rich_help_panel=_WHICH)


def _time_filter(text: str) -> Any:
    return typer.Option(parser=parse_clock_time, metavar="DATE_TIME", help=text, rich_help_panel=_WHICH)


After = Annotated[datetime | None, _time_filter("Only recordings that end after this.")]


def list_videos(*, missing: Missing = False, as_json: Json = False, selection: Selection, target: Target) -> None:
    """List the library's videos."""
    where = selection.filter()
    print_video = video_printer(as_json, target.spans_collections)
    video = None
    with target.open() as library:
        for video in library.missing(where) if missing else library.videos(where):
            print_video(video)
    if video is None and not as_json:
        complain("no videos.")


def label(
    videos: Names = None,
    *,
    labels: NewLabels = None,
    recorded_at: RecordedAt = None,
    patterns: Patterns = None,
    with_label: Annotated[list[str] | None, _label_filter()] = None,
    after: After = None,
    before: Annotated[datetime | None, _time_filter("Only recordings that start before this.")] = None,
    as_json: Json = False,
    target: Target,
) -> None:
    """Change the labels or the recording time of videos: by name, by folder or by filters."""
    new_labels = parse_labels(labels)
    if not new_labels and not recorded_at:
        raise typer.BadParameter("give --label or --recorded-at")
    where = Selection(patterns, with_label, after, before).filter()
    is_filtered = where != Filter()
    if not (videos or is_filtered):
        raise typer.BadParameter("give videos, a folder or a filter")
    with Batch() as batch, target.open() as library:
        names = _chosen(library, videos, list(library.videos(where)) if is_filtered else None, replaced=False)
        _each(names, lambda name: library.update(name, labels=new_labels, recorded_at=recorded_at), batch, as_json)


def remove(
    videos: Names = None,
    *,
    missing: Missing = False,
    patterns: Patterns = None,
    labels: Annotated[list[str] | None, _label_filter("--label", "--with-label")] = None,
    channel: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this channel's recordings.", rich_help_panel=_WHICH)
    ] = None,
    after: After = None,
    before: Annotated[datetime | None, _time_filter("Only recordings that ended by then.")] = None,
    purge: Annotated[
        bool, typer.Option("--purge", help="Erase now what is left in storage of every removed video.")
    ] = False,
    as_json: Json = False,
    target: Target,
) -> None:
    """Take videos out of the library: by name, by folder or by filters. Their files are left alone."""
    if channel is not None and not before:
        raise typer.BadParameter("--channel needs --before")
    where = Selection(patterns, labels, after).filter()
    if channel is not None:
        where = replace(where, labels={**where.labels, CHANNEL: channel})
    is_filtered = bool(where != Filter() or before or missing)
    if not (videos or is_filtered or purge):
        raise typer.BadParameter("give videos, a folder, a filter or --missing")
    with Batch() as batch, target.open() as library:
        if videos or is_filtered:
            passed = _to_remove(library, where, before, missing) if is_filtered else None
            _each(_chosen(library, videos, passed, replaced=True), library.remove, batch, as_json)
        if purge:
            library.purge()


def _to_remove(library: "clipmatch.Library", where: Filter, before: datetime | None, missing: bool) -> list[Video]:
    if not before:
        return library.missing(where) if missing else list(library.videos(where))
    replaced = library.recordings_before(before, replace(where, replaced=True))
    return [video for video in replaced + library.recordings_before(before, where) if video.file_missing or not missing]


def _chosen(
    library: "clipmatch.Library", given: list[str] | None, passed: list[Video] | None, replaced: bool
) -> list[str]:
    """The names that the arguments stand for, of those that passed the filters. None stands for no filter."""
    named = list(dict.fromkeys(name for argument in given or () for name in _within(library, argument, replaced)))
    if passed is None:
        return named
    wanted = {*named, *map(os.path.abspath, named)}
    names = [video.name for video in passed if not given or video.name in wanted]
    if not names:
        complain("no videos.")
    return names


def _within(library: "clipmatch.Library", argument: str, replaced: bool) -> list[str]:
    """The videos in a folder, which need not exist any more. Anything else stands for itself."""
    stored = object_of(argument)
    folder = stored.name.removesuffix("/") if stored else os.path.abspath(argument)  # noqa: PTH100 (keeps a link)
    if not argument or os.path.isfile(argument):  # noqa: PTH113
        return [argument]
    with suppress(NotFoundError):
        if library.get(argument).name in (argument, folder):
            return [argument]
    inside = Filter(f"{glob.escape(folder)}{'/' if stored else os.sep}*")
    set_aside = library.videos(replace(inside, replaced=True)) if replaced else ()
    return [video.name for video in (*set_aside, *library.videos(inside))] or [argument]


def video_printer(as_json: bool, with_collection: bool = False) -> Callable[[Video], None]:
    table = Table(with_collection, duration=12, shots=5, video=0)

    def print_row(video: Video) -> None:
        notes = [f"{key}={value}" for key, value in video.labels.items()]
        notes += [f"recorded {local_time(video.recorded_at)}"] if video.recorded_at else []
        notes += ["file missing"] if video.file_missing else []
        length = "image" if video.kind == "image" else clock(video.duration)
        text = video.name + (f"  ({', '.join(notes)})" if notes else "")
        table.row(length, video.shots, text, collection=video.collection)

    return print_json if as_json else print_row


def _each(names: list[str], change: Callable[[str], Video], batch: Batch, as_json: bool) -> None:
    print_video = video_printer(as_json)
    for name in names:
        with batch.guard(name):
            print_video(change(name))
