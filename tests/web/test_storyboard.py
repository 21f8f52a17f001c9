import numpy as np
import pytest

import clipmatch
from clipmatch import InLibrary
from clipmatch.errors import NotFoundError
from tests import footage


@pytest.fixture(scope="module")
def library(server, tmp_path_factory):
    """Holds `long`, whose second shot runs from 2 to 24 s: through three chunks."""
    frames = np.concatenate([footage.shot(seed, seconds, rate=10) for seed, seconds in [(1, 2), (2, 22), (3, 2)]])
    path = footage.write(tmp_path_factory.mktemp("storyboard") / "long.mp4", frames, rate=10)
    with clipmatch.connect(server.address, collection="storyboard") as library:
        library.add(path)
        yield library


@pytest.mark.parametrize(
    ("start", "end", "shots"),
    [(0, None, [(0, 2), (2, 24), (24, 26)]), (1, 3, [(0, 2), (2, 24)]), (14, 14.1, [(2, 24)]), (0, 2, [(0, 2)])],
)
def test_a_stretch_has_its_whole_shots_and_the_same_keyframes_stored_or_uploaded(library, start, end, shots):
    stored = library.storyboard(InLibrary("long.mp4"), start=start, end=end)
    assert [(shot.start, shot.end) for shot in stored.shots] == shots
    assert stored.keyframe(start, end or 26).jpeg.startswith(b"\xff\xd8")
    assert all(start - 3 <= keyframe.time < (end or 26) + 3 for keyframe in stored.keyframes)
    uploaded = library.storyboard(library.get("long.mp4").name, start=start, end=end)
    assert (uploaded.shots, uploaded.keyframes) == (stored.shots, stored.keyframes)


def test_a_range_with_no_keyframe_borrows_only_from_its_own_shot(library):
    assert library.storyboard(InLibrary("long.mp4")).keyframe(1.98, 1.99).time < 2


def test_an_image_is_one_keyframe(library, media):
    assert len(library.storyboard(media.still).keyframes) == 1


def test_an_unknown_video_is_not_found(library):
    with pytest.raises(NotFoundError):
        library.storyboard(InLibrary("other.mp4"))
