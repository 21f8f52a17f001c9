import csv
import io
import re
from dataclasses import replace
from fractions import Fraction
from xml.etree import ElementTree

import opentimelineio as otio
import pycmx
import pytest

from clipmatch.errors import InvalidInputError
from clipmatch.exports import FORMATS
from tests.exports.records import FILM, NTSC, source, video, written

EDIT = video("/edits/cut.mov", NTSC, 300)
AWKWARD = ["/v/映像.mp4", "/v/a b%20:c.mp4", "-dash.mp4", '/v/<b>&"x".mp4']


def tracks(channels):
    return "V" * channels.video + "A" * len(list(channels.channels))


def events(edl):
    """As pycmx reads them: the reel, the tracks, the transition and the four timecodes."""
    edits = [edit for event in pycmx.parse_cmx3600(io.StringIO(edl)).events for edit in event.edits]
    return [
        [e.source, tracks(e.channels), e.transition.kind, e.source_in, e.source_out, e.record_in, e.record_out]
        for e in edits
    ]


def picture_items(xml):
    return ElementTree.fromstring(xml).findall("sequence/media/video/track/clipitem")


def test_an_edl_labels_each_source_by_its_own_clock():
    dropping = video("/a.mov", NTSC, timecode="00:00:58;00", reel="A001_C002_0101XY", has_sound=False)
    plain = video("/b.mov", NTSC, timecode="00:00:58:00", reel="Tape 7")
    sources = [source(dropping, range(60, 90), EDIT, range(30)), source(plain, range(60, 90), EDIT, range(60, 90))]
    edl = written(".edl", EDIT, sources, "00:59:58;00")
    assert events(edl) == [
        ["A001_C002_0101XY", "V", "C", "00:01:00;02", "00:01:01;02", "00:59:58;00", "00:59:59;00"],
        ["Tape_7", "VAA", "C", "00:01:00:00", "00:01:01:00", "01:00:00;00", "01:00:01;00"],
    ]
    assert edl.startswith("TITLE: cut\r\nFCM: DROP FRAME\r\n")
    assert "FCM: NON-DROP FRAME\r\n002" in edl
    assert "* REEL NAME: Tape 7" in edl


def test_sources_at_other_rates_keep_their_labels_and_shift_no_cut():
    film, odd = video("/film.mov", FILM), video("/odd.mp4", 15)
    sources = [source(film, range(14400, 14437), EDIT, range(46)), source(odd, range(14, 29), EDIT, range(46, 76))]
    assert [event[3:] for event in events(written(".edl", EDIT, sources))] == [
        ["00:10:00:00", "00:10:01:13", "00:00:00:00", "00:00:01:16"],
        ["00:00:00:14", "00:00:01:14", "00:00:01:16", "00:00:02:16"],
    ]
    xml = written(".xml", EDIT, sources)
    tags = "rate/timebase", "in", "out", "start", "end", "duration", "file/rate/timebase", "file/duration"
    assert [[item.findtext(tag) for tag in tags] for item in picture_items(xml)] == [
        ["30", "18000", "18046", "0", "46", "125000", "24", "100000"],
        ["30", "28", "58", "46", "76", "199800", "30", "200000"],
    ]
    clips = otio.adapters.read_from_string(xml, "fcp_xml").video_tracks()[0]
    assert [clip.source_range.start_time.to_seconds() for clip in clips] == pytest.approx([600.6, 14 / 15], abs=0.01)


@pytest.mark.parametrize("frames", [10, 30, 200])
def test_film_that_plays_frame_for_frame_on_pal_keeps_every_frame(frames):
    edit = video("/edit.mov", 25, frames)
    sources = [source(video("/film.mov", 24), range(240, 240 + frames), edit, range(frames))]
    edl = written(".edl", edit, sources)
    seconds, rest = divmod(240 + frames, 24)
    assert (events(edl)[0][3:5], "M2" in edl) == (["00:00:10:00", f"00:00:{seconds}:{rest:02}"], False)
    [item] = picture_items(written(".xml", edit, sources))
    assert (item.findtext("in"), item.findtext(".//parameter[parameterid='speed']/value")) == ("240", "104.167")


