"""Reads the pairs of videos that somebody has judged already, from earlier output of `duplicates`."""

import csv
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path

from clipmatch import uploads
from clipmatch.concepts.texts import at
from clipmatch.errors import InvalidInputError

_COLUMNS = ("query", "video")
_TITLE_ROWS = 50
_REMARK = re.compile(r"^(```\w*|(#|//) .*)$", re.MULTILINE)


def judged_pairs(path: Path) -> list[tuple[str, str]]:
    with at(path), uploads.reading():
        try:
            text = _REMARK.sub("", path.read_text("utf-8-sig"))
        except UnicodeError:
            raise _refusal("it is not UTF-8 text") from None
        return list(_json_pairs(text) if re.match(r"[\s\[]*(\{|\]|$)", text) else _csv_pairs(text))


def _json_pairs(text: str) -> Iterator[tuple[str, str]]:
    """Objects one after another, as `--json` and as `jq` print them."""
    decoder, position = json.JSONDecoder(), 0
    while found := re.compile(r"[^\s,\[\]\ufeff]").search(text, position):
        try:
            record, position = decoder.raw_decode(text, found.start())
        except (ValueError, RecursionError):
            record = None
        match record:
            case {"query": str(query), "video": str(video)}:
                yield query, video
            case _:
                line = text.count("\n", 0, found.start()) + 1
                raise _refusal(f'line {line} is not a JSON object with "query" and "video"')


def _csv_pairs(text: str) -> Iterator[tuple[str, str]]:
    lines = io.StringIO(text).readlines()
    try:
        for number, separator in ((n, each) for n in range(min(len(lines), _TITLE_ROWS)) for each in ",;\t|"):
            rows = csv.reader(lines[number:], delimiter=separator, skipinitialspace=True)
            header = [cell.strip().lower() for cell in next(rows)]
            if set(_COLUMNS) <= set(header):
                for row in rows:
                    # The apostrophe is what keeps a name from being a formula in a spreadsheet.
                    cells = dict(zip(header, (re.sub(r"^'(?=[-+=@])", "", cell.strip()) for cell in row), strict=False))
                    if cells.get("query") and cells.get("video"):
                        yield cells["query"], cells["video"]
                return
    except csv.Error as error:
        raise _refusal(f"it is not CSV ({error})") from None
    raise _refusal("it has no header row with the columns query and video")


def _refusal(cause: str) -> InvalidInputError:
    return InvalidInputError(f"{cause}; give what `duplicates` wrote with --json or --output.", "BAD_PAIRS")
