from itertools import combinations, pairwise, permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from clipmatch_services.matching import graph
from clipmatch_services.matching.config import AssembleSettings

graphs = arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=5), elements=st.just(0.0) | st.floats(0.5, 1))
seeded = settings(derandomize=True, deadline=None, max_examples=150)


def heaviest_by_brute_force(weights):
    weights = weights if len(weights) <= weights.shape[1] else weights.T
    rows = range(len(weights))
    return max(weights[rows, columns].sum() for columns in permutations(range(weights.shape[1]), len(weights)))


@seeded
@given(graphs)
def test_mm_pairs_as_many_as_brute_force(weights):
    assert graph.maximum_matching_size(weights > 0) == heaviest_by_brute_force((weights > 0).astype(int))


@seeded
@given(graphs)
def test_om_is_one_to_one_and_as_heavy_as_brute_force(weights):
    pairs = graph.optimal_matching(weights)
    assert len({row for row, _ in pairs}) == len({column for _, column in pairs}) == len(pairs)
    assert all(weights[pair] > 0 for pair in pairs)
    assert sum(weights[pair] for pair in pairs) == pytest.approx(heaviest_by_brute_force(weights))
    assert len(pairs) <= graph.maximum_matching_size(weights > 0)


@seeded
@given(st.lists(st.integers(0, 12), unique=True, max_size=8))
def test_dp_finds_as_long_an_order_as_brute_force(columns):
    subsets = (subset for size in range(len(columns) + 1) for subset in combinations(columns, size))
    longest = max(len(subset) for subset in subsets if all(a < b for a, b in pairwise(subset)))
    assert graph.longest_in_order(list(enumerate(columns))) == longest


def test_the_papers_formulas_on_a_worked_example():
    """A greedy choice would pair x1 with y1, and leave x2 alone."""
    weights = np.array(
        [
            [0.9, 0.8, 0.0, 0.0, 0.0],
            [0.7, 0.0, 0.0, 0.0, 0.0],
            [0.0, 0.0, 0.0, 0.0, 0.0],
            [0.0, 0.0, 0.0, 0.6, 0.9],
        ]
    )
    similarity = graph.clip_similarity(weights, AssembleSettings())
    assert similarity.pairs == [(0, 1), (1, 0), (3, 4)]
    assert similarity.vision == pytest.approx(2.4 / 4)
    assert similarity.order == pytest.approx(2 / 4)
    assert similarity.interference == pytest.approx(2 * 3 / 9)
    assert similarity.score == pytest.approx(0.59)
