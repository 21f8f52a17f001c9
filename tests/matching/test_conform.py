"""A trace that an editor can use as it is."""

import cv2
import numpy as np
import pytest

import clipmatch
from clipmatch.v1.video_pb2 import Video
from clipmatch_services.matching.conform.edges import fitted_to_shots
from clipmatch_services.matching.reference import Content
from clipmatch_services.matching.segment import MatchedSegment, ShotPair
from clipmatch_services.matching.spans import Span
from tests import footage
from tests.differences.conftest import window  # noqa: F401

FILM = footage.clip([1, 2, 3])
EDIT = np.concatenate([FILM[110:140], FILM[10:40], footage.shot(9, 0.6)])
EXPECTED = [(0, 30, 110, 139), (30, 60, 10, 39)]


@pytest.fixture
def library(server, collection):
    with clipmatch.connect(server.address, collection=collection) as opened:
        yield opened


def frames(sources):
    return [(round(s.query_start * 25), round(s.query_end * 25), s.first_frame, s.last_frame) for s in sources]


def test_an_edit_stays_with_the_best_or_the_preferred_encode_and_is_not_its_own_source(library, tmp_path):
    edit = footage.write(tmp_path / "edit.mp4", EDIT[:, ::2, ::2])
    library.add(edit)
    library.add(footage.write(tmp_path / "upload.mp4", EDIT), name="upload")
    library.add(footage.write(tmp_path / "master.mp4", FILM), name="master.mxf")
    library.add(footage.write(tmp_path / "proxy.mp4", FILM[:, ::2, ::2]), name="proxy.mp4")
    for prefer, taken, other in (((), "master.mxf", "proxy.mp4"), ("prox*", "proxy.mp4", "master.mxf")):
        sources = library.trace(edit, prefer=prefer)
        assert frames(sources) == EXPECTED
        assert [[each.video for each in (s, *s.alternatives)] for s in sources] == [[taken, other]] * 2


def test_a_file_is_its_own_source_only_if_the_library_holds_no_other(library, tmp_path):
    edit = footage.write(tmp_path / "edit.mp4", EDIT)
    library.add(edit, name="edit")
    assert [(source.video, source.first_frame) for source in library.trace(edit)] == [("edit", 0)]


def test_another_file_of_the_same_size_is_not_taken_for_the_edit(library, tmp_path):
    """Files at a constant bit rate have one size, and a version of a spot shares most shots with the first."""
    version = np.concatenate([FILM[:-25], footage.shot(40, 1)])
    paths = [footage.write(tmp_path / name, frames) for name, frames in (("spot.mp4", FILM), ("version.mp4", version))]
    size = max(path.stat().st_size for path in paths) + 8
    for path in paths:
        spare = size - path.stat().st_size
        path.write_bytes(path.read_bytes() + spare.to_bytes(4, "big") + b"free" + bytes(spare - 8))
    library.add(paths[0], name="spot")
    library.add(footage.write(tmp_path / "ending.mp4", footage.shot(40, 3)), name="ending")
    assert [source.video for source in library.trace(paths[1])] == ["spot", "ending"]


def test_clean_frames_come_before_titled_ones(library, tmp_path):
    titled = FILM.copy()
    for frame in titled:
        cv2.putText(frame, "THE FILM", (90, 100), cv2.FONT_HERSHEY_SIMPLEX, 1, (255, 255, 255), 3)
    library.add(footage.write(tmp_path / "titled.mp4", titled), name="titled")
    library.add(footage.write(tmp_path / "clean.mp4", FILM, codec_options={"crf": "30"}), name="clean")
    assert [source.video for source in library.trace(footage.write(tmp_path / "edit.mp4", EDIT))] == ["clean"] * 2


@pytest.mark.parametrize(("step", "speed"), [(1, 0.96), (24 / 25, 1)], ids=["frame for frame", "in real time"])
def test_film_on_pal(library, tmp_path, step, speed):
    film = footage.clip([1, 2], 3, rate=24)
    library.add(footage.write(tmp_path / "film.mp4", film, rate=24))
    taken = [first + (np.arange(count) * step).astype(int) for first, count in ((80, 55), (10, 30))]
    sources = library.trace(footage.write(tmp_path / "edit.mp4", film[np.concatenate(taken)]))
    expected = [(0, 55, 80, taken[0][-1]), (55, 85, 10, taken[1][-1])]
    assert frames(sources) == [pytest.approx(row, abs=0 if step == 1 else 1) for row in expected]
    assert [source.differences.speed for source in sources] == pytest.approx([speed] * 2, abs=0.015)


@pytest.mark.parametrize(
    ("aligned", "fitted"),
    [
        ((0, 26, 60), (0, 30, 60, 90)),  # the end of the edit's shot was left as a hole
        ((0, 30, 71), (0, 30, 70, 100)),  # the last frame was of the source's next shot
        ((0, 31, 60), (0, 30, 60, 90)),  # the last frame was of the edit's next shot
        ((0, 28, 72), (0, 30, 72, 100)),  # the source's shot is two frames too short
        ((0, 15, 60), (0, 15, 60, 75)),  # half of the shot may have another source
    ],
)
def test_a_source_fills_the_edits_shot_and_stays_within_its_own(window, aligned, fitted):  # noqa: F811
    start, end, first = aligned
    pair = ShotPair(Span(start / 25, end / 25), Span(first / 25, (first + end - start) / 25), 1)
    content = Content("film", [Video(summary={"duration": 6})])
    segment = MatchedSegment(content, [pair], range(first, first + end - start), nearby_cuts=frozenset([2, 4]))
    found = fitted_to_shots(segment, window(EDIT))
    assert (*(round(25 * time) for time in found.query), found.frames.start, found.frames.stop) == fitted
