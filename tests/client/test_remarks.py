"""Each difference is worded with the video as its subject, and decides whether an airing is complete."""

from dataclasses import replace

import pytest

from clipmatch._util.formatting import airing_remarks, remarks
from clipmatch._util.likeness import is_complete
from clipmatch.records import Box, Differences, Hit, PictureChange, SoundChange
from tests.exports.records import video

PLAIN = Differences((), (), False, 1, False, 0, None, None, 1, "same", False, ())
CORNERS = PictureChange(0, Box(0, 0, 0.1, 0.1), 10), PictureChange(0, Box(0.92, 0.92, 1, 1), 10)
CARD = PictureChange(4, Box(0.3, 0.3, 0.7, 0.7), 6)


def hit(**differences):
    return Hit("tape", 0, 10, 0, 10, 1, replace(PLAIN, **differences), video())


@pytest.mark.parametrize(
    ("differences", "words", "complete"),
    [
        ({}, "", True),
        ({"speed": 1.1}, "the video plays 1.1x faster", True),
        ({"speed": 1 / 1.1}, "the video plays 1.1x slower", True),
        ({"rotation": -5.2}, "turned 5° clockwise", True),
        ({"zoom": 0.2}, "zooms in by 20%", True),
        ({"query_region": Box(0.1, 0.1, 0.9, 0.9)}, "shows 64% of the query's frame", True),
        ({"sound_offset": -0.2}, "sound 0.20 s early", True),
        ({"sound_changes": (SoundChange(0, 10, "added"),)}, "has sound that the query lacks throughout", True),
        ({"sound_changes": (SoundChange(2, 4, "muted"),)}, "muted at 0:00:02.000-0:00:04.000", False),
        ({"colour": "lost"}, "black and white", False),
        ({"uncertain": ("picture",)}, "cannot tell whether the picture was changed", False),
        (
            {"picture_changes": (*CORNERS, CARD)},
            "picture differs at 0:00:04.000-0:00:06.000 (centre), throughout (top left, bottom right)",
            False,
        ),
    ],
)
def test_a_difference_in_words(differences, words, complete):
    assert remarks(hit(**differences)) == words
    assert is_complete(replace(PLAIN, **differences)) == complete


def test_watch_speaks_of_the_stream_although_it_is_the_query():
    airing = hit(speed=0.8, sound_offset=-0.2, sound_changes=(SoundChange(0, 10, "added"),), colour="added")
    assert (
        airing_remarks(airing) == "the stream plays 1.25x faster; black and white; sound 0.20 s late; muted throughout"
    )
    assert not is_complete(replace(airing.differences, colour=None), clip_is_query=False)