def test_an_edl_has_no_comment_that_hides_names_from_premiere_and_no_more_than_999_events():
    edit = video("/edit.mov", 25, 1000)
    sources = [source(video(), range(n, n + 1), edit, range(n, n + 1)) for n in range(1000)]
    edl = written(".edl", edit, sources[:999])
    assert len(events(edl)) == 999
    assert not re.search(r"FROM (CLIP|FILE):", edl)
    assert next(pycmx.parse_cmx3600(io.StringIO(edl)).events).edits[0].clip_name == "tape.mov"
    with pytest.raises(InvalidInputError, match="at most 999 events"):
        written(".edl", edit, sources)


@pytest.mark.parametrize(
    ("extension", "adapter", "starts"),
    [(".otio", "otio_json", [[0, 50]]), (".edl", "cmx_3600", [[0, 50], [50]]), (".xml", "fcp_xml", [[0, 50], [50]])],
)
def test_each_sources_sound_lies_under_its_picture(extension, adapter, starts):
    edit = video("/edit.mov", 24, 75)
    tapes = [video(f"/{n}.mov", 24, has_sound=bool(n), sound_channels=n) for n in (1, 0, 2)]
    sources = [source(tape, range(48, 73), edit, range(25 * n, 25 * n + 25)) for n, tape in enumerate(tapes)]
    timeline = otio.adapters.read_from_string(written(extension, edit, sources), adapter)
    clips = [track.find_clips() for track in timeline.audio_tracks()]
    assert [clip.range_in_parent().start_time.value for clip in clips[0]] == starts[0]
    assert [len(track) for track in clips] == list(map(len, starts))
    assert {clip.source_range.start_time.value for track in clips for clip in track} == {48}


@pytest.mark.parametrize(("extension", "adapter"), [(".otio", "otio_json"), (".edl", "cmx_3600"), (".xml", "fcp_xml")])
def test_the_sources_of_a_trace_by_sound_lie_on_the_sound_tracks_alone(extension, adapter):
    edit = video("/edit.mov", 24, 50)
    tapes = video("/song.wav", 24, kind="sound", sound_channels=1), video("/film.mov", 24, sound_channels=2)
    sources = [source(tape, range(48, 73), edit, range(25 * n, 25 * n + 25)) for n, tape in enumerate(tapes)]
    sources = [replace(each, differences=replace(each.differences, by_sound=True)) for each in sources]
    timeline = otio.adapters.read_from_string(written(extension, edit, sources), adapter)
    assert not any(track.find_clips() for track in timeline.video_tracks())
    clips = timeline.audio_tracks()[0].find_clips()
    assert [(clip.name, clip.range_in_parent().start_time.value) for clip in clips] == [
        ("song.wav", 0),
        ("film.mov", 25),
    ]
    assert [clip.media_reference.target_url for clip in clips] == ["file:///song.wav", "file:///film.mov"]


def test_fcp_xml_states_locks_pixel_shapes_and_the_nearest_rate():
    edit = video("/phone.mp4", Fraction(2983, 100), 300, pixel_aspect=1.0)
    wide = video("/dv.mov", 25, width=1024, height=576, pixel_aspect=64 / 45)
    root = ElementTree.fromstring(written(".xml", edit, [source(wide, range(25), edit, range(30))]))
    assert (root.findtext("sequence/rate/timebase"), root.findtext("sequence/rate/ntsc")) == ("30", "TRUE")
    assert [track.findtext("locked") for track in root.iter("track")] == ["FALSE"] * 3
    assert [
        [picture.findtext(tag) for tag in ("width", "anamorphic", "pixelaspectratio")]
        for picture in root.iter("samplecharacteristics")
    ] == [["1920", "FALSE", "square"], ["720", "TRUE", "PAL-601"]]


def test_a_change_of_speed_is_carried():
    sources = [source(video(rate=NTSC), range(100, 220), EDIT, range(60), mirrored=True)]
    edl = written(".edl", EDIT, sources)
    assert events(edl)[0][3:] == ["00:00:03:10", "00:00:07:10", "00:00:00:00", "00:00:02:00"]
    assert re.search(r"^M2 +AX +059\.9 +00:00:03:10", edl, re.MULTILINE)
    assert "mirrored" in edl
    [clip] = otio.adapters.read_from_string(written(".otio", EDIT, sources)).video_tracks()[0].find_clips()
    assert clip.effects[0].time_scalar == 2
    item = ElementTree.fromstring(written(".xml", EDIT, sources)).find(".//clipitem")
    assert (item.findtext("in"), item.findtext(".//parameter[parameterid='speed']/value")) == ("50", "200.0")


