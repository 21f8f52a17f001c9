"""Composes the ranges of terms as an expression says."""

from collections.abc import Callable
from dataclasses import dataclass

from clipmatch.concepts.expression import Expression, Joined, Not, Term
from clipmatch_services.index.concepts import ranges
from clipmatch_services.index.concepts.postings import TICKS
from clipmatch_services.index.concepts.ranges import Ranges


@dataclass(frozen=True)
class Evaluator:
    look_up: Callable[[Term], Ranges]
    whole: Callable[[], Ranges]

    def evaluate(self, expression: Expression) -> Ranges:
        match expression:
            case Term():
                return self.look_up(expression)
            case Not(operand):
                return ranges.difference(self.whole(), self.evaluate(operand))
            case Joined("and", kept, Not(dropped)):
                return ranges.difference(self.evaluate(kept), self.evaluate(dropped))
            case Joined("adj"):
                return ranges.union([self._chains(expression)])
        left, right = self.evaluate(expression.left), self.evaluate(expression.right)
        match expression.operator:
            case "and":
                return ranges.intersection(left, right)
            case "or":
                return ranges.union([left, right])
            case "near":
                return ranges.near(left, right, round(expression.seconds * TICKS))
        return ranges.within(left, right)

    def _chains(self, expression: Expression, before: Ranges | None = None, seconds: float = 0.0) -> Ranges:
        """Overlapping chains stay apart until the last link, or `a ADJ a ADJ a` would miss three in a row."""
        if isinstance(expression, Joined) and expression.operator == "adj":
            return self._chains(expression.right, self._chains(expression.left, before, seconds), expression.seconds)
        link = self.evaluate(expression)
        return link if before is None else ranges.followed(before, link, round(seconds * TICKS))
