"""The query language: text to a tree. The SDK reads it to report a fault at once, and the index to evaluate it."""

import re
import shlex
from functools import cache
from typing import cast

import lark

from clipmatch.concepts.expression import Expression, Joined, Not, Term, is_plain, terms
from clipmatch.concepts.records import ExpressionError
from clipmatch.concepts.words import SEEN, SOURCES, folded

MAX_CHARACTERS = 2000
MAX_TERMS = 100
MAX_SECONDS = 86_400
DEFAULT_SECONDS = {"adj": 1.0, "near": 5.0}

_GRAMMAR = rf"""
?start: either
?either: both | either OR both -> joined
?both: negated | both AND negated -> joined | both NOT negated -> excepted
?negated: placed | NOT negated -> opposite
?placed: unit | placed (ADJ | NEAR | WITHIN) unit -> joined
?unit: "(" either ")" | [SOURCE] (WORD | PHRASE) -> term

OR.2: /or(?![^\s()"“”„])/i
AND.2: /and(?![^\s()"“”„])/i
NOT.2: /not(?![^\s()"“”„])/i
WITHIN.2: /within(?![^\s()"“”„])/i
ADJ.2: /adj(\/[^\s()"“”„]*)?(?![^\s()"“”„])/i
NEAR.2: /near(\/[^\s()"“”„]*)?(?![^\s()"“”„])/i
SOURCE.2: /({"|".join([*SOURCES, SEEN])}):/i
PHRASE: /"([^"]|"")*"|[“„][^“”]*[“”]/
WORD: /[^\s()"“”„]+/
%ignore /\s+/
"""


def parse(text: str) -> Expression:
    if len(text) > MAX_CHARACTERS:
        raise ExpressionError(f"an expression may have {MAX_CHARACTERS} characters", MAX_CHARACTERS)
    try:
        tree = cast(Expression, _parser().parse(text))
    except lark.UnexpectedCharacters as fault:
        raise ExpressionError("this quotation mark has no partner", fault.pos_in_stream or 0) from None
    except lark.UnexpectedToken as fault:
        raise _explained(fault, text) from None
    if excess := list(terms(tree))[MAX_TERMS:]:
        raise ExpressionError(f"an expression may have {MAX_TERMS} terms", excess[0].start)
    return tree


@lark.v_args(inline=True)
class _Builder(lark.Transformer[lark.Token, Expression]):
    def term(self, source: lark.Token | None, token: lark.Token) -> Term:
        start, end = (source or token).start_pos or 0, token.end_pos or 0
        is_word = token.type == "WORD"
        if is_word and token[0] in "-!&|~":
            raise ExpressionError(f"write AND, OR or NOT, or put {token} in quotation marks", start)
        text = folded(token.removesuffix("*") if is_word else token[1:-1].replace('""', '"'))
        if not text:
            raise ExpressionError("this term is empty", start)
        return Term(text, (source or "").lower().removesuffix(":"), is_word and token.endswith("*"), start, end)

    def opposite(self, _: lark.Token, operand: Expression) -> Expression:
        match operand:
            case Not(Not() as inner):  # the same, and it keeps the tree shallow
                return inner
        return Not(operand)

    def excepted(self, left: Expression, _: lark.Token, right: Expression) -> Joined:
        return Joined("and", left, Not(right))

    def joined(self, left: Expression, token: lark.Token, right: Expression) -> Joined:
        operator, slash, distance = token.lower().partition("/")
        if not slash:
            return Joined(operator, left, right, DEFAULT_SECONDS.get(operator, 0.0))
        if not re.fullmatch(r"\d*\.?\d+s?", distance) or (seconds := float(distance.rstrip("s"))) > MAX_SECONDS:
            raise ExpressionError(
                f"write 0 to {MAX_SECONDS} seconds after the slash, as in {operator.upper()}/2.5",
                (token.start_pos or 0) + len(operator) + 1,
            )
        return Joined(operator, left, right, seconds)


@cache
def _parser() -> lark.Lark:
    return lark.Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=_Builder())


def _explained(fault: lark.UnexpectedToken, text: str) -> ExpressionError:
    token, wants_term = fault.token, "WORD" in fault.expected
    if is_plain(text) and len(text.split()) > 1 and not wants_term:
        phrase = f'"{" ".join(text.split())}"'
        return ExpressionError(
            f"AND, OR, NOT, ADJ, NEAR or WITHIN is missing before {token}; a phrase goes in quotation marks. "
            f"To look for what the words describe, write `find {shlex.quote(f'{SEEN}:{phrase}')}`, "
            f"or rank shots by them with `similar --text {phrase}`",
            token.start_pos or 0,
        )
    if token.type == "$END":
        return ExpressionError("a concept is missing" if wants_term else "a closing ) is missing", len(text))
    if wants_term and token.type == "NOT":
        cause = "put NOT and its concept in parentheses here"
    elif wants_term:
        cause = f"a concept is missing before {token}" + (
            "" if token == ")" else f'; to find the word, write "{token}"'
        )
    elif token == ")":
        cause = "this ) closes nothing"
    else:
        cause = f"AND, OR, NOT, ADJ, NEAR or WITHIN is missing before {token}; a phrase goes in quotation marks"
    return ExpressionError(cause, token.start_pos or 0)
