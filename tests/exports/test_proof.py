"""A traced timeline, read back by its adapter and rendered from its sources, gives the query's frames."""

from urllib.parse import unquote, urlparse

import av
import numpy as np
import opentimelineio as otio
import pytest

import clipmatch
from clipmatch import exports
from tests import footage
from tests.exports.records import FILM, NTSC

RECORD_START = "00:59:58{}00"


def decoded(path):
    with av.open(f"file:{path}") as container:
        frames = np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])
        return frames, container.streams.video[0].metadata.get("timecode", "00:00:00:00")


def rendered(timeline, rate):
    """Black where there is no clip. Like an editor's program, it finds a frame by the file's own timecode."""
    pieces = []
    for item in timeline.video_tracks()[0]:
        length = round(item.duration().value_rescaled_to(rate))
        if isinstance(item, otio.schema.Gap):
            pieces.append(np.zeros((length, *footage.SIZE[::-1], 3), np.uint8))
            continue
        frames, timecode = decoded(unquote(urlparse(item.media_reference.target_url).path))
        first = round((item.source_range.start_time - otio.opentime.from_timecode(timecode, rate)).value)
        pieces.append(frames[first : first + length])
    return np.concatenate(pieces)


@pytest.fixture(scope="module", params=[(NTSC, ";"), (FILM, ":")], ids=["29.97 drop-frame", "23.976"])
def traced(request, tmp_path_factory, server):
    rate, separator = request.param
    folder = tmp_path_factory.mktemp("proof")
    first, second = footage.clip([41, 42, 43], rate=rate), footage.clip([44, 45], 3, rate=rate)

    def tag(container, stream):
        stream.metadata.update(timecode=f"00:00:58{separator}00", reel_name="A001_C002_0101XY")

    paths = [
        footage.write(folder / "映像 100%.mov", first, rate=rate, prepare=tag),
        footage.write(folder / "second.mkv", second, rate=rate),
    ]
    first, second = (decoded(path)[0] for path in paths)
    stranger = footage.shot(46, 1.5, rate=rate)
    pieces = [first[37:103], second[11:58], stranger, second[97:140], first[5:45]]
    edit = footage.write(folder / "edit.mp4", np.concatenate(pieces), rate=rate)
    expected = np.concatenate([np.zeros_like(piece) if piece is stranger else piece for piece in pieces])
    with clipmatch.connect(server.address, collection=f"proof-{round(rate)}") as library:
        for path in paths:
            library.add(path)
        sources = library.trace(edit)
        answers = [exports.Answer("edit.mp4", str(edit), sources.report.query, sources)]
        for extension in (".otio", ".edl", ".xml"):
            path = edit.with_suffix(extension)
            exports.save(path, library, clipmatch.Source, answers, record_start=RECORD_START.format(separator))
    return edit, float(rate), separator, expected


@pytest.mark.parametrize("extension", [".otio", ".edl", ".xml"])
def test_the_timeline_renders_to_the_querys_frames(traced, extension):
    edit, rate, separator, expected = traced
    options = {"rate": rate} if extension == ".edl" else {}
    timeline = otio.adapters.read_from_file(str(edit.with_suffix(extension)), **options)
    start = timeline.global_start_time or -timeline.tracks[0].source_range.start_time
    assert start.to_timecode(rate, separator == ";") == RECORD_START.format(separator)
    timeline.tracks[0].source_range = None
    frames = rendered(timeline, rate)
    assert len(frames) == len(expected)
    assert np.flatnonzero((frames != expected).any(axis=(1, 2, 3))).tolist() == []


def test_the_edl_holds_the_whole_reel_name(traced):
    assert "001  A001_C002_0101XY V " in traced[0].with_suffix(".edl").read_text()
