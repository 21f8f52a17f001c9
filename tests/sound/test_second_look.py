"""The second look by sound."""

from types import SimpleNamespace

import numpy as np

from clipmatch_services.common.tracks import SOUND_BANDS, SOUND_RATE
from clipmatch_services.matching.config import SEARCH
from clipmatch_services.matching.sound_pipeline import SoundMatcher
from clipmatch_services.matching.sound_window import SoundWindow
from clipmatch_services.matching.spans import Span


def test_places_that_only_the_second_look_leaves_out_are_counted():
    track = np.random.default_rng(0).integers(80, 160, (10 * SOUND_RATE, SOUND_BANDS), np.int16)
    crowded = SimpleNamespace(
        similar_sounds=lambda window, hurry=False, second_look=False: ([], 3 * second_look),
        read_sounds=lambda places: iter(()),
    )
    matcher = SoundMatcher(crowded, SEARCH)
    assert matcher.search([SoundWindow(Span(0, 10), 0, track)]) == []
    assert matcher.counts.sounds_left_out == 3
