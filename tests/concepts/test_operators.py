"""The operators against an evaluator that tries every pair, through the parser and on two videos."""

from itertools import product

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from clipmatch.concepts.expression import parse
from clipmatch_services.index.concepts import ranges
from clipmatch_services.index.concepts.evaluation import Evaluator
from clipmatch_services.index.concepts.postings import TICKS

VIDEOS = [(0, 14), (100, 114)]

spans = st.builds(
    lambda video, start, length: (video[0] + start, min(video[0] + start + length, video[1])),
    st.sampled_from(VIDEOS[:1] * 3 + VIDEOS[1:]),
    st.integers(0, 13),
    st.sampled_from([1, 1, 1, 2, 2, 3, 7]),
)
libraries = st.fixed_dictionaries({name: st.lists(spans, max_size=10) for name in "abc"})
trees = st.recursive(
    st.sampled_from("abc"),
    lambda inner: (
        st.tuples(st.just("NOT"), inner)
        | st.tuples(st.sampled_from(["AND", "OR", "WITHIN"]), inner, inner)
        | st.tuples(st.sampled_from(["ADJ", "NEAR"]), inner, inner, st.integers(0, 3))
    ),
    max_leaves=5,
)


def written(tree):
    match tree:
        case ("NOT", operand):
            return f"(NOT {written(operand)})"
        case (operator, left, right, *distance):
            return f"({written(left)} {'/'.join([operator, *map(str, distance)])} {written(right)})"
    return tree


def seconds_of(found):
    return {second for start, end in found for second in range(start, end)}


def merged(found):
    """Two seconds in a row are of one occurrence if some range holds both."""
    found, result = list(found), []
    for second in sorted(seconds_of(found)):
        if any(start < second < end for start, end in found):
            result[-1] = (result[-1][0], second + 1)
        else:
            result.append((second, second + 1))
    return result


def chains(tree, library):
    if tree[0] != "ADJ":
        return brute_force(tree, library)
    pairs = product(chains(tree[1], library), chains(tree[2], library))
    return {(a[0], b[1]) for a, b in pairs if 0 <= b[0] - a[1] <= tree[3]}


def brute_force(tree, library):
    match tree:
        case str():
            return merged(library[tree])
        case ("NOT", operand):
            taken = seconds_of(brute_force(operand, library))
            stretches = (pair for first, stop in VIDEOS for pair in product(range(first, stop + 1), repeat=2))
            return merged(stretch for stretch in stretches if taken.isdisjoint(range(*stretch)))
        case ("ADJ", *_):
            return merged(chains(tree, library))
    left, right = brute_force(tree[1], library), brute_force(tree[2], library)
    if tree[0] == "AND":
        return merged((max(a[0], b[0]), min(a[1], b[1])) for a, b in product(left, right))
    if tree[0] == "NEAR":
        close = [(a, b) for a, b in product(left, right) if max(a[0] - b[1], b[0] - a[1]) <= tree[3]]
        return merged((min(a[0], b[0]), max(a[1], b[1])) for a, b in close)
    return merged(left + right) if tree[0] == "OR" else [a for a in left if seconds_of([a]) <= seconds_of(right)]


def as_ranges(found):
    return ranges.union([ranges.Ranges(*(np.array(found, np.int64).reshape(-1, 2).T * TICKS))])


@settings(max_examples=1000, derandomize=True, deadline=None, database=None)
@given(trees, libraries)
@example(("ADJ", ("ADJ", "a", "a", 0), "a", 0), {"a": [(0, 1), (1, 2), (2, 3)]})
@example(("ADJ", "b", ("ADJ", "a", "a", 0), 0), {"a": [(0, 1), (1, 2), (2, 3)], "b": [(0, 1)]})
def test_the_operators_agree_with_brute_force(tree, library):
    evaluator = Evaluator(lambda term: as_ranges(library[term.text]), lambda: as_ranges(VIDEOS))
    found = evaluator.evaluate(parse(written(tree)))
    assert list(zip(found.starts / TICKS, found.ends / TICKS, strict=True)) == brute_force(tree, library)
