"""The assembler, on segments that are made by hand."""

from dataclasses import replace

import pytest

from clipmatch_services.matching import graph
from clipmatch_services.matching.assemble.assembler import assemble
from clipmatch_services.matching.assemble.nms import non_maximum_suppression
from clipmatch_services.matching.assemble.sources import choose_sources
from clipmatch_services.matching.config import AssembleSettings
from clipmatch_services.matching.evidence import Evidence
from tests.matching.planted import query_of, segment

SETTINGS = AssembleSettings()


def places(segments, seconds, cuts=()):
    found = assemble(segments, query_of(seconds, cuts), SETTINGS)
    return sorted([(pair.query.start, pair.ref.start) for pair in one.pairs] for one in found)


def greedy_matching(weights):
    pairs = []
    for weight, row, column in sorted((-w, r, c) for r, line in enumerate(weights) for c, w in enumerate(line)):
        if weight and all(row != r and column != c for r, c in pairs):
            pairs.append((row, column))
    return sorted(pairs)


def test_om_gives_up_the_best_edge_for_two_that_explain_more(monkeypatch):
    """The query's first shot is most like the video's second, which is all that its second shot is like."""
    rivals = [segment((0, 102, 2), similarity=0.99), segment((0, 100, 2), similarity=0.9), segment((2, 102, 2))]
    assert places(rivals, 4, [2]) == [[(0, 100), (2, 102)]]
    monkeypatch.setattr(graph, "optimal_matching", greedy_matching)
    assert places(rivals, 4, [2]) == [[(0, 102)]]


def test_mm_drops_a_group_that_cannot_cover_enough_before_om_sees_it(monkeypatch):
    """Five shots of the query are all like one of the video's."""
    monkeypatch.setattr(graph, "optimal_matching", pytest.fail)
    assert places([segment((2 * n, 100, 2)) for n in range(5)], 10) == []
    with pytest.raises((pytest.fail.Exception, TypeError, ValueError)):
        places([segment((2 * n, 100 + 2 * n, 2)) for n in range(5)], 10)


def test_dp_divides_reordered_airings_that_run_back_to_back():
    shots = [segment((at, 100 + 2 * n, 2)) for n, at in enumerate([0, 4, 2] * 3)]
    assert places(shots, 6, [2, 4]) == [[(0, start), (2, start + 4), (4, start + 2)] for start in (100, 106, 112)]


def test_a_shot_that_the_clip_uses_twice_makes_no_second_occurrence():
    whole = segment((0, 100, 4), (4, 104, 2), (6, 106, 4))
    assert places([whole, segment((0, 106, 4)), segment((6, 100, 4))], 10) == [[(0, 100), (4, 104), (6, 106)]]


@pytest.mark.parametrize(("second_half_at", "occurrences"), [(120, 1), (200, 2)])
def test_an_edition_may_insert_only_so_much(second_half_at, occurrences):
    assert len(places([segment((0, 100, 5)), segment((5, second_half_at, 5))], 10)) == occurrences


def test_thousands_of_airings_are_each_an_occurrence():
    assert len(places([segment((0, 6 * n, 3), (3, 6 * n + 3, 3)) for n in range(1000)], 6)) == 1000


def test_an_occurrence_is_as_sure_as_its_surest_segment():
    [found] = assemble(
        [segment((0, 100, 2), confidence=0.8), segment((2, 103, 2), confidence=0.95)], query_of(4), SETTINGS
    )
    assert (found.confidence, found.inserted) == (0.95, [(102, 103)])


def test_a_segment_that_two_windows_divided_is_joined_and_a_worse_fit_is_suppressed():
    parts = [segment((0, 100, 40)), segment((30, 130, 20)), segment((5, 105.5, 10), similarity=0.6)]
    [whole] = non_maximum_suppression(parts)
    assert (whole.query, whole.frames) == ((0, 50), range(2500, 3750))


@pytest.mark.parametrize(
    "weakness", [{"confidence": 0.9}, {"evidence": Evidence(significance=0.5)}], ids=["less sure", "less significant"]
)
def test_a_place_that_is_only_more_similar_does_not_suppress_one_that_is_proven(weakness):
    proven = segment((0, 100, 6), similarity=0.4, evidence=Evidence(significance=2))
    rival = replace(segment((0, 101, 6), similarity=0.6, evidence=proven.evidence), **weakness)
    assert non_maximum_suppression([rival, proven]) == [proven]


def test_a_trace_prefers_two_good_shots_to_one_poor_fit_and_may_use_footage_twice():
    rivals = [segment((0, 300, 4), similarity=0.7), segment((0, 100, 2)), segment((2, 100, 2))]
    sources = choose_sources(rivals, SETTINGS)
    assert [(one.segment.query, one.segment.ref) for one in sources] == [((0, 2), (100, 102)), ((2, 4), (100, 102))]
    assert [other.ref for other in sources[1].alternatives] == [(302, 304)]
