"""Decides what a text in the search box means. It may fit names too, which the page then shows first."""

import re

from clipmatch.concepts.expression import parse
from clipmatch.concepts.records import ExpressionError
from clipmatch.concepts.words import SOURCES, quoted
from clipmatch.library import Library
from clipmatch.render.answers import Answer, VideoRange, video_ranges
from clipmatch.web.questions import Reply

_MAX_FINDINGS = 1000
_SYNTAX = re.compile(rf'\b(AND|OR|NOT|ADJ|NEAR|WITHIN)\b|["“”„]|\b({"|".join(SOURCES)}):')


def reply_to(library: Library, text: str) -> Reply:
    try:
        parse(text)
    except ExpressionError:
        if _SYNTAX.search(text):  # it was meant as an expression, so the user wants to see the fault
            raise
        return _by_description(library, text)
    return _by_expression(library, text, text)


def _by_description(library: Library, text: str) -> Reply:
    """Plain words are looked for as a phrase."""
    return _by_expression(library, text, quoted(text))


def _by_expression(library: Library, text: str, expression: str) -> Reply:
    findings = library.find(expression, limit=_MAX_FINDINGS)
    notices = [f"These are the first {len(findings):,} of {findings.total:,}."] * (findings.total > len(findings))
    answer = Answer(text, None, None, video_ranges(library, findings), incomplete=findings.incomplete)
    return Reply(VideoRange, [answer], notices=notices, unknown=findings.unknown if text == expression else ())
