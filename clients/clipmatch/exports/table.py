"""CSV that a spreadsheet opens as it is, and in which no text is taken for a formula."""

import csv
import dataclasses
import io
import re
from typing import Any

from clipmatch._util.formatting import remarks
from clipmatch._util.timecodes import clock_of
from clipmatch.exports.events import source_frames
from clipmatch.records import Hit, Shot
from clipmatch.render.answers import Answer, Export

# A cell begins at the start, and wherever a spreadsheet that expects other separators would split the text.
_FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[\s"]*[-+=@\uff0b\uff0d\uff1d\uff20])""")
_NESTED = {"differences", "video_info", "pairs", "alternatives", "lines"}
_TIMECODES = ["start_timecode", "end_timecode"]
_OF_A_HIT = ["query_start_timecode", "query_end_timecode", "coverage", "sound", "differences", "aired_at"]


def write(export: Export) -> str:
    own = [field.name for field in dataclasses.fields(export.kind) if field.name not in _NESTED]
    if export.kind is Shot:
        columns = ["video", *own, *_TIMECODES]
    else:
        columns = ["query", *own, *_TIMECODES, "reel", *(_OF_A_HIT if issubclass(export.kind, Hit) else ()), "labels"]
    if export.kind is not Shot and export.library and export.library.spans_collections:
        columns.append("collection")
    columns = list(dict.fromkeys(columns))
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(columns)
    for answer in export.answers:
        for result in answer.results:
            row = _row(answer, result, export.record_start)
            table.writerow(cell(row[column]) for column in columns)
    return "\N{BYTE ORDER MARK}" + text.getvalue()  # without it, Excel reads UTF-8 as the local code page


def _row(answer: Answer, result: Any, record_start: str | None) -> dict[str, Any]:
    record = clock_of(answer.media, record_start)
    if isinstance(result, Shot):
        clock, media, row = record, None, {"video": answer.name, **vars(result)}
    else:
        clock, media, row = clock_of(result.video_info, rate=record.rate), result.video_info, vars(result)
    frames = source_frames(result, clock)
    row = {"query": answer.name, **row}
    row |= {"start_timecode": clock.label(frames.start), "end_timecode": clock.label(frames.stop)}
    if media:
        row |= {"collection": media.collection}
        row |= {"reel": media.reel, "labels": ", ".join(f"{key}={value}" for key, value in media.labels.items())}
    if isinstance(result, Hit):
        row |= {
            "query_start_timecode": record.label(record.frame_at(result.query_start)),
            "query_end_timecode": record.label(record.frame_at(result.query_end)),
            "coverage": result.differences.coverage or None,  # a source has none
            "sound": result.differences.sound,
            "differences": remarks(result, partial_is_news=False),
            "aired_at": result.aired_at and result.aired_at.isoformat(timespec="milliseconds"),
        }
    return row


def cell(value: object) -> object:
    if isinstance(value, float):
        return round(value, 6)
    if isinstance(value, tuple):
        value = ", ".join(map(str, value))
    return _FORMULA.sub("'", value) if isinstance(value, str) else value
