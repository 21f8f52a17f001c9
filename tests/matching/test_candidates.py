import numpy as np
import pytest

from clipmatch.v1.media_pb2 import Summary
from clipmatch.v1.video_pb2 import Video
from clipmatch_services.common.pictures import Box
from clipmatch_services.matching.assemble import occurrences
from clipmatch_services.matching.config import Settings
from clipmatch_services.matching.fingerprint import FingerprintWindow, Keyframe, View
from clipmatch_services.matching.pipeline import Matcher
from clipmatch_services.matching.reference import Content, Neighbour
from clipmatch_services.matching.retrieve import candidates
from clipmatch_services.matching.spans import Span

CONTENT = Content("film", [Video(summary=Summary(duration=1e6, shots=10**5))])
WHOLE = View(Box(), 0)


class ListedLibrary:
    """Keyframe n of the query is like the listed shots, each of 1 s."""

    def __init__(self, shots, cosine=0.9):
        self.shots, self.cosine, self.places = shots, cosine, []

    def nearest(self, vectors, count, min_cosine):
        lists = (self.shots.get(int(vector[0]), [])[:count] for vector in vectors)
        return [
            Neighbour(n, CONTENT, float(shot), shot, self.cosine, Box())
            for n, shots in enumerate(lists)
            for shot in shots
        ]

    def read(self, places, pictures=False):
        self.places += places
        return [lambda: None] * len(places)


def query(keyframes):
    keys = [Keyframe(float(n), n, b"", np.full((1, 256), n, np.float16), (WHOLE,)) for n in range(keyframes)]
    frames = np.zeros((keyframes, 16, 16), np.int16)
    times = np.arange(keyframes, dtype=float)
    return FingerprintWindow(
        Span(0, keyframes), 0, times, frames, np.ones((16, 16)), times[:0], keys, 0, frames[:0, 0], 1
    )


def split(shots):
    [whole] = candidates.similar_keyframes(query(max(shots) + 1).keyframes, ListedLibrary(shots), Settings())
    return [sorted({edge.shot for edge in one.edges}) for one in candidates.split_at_gaps(whole, Settings())]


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


def test_a_pruned_candidate_is_never_read_and_never_reaches_om(monkeypatch):
    """Six keyframes that are all like two shots have twelve edges, but only two pairs."""
    monkeypatch.setattr(occurrences, "clip_similarity", pytest.fail)
    library = ListedLibrary({n: [100, 101] for n in range(6)})
    matcher = Matcher(library, Settings())
    assert matcher.search([query(6)]) == []
    assert (matcher.tally.entered["mm"], matcher.tally.left["mm"], matcher.tally.entered["om"]) == (1, 0, 0)
    assert library.places == []


def test_a_candidate_that_pairs_half_the_query_goes_on_to_the_proof():
    library = ListedLibrary({n: [100, 101, 102] for n in range(6)})
    matcher = Matcher(library, Settings())
    matcher.search([query(6)])
    assert (matcher.tally.left["mm"], matcher.tally.entered["proof"], len(library.places)) == (1, 1, 1)


@pytest.mark.parametrize(("cosine", "tried"), [(0.65, 16), (0.9, 500)])
def test_a_picture_that_is_fairly_like_hundreds_is_given_up_but_a_close_one_is_not(cosine, tried):
    matcher = Matcher(ListedLibrary({0: list(range(0, 50_000, 100))}, cosine), Settings())
    assert matcher.search([query(1)]) == []
    assert (matcher.tally.left["mm"], matcher.tally.entered["proof"]) == (500, tried)
