"""`clipmatch list`, `label` and `remove`."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated

import typer

from clipmatch._util.formatting import clock, local_time
from clipmatch.cli.batch import Batch
from clipmatch.cli.options import Json, NewLabels, RecordedAt, Selection, Target, parse_clock_time, parse_labels
from clipmatch.cli.output import Table, complain, print_json
from clipmatch.monitoring.records import CHANNEL
from clipmatch.records import Filter, Video

_NAMES = "Names as `list` prints them, or paths."
Names = Annotated[list[str], typer.Argument(metavar="VIDEO", help=_NAMES)]


def list_videos(*, as_json: Json = False, selection: Selection, target: Target) -> None:
    """List the library's videos."""
    where = selection.filter()
    print_video = video_printer(as_json)
    video = None
    with target.open() as library:
        for video in library.videos(where):
            print_video(video)
    if video is None and not as_json:
        complain("no videos.")


def label(
    videos: Names, *, labels: NewLabels = None, recorded_at: RecordedAt = None, as_json: Json = False, target: Target
) -> None:
    """Change the labels or the recording time of videos."""
    new_labels = parse_labels(labels)
    if not new_labels and not recorded_at:
        raise typer.BadParameter("give --label or --recorded-at")
    with Batch() as batch, target.open() as library:
        _each(videos, lambda name: library.update(name, labels=new_labels, recorded_at=recorded_at), batch, as_json)


def remove(
    videos: Annotated[list[str] | None, typer.Argument(metavar="VIDEO", help=_NAMES)] = None,
    *,
    before: Annotated[
        datetime | None,
        typer.Option(parser=parse_clock_time, metavar="DATE_TIME", help="Remove the recordings that ended by then."),
    ] = None,
    channel: Annotated[str | None, typer.Option(metavar="NAME", help="With --before: only this channel's.")] = None,
    as_json: Json = False,
    target: Target,
) -> None:
    """Take videos out of the library. Their files are left alone."""
    if bool(videos) == bool(before) or (channel is not None and not before):
        raise typer.BadParameter("give either videos, or --before with perhaps --channel")
    with Batch() as batch, target.open() as library:
        if before:
            where = Filter(labels={} if channel is None else {CHANNEL: channel})
            videos = [video.name for video in library.recordings_before(before, where)]
        _each(videos or [], library.remove, batch, as_json)


def video_printer(as_json: bool) -> Callable[[Video], None]:
    table = Table(duration=12, shots=5, video=0)

    def print_row(video: Video) -> None:
        notes = [f"{key}={value}" for key, value in video.labels.items()]
        notes += [f"recorded {local_time(video.recorded_at)}"] if video.recorded_at else []
        length = "image" if video.kind == "image" else clock(video.duration)
        table.row(length, video.shots, video.name + (f"  ({', '.join(notes)})" if notes else ""))

    return print_json if as_json else print_row


def _each(names: list[str], change: Callable[[str], Video], batch: Batch, as_json: bool) -> None:
    print_video = video_printer(as_json)
    for name in names:
        with batch.guard(name):
            print_video(change(name))
