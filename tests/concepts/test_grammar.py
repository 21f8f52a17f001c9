import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clipmatch.concepts.expression import Joined, Not, Term, parse
from clipmatch.concepts.records import Concept, ExpressionError
from clipmatch.concepts.words import folded


def shown(tree):
    match tree:
        case Term(text, source, is_prefix):
            return f"{source}<{text}>{'*' * is_prefix}"
        case Not(operand):
            return f"not {shown(operand)}"
        case Joined(operator, left, right, seconds):
            return f"({shown(left)} {operator}{seconds or ''} {shown(right)})"


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("a OR b AND c", "(<a> or (<b> and <c>))"),
        ("a and not b near c", "(<a> and not (<b> near5.0 <c>))"),
        ("a NOT b OR c", "((<a> and not <b>) or <c>)"),
        ("a ADJ b ADJ/2.5s c WITHIN(d)", "(((<a> adj1.0 <b>) adj2.5 <c>) within <d>)"),
        ("orange AND nothing OR near-miss", "((<orange> and <nothing>) or <near-miss>)"),
        ('Said:"Good  Évening" OR tag:Qh5+ OR note:bud*', "((said<good evening> or tag<qh5+>) or note<bud>*)"),
        ("\u201cnot now\u201d\u00a0AND\n16:9", "(<not now> and <16:9>)"),
        ("NOT " * 401 + "a", "not <a>"),
        ("(" * 900 + "a" + ")" * 900, "<a>"),
    ],
    ids=lambda text: text[:30],
)
def test_what_an_expression_means(text, meaning):
    assert shown(parse(text)) == meaning


@pytest.mark.parametrize(
    ("marked", "cause"),
    [
        ("^", "concept is missing"),
        ("dog AND ^", "concept is missing"),
        ("dog AND ^OR cat", 'write "OR"'),
        ("(dog AND pan^", r"closing \)"),
        ("dog^)", "closes nothing"),
        ("good ^evening", "phrase goes in quotation marks"),
        ('dog OR ^"good evening', "no partner"),
        ("dog NEAR/^soon cat", "seconds"),
        ("dog NEAR/^999999 cat", "seconds"),
        ("dog ADJ ^NOT cat", "parentheses"),
        ("dog AND ^-cat", "NOT"),
        ("^*", "empty"),
        ("a OR " * 100 + "^a", "100 terms"),
        ("a" * 2000 + "^a", "2000 characters"),
    ],
    ids=lambda text: text[:30],
)
def test_an_error_points_at_its_place(marked, cause):
    with pytest.raises(ExpressionError, match=cause) as caught:
        parse(marked.replace("^", ""))
    assert caught.value.position == marked.index("^")


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.text(min_size=1).map(folded).filter(bool) | st.sampled_from(["and", "near/2", "a*", "tag:a", "-a", 'a"b']))
def test_any_listed_concept_can_be_asked_for(name):
    term = parse(Concept(name, "tag", 1, 1).term)
    assert (term.text, term.source, term.is_prefix) == (name, "tag", False)
