"""Results go to standard output, as JSON Lines or as table rows, and everything else to standard error."""

import dataclasses
import json
import sys
from collections.abc import Sequence
from datetime import datetime
from fractions import Fraction
from typing import Any

from clipmatch._util.formatting import clock, printable
from clipmatch.looks import LookAlike
from clipmatch.records import Hit, Media, Video


def complain(message: str) -> None:
    print(f"clipmatch: {printable(message)}", file=sys.stderr)


def print_json(record: object, **leading: object) -> None:
    print(json.dumps(leading | _fields(record), default=_plain))


def _fields(record: Any) -> dict[str, Any]:
    fields = dict(vars(record))
    if isinstance(record, Video):
        return {"video": fields.pop("name"), **fields}
    if isinstance(record, Hit | LookAlike):
        info = fields.pop("video_info")
        return fields | {"labels": info.labels, "recorded_at": info.recorded_at, "aired_at": record.aired_at}
    return fields


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value):
        return _fields(value)
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, Fraction):
        return f"{value.numerator}/{value.denominator}"
    raise TypeError(f"{type(value).__name__} has no JSON form")


class Table:
    """Prints each row as it comes, so the widths are fixed, and only the last column may hold long text."""

    def __init__(self, **widths: int) -> None:
        """A negative width aligns a column to the left."""
        self._widths = widths
        self._headed = False

    def row(self, *cells: object) -> None:
        if not self._headed:
            self._headed = True
            self._print([name.replace("_", " ").upper() for name in self._widths])
        self._print(cells)

    def note(self, text: str) -> None:
        """A line under the last column."""
        self._print([""] * (len(self._widths) - 1) + [f"  {text}"])

    def _print(self, cells: Sequence[object]) -> None:
        columns = zip(map(str, cells), self._widths.values(), strict=True)
        print(printable("  ".join(cell.rjust(width).ljust(-width) for cell, width in columns).rstrip()))


def warn_of_damage(name: str, media: Media) -> None:
    if media.partial:
        complain(f"{name}: warning: the file is cut short, and stops at {clock(media.duration)}.")
    if media.damaged:
        lost = sum(stretch.end - stretch.start for stretch in media.damaged)
        complain(f"{name}: warning: {lost:.2f} s of frames are damaged, the first at {clock(media.damaged[0].start)}.")
