"""Retrieval, on a reference that answers from a list."""

from dataclasses import replace

import numpy as np
import pytest

from clipmatch_services.common.pictures import Box
from clipmatch_services.matching import messages
from clipmatch_services.matching.config import SEARCH
from clipmatch_services.matching.fingerprint import Keyframe, View
from clipmatch_services.matching.pipeline import Matcher
from clipmatch_services.matching.reference import Neighbour
from clipmatch_services.matching.retrieve import candidates
from tests.matching.planted import FILM, window_of

FIRST_PASS = replace(SEARCH, second_look=False)


class ListedReference:
    """Keyframe n of the query is like the listed shots, each of 1 s."""

    def __init__(self, shots, cosine=0.9):
        self.shots, self.cosine, self.places = shots, cosine, []

    def nearest(self, vectors, count, min_cosine):
        lists = (self.shots.get(int(vector[0]), [])[:count] for vector in vectors)
        return [Neighbour(n, FILM, float(at), at, self.cosine, Box()) for n, shots in enumerate(lists) for at in shots]

    def read(self, places, pictures=False):
        self.places += places
        return [lambda: None] * len(places)


def query(seconds):
    keys = [Keyframe(float(n), n, b"", np.full((1, 256), n, np.float16), (View(Box()),)) for n in range(seconds)]
    return replace(window_of(np.zeros((25 * seconds, 16, 16))), keyframes=keys)


def split(shots):
    [whole] = candidates.similar_keyframes(query(max(shots) + 1).keyframes, ListedReference(shots), SEARCH.retrieve)
    return [sorted({edge.shot for edge in one.edges}) for one in candidates.split_at_gaps(whole, SEARCH.retrieve)]


@pytest.mark.parametrize(
    ("shots", "expected"),
    [
        ({0: [10, 12, 15]}, [[10, 12], [15]]),
        ({0: [10, 20], 1: [11, 21]}, [[10, 11], [20, 21]]),
        ({0: [10], 1: [11], 8: [18], 9: [19]}, [[10, 11, 18, 19]]),  # one offset
        ({0: [10], 1: [11], 2: [30], 3: [31]}, [[10, 11, 30, 31]]),  # an edition with more in the middle
        ({0: [10], 1: [11], 2: [300], 3: [301]}, [[10, 11], [300, 301]]),
    ],
)
def test_the_gap_rule_and_its_bridges(shots, expected):
    assert split(shots) == expected


def test_lists_widen_until_every_airing_is_in_them():
    assert len(split({0: list(range(0, 200_000, 100))})) == 2000


@pytest.mark.parametrize(("shots", "kept"), [([100, 101], 0), ([100, 101, 102], 1)])
def test_only_a_candidate_that_pairs_half_the_query_is_read(shots, kept):
    """Six keyframes that are all like two shots have twelve edges, but only two pairs."""
    reference = ListedReference(dict.fromkeys(range(6), shots))
    matcher = Matcher(reference, FIRST_PASS)
    matcher.search([query(6)])
    counts = matcher.counts
    assert (counts.entered["mm"], counts.left["mm"], counts.entered["proof"], len(reference.places)) == (1, *[kept] * 3)


@pytest.mark.parametrize(("cosine", "tried", "given_up"), [(0.45, 2, 0), (0.65, 16, 484), (0.9, 500, 0)])
def test_weak_candidates_are_given_up_and_those_above_chance_make_the_answer_incomplete(cosine, tried, given_up):
    matcher = Matcher(ListedReference({0: list(range(0, 50_000, 100))}, cosine), FIRST_PASS)
    matcher.search([query(1)])
    assert (matcher.counts.entered["proof"], matcher.counts.given_up) == (tried, given_up)
    assert [cause.split()[0] for cause in messages.incomplete(matcher.counts)] == ([str(given_up)] if given_up else [])
