"""Reads the pairs of videos that somebody has judged already, from earlier output of `duplicates`."""

import re
from collections.abc import Iterator
from pathlib import Path

from clipmatch._util.tables import lacking_fields, read_table
from clipmatch._util.text_files import at, refusal
from clipmatch.errors import reading

_COLUMNS = {"query", "video"}
_WANTED = "query and video, as `duplicates` writes them"
_FORMULA_GUARD = re.compile(r"^'(?=[-+=@])")  # what keeps a name from being a formula in a spreadsheet


def judged_pairs(path: Path) -> list[tuple[str, str]]:
    with at(path), reading():
        try:
            return list(_pairs(path.read_text("utf-8-sig")))
        except UnicodeError:
            raise refusal("it is not UTF-8 text") from None


def _pairs(text: str) -> Iterator[tuple[str, str]]:
    for record in read_table(text, lambda names: set(map(_column, names)) >= _COLUMNS, _WANTED):
        match {_column(name): value for name, value in record.cells}:
            case {"query": str(query), "video": str(video)} if not record.separator:
                yield query, video
            case {"query": str(query), "video": str(video)} if query.strip() and video.strip():
                yield _FORMULA_GUARD.sub("", query.strip()), _FORMULA_GUARD.sub("", video.strip())
            case _ if not record.separator:
                raise lacking_fields(record.line, _WANTED)


def _column(name: str) -> str:
    return name.strip().lower()
