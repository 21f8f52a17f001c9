"""The fields of annotations, whatever a file calls its columns."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from clipmatch._util.tables import Record, lacking_fields, read_table
from clipmatch._util.text_files import at, refusal
from clipmatch.concepts.words import words

_NAMES = {
    "start": "start starttime begin begintime in timecodein tcin from time timestamp timecode onset",
    "end": "end endtime stop stoptime out timecodeout tcout to until",
    "duration": "duration length",
    "tags": "concept concepts tag tags label labels keyword keywords category class event annotation",
    "note": "note notes comment comments text description",
    "video": "video videoname file filename path",
}
_FIELD_OF = {name: key for key, names in _NAMES.items() for name in names.split()}
_UNITS = {"": 1.0, "s": 1.0, "sec": 1.0, "secs": 1.0, "seconds": 1.0, "hhmmss": 1.0, "ms": 0.001, "milliseconds": 0.001}
_COLUMN = re.compile(f"({'|'.join(_FIELD_OF)})({'|'.join(_UNITS)})")
_DECIMAL_COMMA = re.compile(r"^\s*(\d+),(\d+)\s*$")
_SAYING = {"tags", "note"}
_WANTED = "start and concept (or note), and perhaps end and video"


@dataclass
class Row:
    line: int
    cells: dict[str, list[str]] = field(default_factory=dict)  # by field, without the empty ones
    units: dict[str, float] = field(default_factory=dict)  # in seconds, as in a column "start (ms)"

    def one(self, key: str) -> str:
        first, *others = dict.fromkeys(self.cells.get(key, [""]))
        if others:
            raise refusal(f"both {first!r} and {others[0]!r} give the {key}; rename one of their columns")
        return first


def read_rows(text: str) -> Iterator[Row]:
    """Those that say something: a row with neither a concept nor a note, such as a total, is left out."""
    return (row for row in map(_row, read_table(text, _is_header, _WANTED)) if row.cells.keys() & _SAYING)


@lru_cache(256)
def _column(name: str) -> tuple[str, float]:
    found = _COLUMN.fullmatch("".join(words(name)))
    return (_FIELD_OF[found[1]], _UNITS[found[2]]) if found else ("", 1.0)


def _is_header(names: list[str]) -> bool:
    keys = {_column(name)[0] for name in names}
    return "start" in keys and bool(keys & _SAYING)


def _row(record: Record) -> Row:
    row = Row(record.line)
    known = [(*column, value) for name, value in record.cells if (column := _column(name))[0]]
    if not record.separator and not any(key in _SAYING for key, _, _ in known):
        raise lacking_fields(record.line, _WANTED)
    with at(f"line {record.line}"):
        for key, unit, value in known:
            for text in filter(None, map(str.strip, _texts(value))):
                # Spreadsheets choose the semicolon where the comma is the decimal mark.
                row.cells.setdefault(key, []).append(
                    _DECIMAL_COMMA.sub(r"\1.\2", text) if record.separator == ";" else text
                )
                row.units[key] = unit
    return row


def _texts(value: Any) -> list[str]:
    values = [each for each in (value if isinstance(value, list) else [value]) if each is not None]
    if not all(isinstance(each, str) for each in values):
        raise refusal(f"{json.dumps(value)[:40]} is neither text nor a number")
    return values
