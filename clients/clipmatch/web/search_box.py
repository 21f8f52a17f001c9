"""Decides what a text in the search box means. It may fit names too, which the page then shows first."""

from dataclasses import replace

from clipmatch.concepts.expression import is_plain, parse
from clipmatch.concepts.records import ExpressionError
from clipmatch.concepts.words import quoted
from clipmatch.errors import InvalidInputError, PreconditionError
from clipmatch.library import Library
from clipmatch.render.answers import Answer, VideoRange, video_ranges
from clipmatch.web.questions import Reply

_MAX_FINDINGS = 1000
_DESCRIBED_SHOTS = 48


def reply_to(library: Library, text: str) -> Reply:
    try:
        parse(text)
    except ExpressionError:
        if not is_plain(text):  # it was meant as an expression, so the user wants to see the fault
            raise
        return _by_description(library, text)
    return _by_expression(library, text, text)


def _by_description(library: Library, text: str) -> Reply:
    """Plain words are looked for as a phrase, and in a library that has been described they rank the shots too."""
    reply = _by_expression(library, text, quoted(text))
    try:
        shots = library.similar(text=text, top=_DESCRIBED_SHOTS)
        ranges, incomplete = video_ranges(library, shots), shots.report.incomplete
    except (InvalidInputError, PreconditionError) as error:
        return reply if error.reason == "NOT_DESCRIBED" else replace(reply, notices=[*reply.notices, str(error)])
    ranked = Answer(f"Shots most like “{text}”", None, None, ranges, incomplete=incomplete)
    return replace(reply, answers=[*(answer for answer in reply.answers if answer.results), ranked])


def _by_expression(library: Library, text: str, expression: str) -> Reply:
    findings = library.find(expression, limit=_MAX_FINDINGS)
    notices = [f"These are the first {len(findings):,} of {findings.total:,}."] * (findings.total > len(findings))
    answer = Answer(text, None, None, video_ranges(library, findings), incomplete=findings.incomplete)
    return Reply(VideoRange, [answer], notices=notices, unknown=findings.unknown if text == expression else ())
