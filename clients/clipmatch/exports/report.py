"""One HTML file with the page's keyframe rows, which needs nothing else and runs no script."""

from collections.abc import Iterator

from clipmatch.render.answers import Export
from clipmatch.render.sections import Section, query_storyboard, section_of
from clipmatch.render.templating import render

_MOST_PICTURED = 300  # results; at some 100 kB each, more would make a file too large to send


def write(export: Export) -> str:
    return render("clipmatch.render", "report.html", sections=list(_sections(export)), kind=export.kind.__name__)


def _sections(export: Export) -> Iterator[Section]:
    pictured = _MOST_PICTURED
    for answer in export.answers:
        board = query_storyboard(export.library, answer) if pictured and answer.results else None
        yield section_of(export.library, answer, board, pictured=pictured, record_start=export.record_start)
        pictured = max(pictured - sum(hasattr(result, "video") for result in answer.results), 0)
