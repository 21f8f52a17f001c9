"""Subtitles and annotations, as people save them."""

from fractions import Fraction
from types import SimpleNamespace

import pytest

from clipmatch._util import text_files
from clipmatch.concepts import subtitles
from clipmatch.concepts.annotations import read_annotations
from clipmatch.concepts.records import Annotation
from clipmatch.concepts.times import seconds
from clipmatch.concepts.words import spoken_words
from clipmatch.errors import InvalidInputError

VIDEO = SimpleNamespace(name="a.mp4", duration=5000, frame_rate=Fraction(25), start_timecode="10:00:00:00")
ROWS = [Annotation(1.5, 3.125, ("red car",), "Café, at night"), Annotation(62, 70, ("goal", "header"))]
CUES = [(1, 3.5, ["good", "evening", "cafe"]), (64, 66.25, ["it", "costs", "12"])]


def saved(tmp_path, text):
    (tmp_path / "file").write_bytes(text.encode())
    return text_files.read_text(tmp_path / "file", "UTF-8")


def annotations(text):
    return read_annotations(text, lambda _: VIDEO)[VIDEO.name]


@pytest.mark.parametrize(
    "text",
    [
        'start,end,concept,note\n1.5,3.125,red car,"Café, at night"\n62,70,goal;header,\n',
        "\ufeffMy log, Monday\r\n\r\nStart Time;End Time;Tags;Comment\r\n1,5;3,125;red car;Café, at night\r\n;;;\r\n"
        "1:02;0:01:10;goal, header\r\n63,5;73,125;;\r\n",
        "label\tin (ms)\tout (ms)\tnotes\rred car\t1500\t3125\tCafé, at night\rgoal|header.\t62000\t70000\t\r",
        '# log\nid, time, duration, tag, tag, text\n7, 1.5s, 1.625, red car, , "Café, at night" \n'
        "8, 1m2s, 8, goal, header",
        '// log\n{"start": 1.5, "end": 3.125, "concept": "red car", "note": "Café, at night"}\n\n'
        '{"Start": "10:01:02:00", "end": "70", "tags": ["goal", "header"], "note": null, "score": {"a": 1}}',
        '[{\n"start": 1.5, "end": 3.125, "label": "red car", "text": "Café, at night"\n},\n'
        '{"start": 62, "duration": "00:00:08:00", "label": "goal, header"}]',
    ],
)
def test_every_spelling_of_a_table_reads_alike(tmp_path, text):
    assert annotations(saved(tmp_path, text)) == ROWS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2,goal\n", "no header row"),
        ("start,concept\n1,a\nsoon,b\n", "line 3: 'soon' is not a time"),
        ("start,concept\nnan,b\n", "line 2: 'nan' is not a time"),
        ('start,concept\n"1,234",a\n', "could be 1234 or 1.234"),
        ("start,end,concept\n1,5,3,5,a\n", "line 2: it has more cells"),
        ('start,concept\n1,"a\n2,b\n', "line 2: a quotation mark"),
        ("start,end,concept\n5,3,a\n", "line 2: it ends at 3, before"),
        ("start,concept\n20:15:00,a\n", "past the end of a.mp4"),
        ("start,concept\n00:00:01:00,a\n", "before the video's first frame"),
        ("start,time,concept\n1,2,a\n", "both '1' and '2' give the start"),
        ('{"start": 1, "tag": "a"}\n{"start": 2, "tag": \n', "line 2: it is not JSON"),
        ('{"start": 1, "thing": "a"}', "line 1: each line must be an object with"),
    ],
)
def test_a_fault_in_a_table_is_named(text, cause):
    with pytest.raises(InvalidInputError, match=cause):
        annotations(text)


def test_numbers_with_groups_and_drop_frame_timecodes():
    assert [seconds(text) for text in ("1,234.5", "1.234,5", "1 234,5", "20:34.5", "1.2345e3")] == [1234.5] * 5
    ntsc = SimpleNamespace(frame_rate=Fraction(30000, 1001), start_timecode="")
    assert seconds("00:10:00;00", ntsc) == pytest.approx(17982 * 1001 / 30000)


