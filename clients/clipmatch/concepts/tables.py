"""CSV and JSON Lines as rows of named fields, whatever a file calls its columns."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from clipmatch.concepts.texts import at, refusal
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
_REMARK = re.compile(r"^(```\w*|(#|//) [^,;\t|\n]*)$", re.MULTILINE)
_DECIMAL_COMMA = re.compile(r"^\s*(\d+),(\d+)\s*$")
_SEPARATORS = ",;\t|"
_TITLE_ROWS = 50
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
    text = _REMARK.sub("", text)
    is_json = re.match(r'\s*(\[\s*)?\{\s*["\'}]|\s*\[\s*\]\s*$', text)
    return (row for row in (_json_rows(text) if is_json else _csv_rows(text)) if row.cells.keys() & {"tags", "note"})


def _column(name: str) -> tuple[str, float]:
    found = _COLUMN.fullmatch("".join(words(name)))
    return (_FIELD_OF[found[1]], _UNITS[found[2]]) if found else ("", 1.0)


def _row(line: int, cells: Iterable[tuple[tuple[str, float], str]]) -> Row:
    row = Row(line)
    for (key, unit), value in cells:
        if key and value.strip():
            row.cells.setdefault(key, []).append(value.strip())
            row.units[key] = unit
    return row


def _csv_rows(text: str) -> Iterator[Row]:
    lines = io.StringIO(text).readlines()
    if not text.strip():
        return
    first, separator, header = _header(lines)
    columns = [_column(name) for name in header]
    # Spaces after a closing quotation mark are harmless, but the strict reader would refuse them.
    body = (re.sub(f'" +(?=[{separator}]|$)', '"', line) for line in lines[first + 1 :])
    reader = csv.reader(body, delimiter=separator, skipinitialspace=True, strict=True)
    line = first + 2
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise refusal(f"line {line}: it has more cells than the header; quote a cell that holds {separator!r}")
            if separator == ";":  # which spreadsheets choose where the comma is the decimal mark
                cells = [_DECIMAL_COMMA.sub(r"\1.\2", cell) for cell in cells]
            if cells != header:
                yield _row(line, zip(columns, cells, strict=False))
            line = first + 2 + reader.line_num
    except csv.Error as error:
        raise refusal(f"line {line}: a quotation mark is out of place, or a cell is too long ({error})") from None


def _header(lines: list[str]) -> tuple[int, str, list[str]]:
    """The first line that names the columns we need, under whichever separator it does so."""
    for number, line in enumerate(islice(lines, _TITLE_ROWS)):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True), [])
            keys = {_column(cell)[0] for cell in cells}
            if "start" in keys and keys & {"tags", "note"}:
                return number, separator, cells
    raise refusal(f"it has no header row that names the columns {_WANTED}")


def _json_rows(text: str) -> Iterator[Row]:
    """Objects one after another, on one line each or not, bare or in an array."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)
    between = re.compile(r"[\s,\[\]\ufeff]*")
    line, counted, position = 1, 0, 0
    while (position := between.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, position), position
        with at(f"line {line}"):
            try:
                record, position = decoder.raw_decode(text, position)
            except (json.JSONDecodeError, RecursionError) as error:
                raise refusal(f"it is not JSON ({getattr(error, 'msg', 'nested too deeply')})") from None
            fields = record.items() if isinstance(record, dict) else ()
            known = [(column, value) for name, value in fields if (column := _column(name))[0]]
            if record != {} and not any(key in ("tags", "note") for (key, _), _ in known):
                raise refusal(f"each line must be an object with the fields {_WANTED}")
            row = _row(line, ((column, each) for column, value in known for each in _texts(value)))
        yield row


def _texts(value: Any) -> list[str]:
    values = [each for each in (value if isinstance(value, list) else [value]) if each is not None]
    if not all(isinstance(each, str) for each in values):
        raise refusal(f"{json.dumps(value)[:40]} is neither text nor a number")
    return values
