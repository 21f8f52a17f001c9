"""Warnings, worded once for the terminal, the page and the report."""

from collections.abc import Iterator

from clipmatch._util.formatting import clock
from clipmatch.records import Media

_TORN_END_SECONDS = 0.2  # a recorder stops in the middle of a frame, which loses nothing worth a warning


def file_warnings(media: Media) -> Iterator[str]:
    """What could not be read of a file."""
    if media.partial:
        yield f"the file is cut short, and stops at {clock(media.duration)}."
    if media.damaged and media.damaged[0].start < media.duration - _TORN_END_SECONDS:
        lost = sum(stretch.end - stretch.start for stretch in media.damaged)
        yield f"{lost:.2f} s of frames are damaged, the first at {clock(media.damaged[0].start)}."
    for omission in media.left_out:
        yield f"{omission.description}."
