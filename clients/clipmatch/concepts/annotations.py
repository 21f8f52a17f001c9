"""A user's table of annotations, laid on the videos that it names."""

import re
from collections.abc import Callable

from clipmatch._util.text_files import at, refusal
from clipmatch.concepts.columns import Row, read_rows
from clipmatch.concepts.records import Annotation
from clipmatch.concepts.times import seconds
from clipmatch.records import Video


def read_annotations(text: str, video_of: Callable[[str], Video]) -> dict[str, list[Annotation]]:
    """By video name. `video_of` is given each row's `video`, which may be empty."""
    found: dict[str, list[Annotation]] = {}
    for row in read_rows(text):
        with at(f"line {row.line}"):
            video = video_of(row.one("video"))
            found.setdefault(video.name, []).append(_annotation(row, video))
    return found


def _annotation(row: Row, video: Video) -> Annotation:
    start, end, length = (
        seconds(text, video, unit=row.units[key], is_length=key == "duration") if (text := row.one(key)) else None
        for key in ("start", "end", "duration")
    )
    if start is None:
        raise refusal("it has no start")
    if end is None and length is not None:
        end = start + length
    if end is not None and end < start:
        raise refusal(f"it ends at {row.one('end')}, before it starts at {row.one('start')}")
    if start and start >= video.duration:
        raise refusal(
            f"{row.one('start')} is {start:g} s, past the end of {video.name} at {video.duration:g} s; "
            "times count from the video's first frame"
        )
    tags = [tag.strip(" .") for cell in row.cells.get("tags", ()) for tag in re.split("[,;|\n]", cell)]
    return Annotation(start, end, tuple(filter(None, tags)), "\n".join(row.cells.get("note", ())))
