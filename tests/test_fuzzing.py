"""Whatever is done to a good input, each of our parsers gives a usable result or a clear refusal.

FUZZ_ROUNDS=20000 makes a long run of it.
"""

import math
import os
from contextlib import suppress
from fractions import Fraction
from types import SimpleNamespace

import pytest
import typer
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import clipmatch
from clipmatch._util.timecodes import Clock
from clipmatch.cli.options import parse_clock_time, parse_seconds
from clipmatch.concepts.annotations import read_annotations
from clipmatch.concepts.expression import parse, terms
from clipmatch.concepts.subtitles import read_subtitles
from clipmatch.concepts.times import seconds
from clipmatch.concepts.words import spoken_words
from clipmatch.duplicates.ignore_list import judged_pairs
from clipmatch.errors import InvalidInputError
from clipmatch.looks import Mark
from clipmatch.monitoring.recordings import time_in_name
from clipmatch_services.gateway.federation.settings import read_peers
from clipmatch_services.gateway.fingerprint_file import layout
from clipmatch_services.gateway.fingerprint_file.checks import checked
from clipmatch_services.hosting.auth import read_grants
from clipmatch_services.matching.spans import Span
from clipmatch_services.matching.windows import Windows

fuzzed = settings(
    max_examples=int(os.environ.get("FUZZ_ROUNDS", 150)),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

VIDEO = SimpleNamespace(name="v", duration=4000, frame_rate=Fraction(30000, 1001), start_timecode="01:00:00;00")
TOKEN = "0123456789abcdef"
AWKWARD = [
    *"\"',;:.|\t\n\r\0-+%@*()[]{}<>\\/= 09\u00b2\u0663\ufeff\u2028",
    *("-->", "null", "true", "1e99", "nan", "0000", "9999", "9" * 400, "9" * 5000, "[" * 2000, " NOT ", "%s", "%z"),
]


@st.composite
def damaged(draw, *samples):
    text = draw(st.sampled_from(samples))
    for _ in range(draw(st.integers(1, 4))):
        at, lost = draw(st.integers(0, len(text))), draw(st.integers(0, 5))
        text = text[:at] + draw(st.sampled_from(AWKWARD) | st.text(max_size=2)) + text[at + lost :]
    return text


def assert_timed(annotations):
    for each in annotations:
        assert 0 <= each.start <= (each.start if each.end is None else each.end) < math.inf


@fuzzed
@given(
    damaged(
        'Log\nvideo,start,end,concept,note\nv,1:02.5,1:10,"goal; header",rain\n',
        "start (ms);duration;tag\n1500,5;2s;dog\n01:00:10;02;00:00:01:00;cat\n",
        '{"start": 1.5, "end": "1m15s", "tags": ["a", "b"]}\n[{"in": "01:00:10;02", "note": "x"}]',
    )
)
def test_annotations(text):
    with suppress(InvalidInputError):
        assert_timed(read_annotations(text, lambda _: VIDEO).get("v", []))


@fuzzed
@given(
    damaged(
        "1\n00:00:01,000 --> 00:00:04,000\n<i>Good</i> evening\n\n2\n00:00:05,000 --> 00:00:06,000\n{\\an8}12\n",
        "WEBVTT\n\nNOTE x\n\nid\n00:01.000 --> 00:04.000 align:start\n<v Al>a &amp; b&#65;\n",
    )
)
def test_subtitles(text):
    with suppress(InvalidInputError):
        cues = read_subtitles(text)
        assert_timed(cues)
        assert all(word for cue in cues for word in spoken_words(cue.said))


@fuzzed
@given(damaged("75.5", "1,234.5", "0:01:15,500", "1h2m3.5s", "01:00:10;02"))
def test_times(text):
    with suppress(InvalidInputError):
        assert 0 <= seconds(text, VIDEO) < math.inf
    with suppress(typer.BadParameter):
        assert 0 <= parse_seconds(text) < math.inf
    with suppress(InvalidInputError):
        clock = Clock(VIDEO.frame_rate).starting_at(text)
        assert clock.starting_at(clock.label(0)) == clock


@fuzzed
@given(damaged("2026-03-01T20:15+01:00", "0001-01-01", "9999-12-31T23:59-10:00"))
def test_clock_times(text):
    with suppress(typer.BadParameter):
        assert parse_clock_time(text).tzinfo


@fuzzed
@given(
    damaged("/tv/20260302-201500.ts", "/tv/00010101-000000+0100.ts", "1772482500.ts"),
    damaged("%Y%m%d-%H%M%S") | st.sampled_from(["%Y%m%d-%H%M%S", "%Y%m%d-%H%M%S%z", "%s"]),
)
def test_times_in_names(name, pattern):
    with suppress(InvalidInputError):
        assert time_in_name(name, pattern).tzinfo


@fuzzed
@given(damaged('(dog* OR said:"good evening") NEAR/2.5 NOT pan ADJ shot:cut WITHIN a'))
def test_expressions(text):
    with suppress(InvalidInputError):
        assert all(term.text and 0 <= term.start < term.end <= len(text) for term in terms(parse(text)))


@fuzzed
@given(damaged("final.mp4@612.400-618.000", "a@b@1-"))
def test_marks(text):
    assert text.startswith(Mark.parse(text).video)


@pytest.mark.parametrize(
    ("read", "sample"),
    [
        (judged_pairs, 'query,video,score\n\'=a,"b, c",1\n'),
        (judged_pairs, '{"query": "a", "video": "b", "score": 1}\n'),
        (read_grants, f'[one]\ntoken = "{TOKEN}"\naccess = "read"\ncollections = ["default"]\n'),
        (
            read_peers,
            f'name = "a"\npatience = 2\n[share]\ncollection = "c"\nvideos = ["*"]\nlabels = {{k = "v"}}\n'
            f'[peers.b]\naddress = "localhost:1"\ntoken = "{TOKEN}"\ntls_ca = "ca"\n',
        ),
    ],
    ids=["judged CSV", "judged JSON", "tokens", "peers"],
)
@fuzzed
@given(data=st.data())
def test_files_of_settings(read, sample, tmp_path, data):
    path = tmp_path / "settings"
    path.write_text(data.draw(damaged(sample)), "utf-8")
    refusal = ""
    try:
        read(path)
    except InvalidInputError as error:
        refusal = str(error)
    assert not refusal or refusal.startswith(str(path))


@pytest.fixture(scope="module")
def parts(server, media, tmp_path_factory):
    path = tmp_path_factory.mktemp("fuzzing") / "spot.clipmatch"
    with clipmatch.connect(server.address) as library:
        library.export(media.spot, path)
    return [part.SerializeToString() for part in layout.Reader(iter([path.read_bytes()])).parts()]


@fuzzed
@given(random=st.randoms(use_true_random=True))
def test_fingerprints_whose_checksum_is_right(parts, random):
    """What passes the gateway's checks, the matcher can unpack."""
    changed = [bytearray(part) for part in parts]
    part = random.choice(changed)
    for _ in range(random.randint(1, 3)):
        at = int(len(part) * random.random() ** 3)  # most of the structure lies at the two ends
        part[random.choice([at, -1 - at])] = random.randrange(256)
    forged = [SimpleNamespace(SerializeToString=lambda data=data, **_: bytes(data)) for data in changed]
    try:
        passed = list(checked(layout.Reader(layout.write(forged)).parts(), whole=True))
    except InvalidInputError:
        return
    assert all(len(window.track) for window in Windows(passed, Span(0, math.inf)))
