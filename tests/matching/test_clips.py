"""What two videos share is divided into items, each with its own edges."""

from clipmatch_services.common.pictures import Box
from clipmatch_services.common.tracks import GRID
from clipmatch_services.matching.duplicates.clips import items
from clipmatch_services.matching.duplicates.screen import may_repeat
from clipmatch_services.matching.findings import Findings, PictureChange
from clipmatch_services.matching.reference import Content
from clipmatch_services.matching.segment import MatchedSegment, ShotPair
from clipmatch_services.matching.spans import Span, hull
from tests.matching.planted import scene, window_of


def segment(start, end, ref_start, *changes):
    pair = ShotPair(Span(start, end), Span(ref_start, ref_start + end - start), 1)
    frames = range(round(25 * pair.ref.start), round(25 * pair.ref.end))
    return MatchedSegment(Content("tape", []), [pair], frames, findings=Findings(changes=changes))


def edges(*segments):
    return [hull([member.query for member in members]) for members in items(list(segments))]


def test_a_repeat_ends_where_the_sponsors_differ_but_not_at_a_corners_clock():
    clock, card = Box(0, 0, 0.1, 0.1), Box(0.25, 0.25, 0.75, 0.7)
    assert edges(segment(35, 60, 175, PictureChange(Span(175, 185), clock), PictureChange(Span(188, 200), card))) == [
        (35, 48)
    ]


def test_two_items_in_another_order_or_around_a_third_are_not_one():
    assert edges(segment(35, 60, 175), segment(20, 35, 200)) == [(35, 60), (20, 35)]
    assert edges(segment(35, 60, 175), segment(5, 20, 160)) == [(35, 60), (5, 20)]


def test_only_footage_that_moves_alike_is_worth_aligning():
    take, other_take = (scene(seed, 200, side=GRID, set_seed=1) for seed in (1, 2))
    section = window_of(take[61:136])
    assert may_repeat(section, window_of(take))
    assert may_repeat(section, window_of(take[..., ::-1]))
    assert not may_repeat(section, window_of(other_take))


def test_an_edition_that_drops_or_moves_a_shot_is_one_item():
    assert edges(segment(0, 6, 100), segment(8, 12, 106)) == [(0, 12)]
    assert edges(segment(2, 12, 100), segment(0, 2, 110)) == [(0, 12)]


def test_the_shots_of_airings_in_quick_succession_are_not_mixed_up():
    shots = [segment(1, 3, 11), segment(3, 5, 8), segment(3, 5, 13), segment(1, 3, 6)]
    assert [hull([member.ref for member in members]) for members in items(shots)] == [(11, 15), (6, 10)]
