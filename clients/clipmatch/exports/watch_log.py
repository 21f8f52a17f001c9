"""The CSV log of a watch. A watch may run for weeks and end at any moment, so rows are only ever appended."""

import csv
import io
import os
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from clipmatch._util.formatting import airing_remarks
from clipmatch.errors import InvalidInputError
from clipmatch.exports.table import cell
from clipmatch.monitoring.records import Airing, Missed

_OF_ANY_EVENT = ("query", "missed", "started_at", "ended_at", "query_start", "query_end", "duration")
_OF_AN_AIRING = ("video", "start", "end", "complete", "coverage", "score", "confidence")
_COLUMNS = (*_OF_ANY_EVENT, *_OF_AN_AIRING, "differences")
_BYTE_ORDER_MARK = "\N{BYTE ORDER MARK}".encode()  # without it, Excel reads UTF-8 as the local code page


class WatchLog:
    """Goes on from an earlier log at the path, and refuses any other file."""

    def __init__(self, path: str | os.PathLike[str], source: str) -> None:
        self._path, self._source = Path(path), source
        try:
            earlier = self._path.read_bytes().removeprefix(_BYTE_ORDER_MARK) if self._path.exists() else b""
        except OSError as error:
            raise InvalidInputError(f"Cannot read {path}: {error.strerror}.", "UNREADABLE") from None
        self._earlier_rows = set(earlier.splitlines())
        if not earlier:
            self._append(_BYTE_ORDER_MARK + _line(_COLUMNS))
        elif earlier.splitlines()[0] != _line(_COLUMNS).rstrip():
            raise InvalidInputError(f"{path} has other columns than the log of a watch; name a new file.", "FORMAT")
        elif not earlier.endswith(b"\n"):
            self._append(b"\r\n")

    def add(self, event: Airing | Missed) -> None:
        """A recording that is watched again gives the same rows, which are not counted twice."""
        row = vars(event) | {"query": self._source, "duration": event.query_end - event.query_start}
        row |= (
            {"missed": False, "differences": airing_remarks(event)} if isinstance(event, Airing) else {"missed": True}
        )
        line = _line(row.get(column) for column in _COLUMNS)
        if line.rstrip() not in self._earlier_rows:
            self._append(line)

    def _append(self, data: bytes) -> None:
        try:
            with self._path.open("ab") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise InvalidInputError(f"Cannot write {self._path}: {error.strerror}.", "UNWRITABLE") from None


def _line(values: Iterable[object]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerow(
        value.isoformat(timespec="milliseconds") if isinstance(value, datetime) else cell(value) for value in values
    )
    return text.getvalue().encode(errors="backslashreplace")
