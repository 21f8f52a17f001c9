import numpy as np
import pytest

from clipmatch_services.common.tracks import GRID, SOUND_BANDS, STEPS_PER_GREY
from clipmatch_services.matching.footage import Footage
from clipmatch_services.matching.framing import Framing
from clipmatch_services.matching.library import Content
from clipmatch_services.matching.placement import placed
from clipmatch_services.matching.spans import Span
from clipmatch_services.matching.stretch import Proof, ShotPair, Stretch


def footage_of(cells, cuts=()):
    return Footage(
        span=Span(0, len(cells) / 25),
        first_frame=0,
        frame_times=np.arange(len(cells)) / 25,
        frames=np.rint(cells * STEPS_PER_GREY).astype(np.int16),
        clear=np.ones((GRID, GRID), np.float32),
        cuts=np.array(cuts),
        keyframes=[],
        sound_start=0,
        sound=np.zeros((0, SOUND_BANDS), np.int16),
        aspect=1,
    )


@pytest.mark.parametrize(("cuts", "first_frame"), [((), 75), ((4.0,), 100)], ids=["one shot", "not across a cut"])
def test_a_ripple_on_a_steady_drift_tells_the_place(cuts, first_frame):
    random = np.random.default_rng(0)
    picture, drift = random.uniform(80, 160, (GRID, GRID)), random.normal(0, 0.1, (GRID, GRID))
    video = picture + drift * np.arange(200)[:, None, None] + random.normal(0, 0.3, (200, GRID, GRID))
    # The copy's pictures are off by just what a second of the drift does, as under a slightly wrong framing.
    query = video[75:125] + 25 * drift + random.normal(0, 0.3, (50, GRID, GRID))
    pair = ShotPair(Span(0, 2), Span(4, 6), 0.9)
    late = Stretch(Content("", []), [pair], range(100, 150), 0, 1, Framing(), Proof.PICTURE, False, 0.5, frozenset())
    stretch = placed(late, footage_of(query), footage_of(video, cuts))
    assert stretch.frames == range(first_frame, first_frame + 50)
    assert stretch.video == pytest.approx((first_frame / 25, first_frame / 25 + 2))