def test_an_image_is_held():
    edl = written(".edl", EDIT, [source(video("/logo.png", None, 1, kind="image"), range(1), EDIT, range(60))])
    assert events(edl)[0][3:] == ["00:00:00:00", "00:00:00:01", "00:00:00:00", "00:00:02:00"]
    assert re.search(r"^M2 +AX +000\.0", edl, re.MULTILINE)


def test_timecode_follows_the_clock_where_frames_came_unevenly():
    uneven = replace(source(video(rate=NTSC), range(120, 150), EDIT, range(30)), first_frame=24, last_frame=53)
    assert events(written(".edl", EDIT, [uneven]))[0][3] == "00:00:04:00"


def test_stretches_that_round_onto_one_frame_do_not_overlap():
    tape = video(rate=NTSC)
    sources = [source(tape, range(31), EDIT, range(31)), source(tape, range(300, 330), EDIT, range(30, 60))]
    assert events(written(".edl", EDIT, sources))[1][3:] == ["00:00:10:01", "00:00:11:00", "00:00:01:01", "00:00:02:00"]


def test_fcp_xml_keeps_reels_drop_frame_and_a_shot_used_twice():
    tape = video(rate=NTSC, timecode="10:00:00;00", reel="Tape 7 of the long series")
    sources = [source(tape, range(60, 90), EDIT, at) for at in (range(30), range(90, 120))]
    sequence = ElementTree.fromstring(written(".xml", EDIT, sources, "01:00:00;00")).find(".//sequence")
    assert [(item.findtext("in"), item.findtext("start")) for item in sequence.iterfind(".//video/track/clipitem")] == [
        ("60", "0"),
        ("60", "90"),
    ]
    assert sequence.findtext("timecode/string") == "01:00:00;00"
    assert sequence.findtext(".//file/timecode/string") == "10:00:00;00"
    assert sequence.findtext(".//file/timecode/reel/name") == "Tape 7 of the long series"


@pytest.mark.parametrize(("extension", "adapter"), [(".otio", "otio_json"), (".edl", "cmx_3600"), (".xml", "fcp_xml")])
def test_names_come_back_unchanged_and_cannot_add_a_line(extension, adapter):
    edit = video(rate=24)
    names = [*AWKWARD, "/v/x\n002  AX V C 00:00:00:00 00:00:01:00 00:00:00:00 00:00:01:00\x01"]
    sources = [source(video(name, 24), range(9), edit, range(9 * n, 9 * n + 9)) for n, name in enumerate(names)]
    clips = otio.adapters.read_from_string(written(extension, edit, sources), adapter).video_tracks()[0]
    clips = clips.find_clips()
    assert [clip.name for clip in clips[:-1]] == [name.removeprefix("/v/") for name in AWKWARD]
    assert clips[1].media_reference.target_url == "file:///v/a%20b%2520%3Ac.mp4"
    assert len(clips) == len(names)


@pytest.mark.parametrize("extension", FORMATS)
def test_no_results_still_make_a_file(extension):
    assert ("start_timecode" if extension == ".csv" else "cut") in written(extension, EDIT, [])


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("映像, 100%: a-b.mp4", "映像, 100%: a-b.mp4"),
        ("=1+1", "'=1+1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("-2+3", "'-2+3"),
        ("a;=1+1", "a;'=1+1"),
        ("a\n+1", "a\n'+1"),
    ],
)
def test_no_text_in_a_table_starts_a_formula(text, cell):
    tape = video(text, reel=text, labels={text: "x"})
    table = written(".csv", replace(EDIT, name=text), [source(tape, range(25), EDIT, range(30))])
    [row] = csv.DictReader(io.StringIO(table, newline=""))
    assert (row["query"], row["video"], row["reel"], row["labels"]) == (cell, cell, cell, f"{cell}=x")
    assert (row["end"], row["end_timecode"], row["query_end_timecode"]) == ("1.0", "00:00:01:00", "00:00:01:00")
