"""A query, as a tree."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from clipmatch.concepts.words import SEEN, SOURCES

_SYNTAX = re.compile(rf'\b(AND|OR|NOT|ADJ|NEAR|WITHIN)\b|["“”„]|\b({"|".join([*SOURCES, SEEN])}):')


@dataclass(frozen=True)
class Term:
    text: str  # folded
    source: str  # empty for any
    is_prefix: bool
    start: int  # its place in the expression
    end: int


@dataclass(frozen=True)
class Not:
    operand: "Expression"


@dataclass(frozen=True)
class Joined:
    operator: str  # and, or, adj, near or within
    left: "Expression"
    right: "Expression"
    seconds: float = 0.0


Expression = Term | Not | Joined


def terms(expression: Expression) -> Iterator[Term]:
    match expression:
        case Term():
            yield expression
        case Not(operand):
            yield from terms(operand)
        case Joined(_, left, right):
            yield from terms(left)
            yield from terms(right)


def parse(text: str) -> Expression:
    """Raises ExpressionError."""
    from clipmatch.concepts import grammar  # lark would slow the start of every other command

    return grammar.parse(text)


def is_plain(text: str) -> bool:
    """Whether these are just words, with no sign that they are meant as an expression."""
    return not _SYNTAX.search(text)