@pytest.mark.parametrize(
    "text",
    [
        "1\n00:00:01,000 --> 00:00:03,500\nGood evening,\n<i>café</i>\n\n"
        "2\n00:01:04,000 --> 00:01:06,250\nIt costs\n12\n",
        "\ufeff1\r\n0:0:1.0-->0:0:3.5 X1:40\r\n{\\an8}Good evening,\r\n\r\ncafé\r\n"
        "2\r\n00:01:04:000 -> 00:01:06:250\r\nIt costs 12",
        "WEBVTT - news\n\nSTYLE\n::cue {}\n\n00:01.000 --> 00:03.500 line:0\n"
        "<v Anna>Good&nbsp;evening<br>caf&eacute;\n\n"
        "NOTE unsure\nof this\n\nthe price\n01:04.000 --> 01:06.250\nIt <01:05.000><c>costs</c>\n12\n",
        "[Script Info]\nScriptType: v4.00+\n\n[Events]\n"
        "Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text\n"
        "Dialogue: 0,0:00:01.00,0:00:03.50,Default,Anna,0,0,0,,Good evening,\\N{\\i1}café\n"
        "Comment: 0,0:00:05.00,0:00:06.00,Default,,0,0,0,,unsure\n"
        "Dialogue: 0,0:01:04.00,0:01:06.25,Default,,0,0,0,,It costs 12\n",
    ],
)
def test_every_spelling_of_subtitles_reads_alike(tmp_path, text):
    cues = subtitles.read_subtitles(saved(tmp_path, text))
    assert [(cue.start, cue.end, spoken_words(cue.said)) for cue in cues] == CUES


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[Events]\nDialogue: 0,soon,later,,,0,0,0,,Hello", "not a valid ASS"),
        ("just words", "no line of times"),
        ("1\n00:00:05,000 --> 00:0", "line 2: write its times"),
        ("0:01 -->", "line 1: write its times"),
    ],
)
def test_a_fault_in_subtitles_is_named(text, cause):
    with pytest.raises(InvalidInputError, match=cause):
        subtitles.read_subtitles(text)


@pytest.mark.parametrize("header", ["", "WEBVTT\n\n"], ids=["srt", "vtt"])
@pytest.mark.parametrize(
    ("said", "words"),
    [
        ("NOTE the time", "note the time"),
        ("STYLE matters", "style matters"),
        ("REGION", "region"),
        ("10:30 -> Paris", "10 30 paris"),
        ("from 00:10:30,000 to 00:11:00,000", "from 00 10 30 000 to 00 11 00 000"),
        ("In\n1984", "in 1984"),
        ("<ruby>Tokyo<rt>toukyou</rt></ruby> tower", "tokyo tower"),
        ("<v A>hello</v><v B>there", "hello there"),
    ],
)
def test_a_cue_keeps_its_words_whatever_they_look_like(header, said, words):
    number = "" if header else "7\n"
    cues = subtitles.read_subtitles(header + f"{number}00:00:01.000 --> 00:00:02.000\n{said}\n\n" * 2)
    assert [spoken_words(cue.said) for cue in cues] == [words.split()] * 2


def test_a_reversed_cue_keeps_its_words_and_spoils_no_other():
    cues = subtitles.read_subtitles("1\n00:00:05,000 --> 00:00:03,000\nback\n\n2\n00:00:06,000 --> 00:00:07,000\non\n")
    assert cues == [Annotation(5, 5, said="back"), Annotation(6, 7, said="on")]


def test_subtitles_follow_the_videos_timecode_or_say_why_not(caplog):
    plain, broadcast = [Annotation(1, 2, said="a")], [Annotation(36001, 36002, said="a")]
    assert subtitles.on_clock_of(VIDEO, broadcast) == subtitles.on_clock_of(VIDEO, plain) == plain
    untimed = SimpleNamespace(**vars(VIDEO) | {"start_timecode": ""})
    with pytest.raises(InvalidInputError, match=r"begin at 10:00:01.000, but a.mp4 .* has no start timecode"):
        subtitles.on_clock_of(untimed, broadcast)
    assert not caplog.text
    assert subtitles.on_clock_of(untimed, plain + broadcast) == plain
    assert "1 of 2 subtitles lie outside it" in caplog.text


def test_a_remark_is_left_out_unless_it_is_inside_a_quoted_cell():
    rows = annotations('start,note\n# checked\n1,"agenda\n# one\n// two\nend"\n# a 5" disc\n2,b\n')
    assert [row.note for row in rows] == ["agenda\n# one\n// two\nend", "b"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_must_be_named(tmp_path, encoding):
    (tmp_path / "file").write_text("café", encoding)
    with pytest.raises(InvalidInputError, match="not UTF-8"):
        text_files.read_text(tmp_path / "file", "UTF-8")
    assert text_files.read_text(tmp_path / "file", encoding) == "café"


def test_subtitles_go_to_the_video_whose_name_they_extend(tmp_path):
    for name in ("a.mp4", "a.2.mp4", "ab.mp4", "a.srt", "a.en.VTT", "a.mp4.srt", "a.2.srt", "ab.srt", "a.txt"):
        (tmp_path / name).touch()
    assert [path.name for path in subtitles.beside(tmp_path / "a.mp4")] == ["a.en.VTT", "a.mp4.srt", "a.srt"]
