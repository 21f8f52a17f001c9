import numpy as np
import pytest

from clipmatch.errors import InvalidInputError
from clipmatch_services.common.vectors import unit
from clipmatch_services.matching.similar import feedback, fusion, sotm
from clipmatch_services.matching.similar.clips import similar_clips
from clipmatch_services.matching.similar.rbf import RadialNetwork
from clipmatch_services.matching.similar.remote_embeddings import Embeddings, Excerpt

AXES = np.eye(16, dtype=np.float32)


def around(centre, count, seed=0):
    return unit(unit(centre) + np.random.default_rng(seed).normal(0, 0.04, (count, 16)))


@pytest.mark.parametrize("method", feedback.LEARNERS)
def test_feedback_prefers_the_side_of_the_liked(method):
    wanted, unwanted = around(AXES[0] + 0.6 * AXES[1], 12, 1), around(AXES[0] + 0.4 * AXES[2], 12, 2)
    before = RadialNetwork.around(AXES[:1], 1)
    after = feedback.LEARNERS[method](np.vstack([AXES[0], wanted[:4]]), unwanted[:4], 1)
    assert before.scores(wanted[4:]).mean() < before.scores(unwanted[4:]).mean()
    assert after.scores(wanted[4:]).min() > after.scores(unwanted[4:]).max()


def test_the_adaptive_network_learns_two_kinds_and_not_what_lies_between():
    first, second, between = around(AXES[0], 8, 1), around(AXES[1], 8, 2), around(AXES[0] + AXES[1], 8, 3)
    network = feedback.adaptive_network(np.vstack([first[:4], second[:4]]), between[:2], 1)
    assert network.scores(np.vstack([first[4:], second[4:]])).min() > network.scores(between[2:]).max()


@pytest.mark.parametrize("method", feedback.LEARNERS)
@pytest.mark.parametrize(("liked", "unliked"), [([0], [1]), ([0, 0, 0], []), ([0], [0]), ([0, 1], [1, 1])])
def test_few_or_contradictory_marks_give_a_network_that_survives_the_wire(method, liked, unliked):
    network = feedback.LEARNERS[method](AXES[liked], AXES[unliked], 1)
    assert RadialNetwork.of(network.message(), 16).scores(AXES) == pytest.approx(network.scores(AXES), abs=0.02)


@pytest.mark.parametrize("damage", [{"widths": [1]}, {"centres": b"x"}, {"relevance": b"\xff" * 32}])
def test_a_damaged_network_is_refused(damage):
    message = RadialNetwork.around(AXES[:1], 1).message()
    message.MergeFrom(type(message)(**damage))
    with pytest.raises(InvalidInputError):
        RadialNetwork.of(message, 16)


def test_the_tree_map_keeps_the_cluster_of_the_query():
    results = np.vstack([around(AXES[0], 2, 1), around(AXES[1], 4, 2)])
    assert sotm.belong_with(AXES[0], results).tolist() == [True] * 2 + [False] * 4


def test_sound_settles_close_calls_and_silence_is_neither_good_nor_bad():
    picture, sound = -np.arange(100.0), np.linspace(0.1, 0.9, 100)
    sound[[10, 11, 12, 99]] = 0, np.nan, 1, 0.99
    order = np.argsort(-fusion.fuse([picture, sound], [1, fusion.SOUND_WEIGHT])).tolist()
    assert order[0] == 0
    assert order.index(12) < order.index(11) < order.index(10) + 2 < order.index(99)


def clips(query, library):
    """Shots are letters, and equal letters are alike."""
    similarities = np.array([[0.9 if ours == theirs else 0.1 for theirs in library] for ours in query])
    looks = Embeddings([Excerpt("video", at, at + 1) for at in range(len(library))], list(range(len(library))), None)
    found = sorted(similar_clips(similarities, looks), key=lambda clip: -clip.similarity.score)
    return [library[clip.excerpt.start : clip.excerpt.end] for clip in found]


@pytest.mark.parametrize(
    ("library", "expected"),
    [
        ("..dcba...abcd...ab.cd", ["abcd", "ab.cd", "dcba"]),
        ("aaaa...a", []),
        ("ab..cd", ["ab", "cd"]),
        ("abcdabcdabcd", ["abcd"] * 3),
    ],
)
def test_clips_are_ranked_by_one_to_one_pairs_order_and_interference(library, expected):
    assert clips("abcd", library) == expected
