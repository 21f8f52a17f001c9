"""One HTML file with a summary and the page's keyframe rows, which needs nothing else and runs no script."""

from collections.abc import Iterator

from clipmatch.monitoring.records import LoggedAiring
from clipmatch.render.airings import airing_log
from clipmatch.render.answers import Export
from clipmatch.render.names import ShortNames
from clipmatch.render.sections import Section, query_storyboard, section_of
from clipmatch.render.templating import render

_MAX_PICTURED = 300  # results; at some 100 kB each, more would make a file too large to send
_MAX_TILES = 96  # more than an advert or a trailer has shots


def write(export: Export) -> str:
    answers = export.answers
    videos = (result.video for answer in answers for result in answer.results if hasattr(result, "video"))
    return render(
        "clipmatch.render",
        "report.html",
        sections=list(_sections(export)),
        kind=export.kind.__name__,
        log=airing_log(export.library, answers, export.where) if export.kind is LoggedAiring else None,
        short=ShortNames([*(answer.name for answer in answers), *videos]),
    )


def _sections(export: Export) -> Iterator[Section]:
    pictured = _MAX_PICTURED
    for answer in export.answers:
        board = query_storyboard(export.library, answer) if pictured and answer.results else None
        yield section_of(
            export.library, answer, board, pictured=pictured, max_tiles=_MAX_TILES, record_start=export.record_start
        )
        pictured = max(pictured - sum(hasattr(result, "video") for result in answer.results), 0)
