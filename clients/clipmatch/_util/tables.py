"""CSV and JSON Lines as people save them, read as records of named cells."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from clipmatch._util.text_files import refusal

_REMARK = re.compile(r"^(```\w*|(#|//) [^,;\t|\n]*)$", re.MULTILINE)
_JSON = re.compile(r"""\s*(\[\s*)?\{\s*["'}]|\s*\[\s*\]\s*$""")
_JSON_VALUE = re.compile(r"[^\s,\[\]\ufeff]")
_SEPARATORS = ",;\t|"
_TITLE_ROWS = 50
_MAX_HEADER_LENGTH = 10_000


class Record(NamedTuple):
    line: int
    cells: list[tuple[str, Any]]  # names may repeat; a value is text, or in JSON anything but a number
    separator: str = ""  # none in JSON


def read_table(text: str, suffice: Callable[[list[str]], bool], wanted: str) -> Iterator[Record]:
    """`suffice` tells whether some cells are the header. `wanted` names its columns, for messages."""
    bare = _REMARK.sub("", text)
    if _JSON.match(bare):
        return _json_records(bare, wanted)
    return _csv_records(io.StringIO(text).readlines(), suffice, wanted) if bare.strip() else iter(())


def _csv_records(lines: list[str], suffice: Callable[[list[str]], bool], wanted: str) -> Iterator[Record]:
    line = 1
    try:
        first, separator, header = _header(lines, suffice, wanted)
        # Spaces after a closing quotation mark are harmless, but the strict reader would refuse them.
        stripped = (re.sub(f'" +(?=[{separator}]|$)', '"', each) for each in lines[first + 1 :])
        # Only a line that begins a record can be a remark. Any other is part of a quoted cell.
        body = (_REMARK.sub("", each) if number == line else each for number, each in enumerate(stripped, first + 2))
        reader = csv.reader(body, delimiter=separator, skipinitialspace=True, strict=True)
        line = first + 2
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise refusal(f"line {line}: it has more cells than the header; quote a cell that holds {separator!r}")
            if cells != header:
                yield Record(line, list(zip(header, cells, strict=False)), separator)
            line = first + 2 + reader.line_num
    except csv.Error as error:
        raise refusal(f"line {line}: a quotation mark is out of place, or a cell is too long ({error})") from None


def _header(lines: list[str], suffice: Callable[[list[str]], bool], wanted: str) -> tuple[int, str, list[str]]:
    """The first line that names the columns we need, under whichever separator it does so."""
    for number, whole in enumerate(islice(lines, _TITLE_ROWS)):
        line = _REMARK.sub("", whole[:_MAX_HEADER_LENGTH])
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if suffice(cells):
                return number, separator, cells
    raise refusal(f"it has no header row that names the columns {wanted}")


def _json_records(text: str, wanted: str) -> Iterator[Record]:
    """Objects one after another, on one line each or not, bare or in an array."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)
    line, counted, position = 1, 0, 0
    while found := _JSON_VALUE.search(text, position):
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        try:
            record, position = decoder.raw_decode(text, found.start())
        except (json.JSONDecodeError, RecursionError) as error:
            raise refusal(f"line {line}: it is not JSON ({getattr(error, 'msg', 'nested too deeply')})") from None
        if not isinstance(record, dict):
            raise lacking_fields(line, wanted)
        if record:
            yield Record(line, list(record.items()))


def lacking_fields(line: int, wanted: str) -> Exception:
    return refusal(f"line {line}: each line must be an object with the fields {wanted}")
