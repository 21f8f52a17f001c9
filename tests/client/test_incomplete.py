"""Every command shows an incomplete answer, from a gateway that gives one on cue."""

import json

import pytest
from typer.testing import CliRunner

import clipmatch
from clipmatch.cli import app
from clipmatch.errors import InvalidInputError
from clipmatch.v1 import gateway_pb2 as pb
from clipmatch.v1.media_pb2 import MEDIA_KIND_VIDEO
from clipmatch.v1.monitoring_pb2 import FindRepeatsResponse
from tests.hosting.scripted import scripted

CAUSE = "Some candidates were given up."
VIDEO = {"entry": {"name": "monday.ts", "recorded_at": {"seconds": 1}}, "header": {"kind": MEDIA_KIND_VIDEO}}


def answering(kind):
    def answer(requests, context):
        if list(requests)[-1].upload.data == b"bad":
            raise InvalidInputError("It is not media.")
        yield kind(report={"incomplete": [CAUSE]})

    return answer


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("spot", "bad"):
        (tmp_path / name).write_text(name)
    with scripted(
        "gateway",
        Search=answering(pb.SearchResponse),
        Trace=answering(pb.TraceResponse),
        FindSimilar=answering(pb.FindSimilarResponse),
        FindRepeats=lambda *_: iter([FindRepeatsResponse(incomplete=[CAUSE])]),
        ListVideos=lambda *_: pb.ListVideosResponse(videos=[VIDEO]),
    ) as address:
        yield lambda command: CliRunner().invoke(app, [*command.split(), "--server", address], catch_exceptions=False)


@pytest.mark.parametrize("command", ["search spot", "search spot --log", "trace spot", "similar spot", "duplicates"])
def test_an_incomplete_answer_with_no_result_says_so(run, command):
    table, lines = run(command), run(f"{command} --json")
    assert (table.exit_code, lines.exit_code) == (3, 3)
    assert [line for line in table.stdout.splitlines() if line.startswith("Incomplete: ") and line.endswith(CAUSE)]
    assert lines.stdout == ""
    [cause] = json.loads(lines.stderr)["incomplete"]
    assert cause.endswith(CAUSE)


def test_a_failed_input_outranks_an_incomplete_answer(run):
    done = run("search bad spot")
    assert (done.exit_code, CAUSE in done.stdout) == (1, True)


def test_add_and_search_keeps_the_causes():
    def add(requests, context):
        list(requests)
        return iter([pb.AddVideoResponse(report={"incomplete": [CAUSE]}), pb.AddVideoResponse(video=VIDEO)])

    with scripted("gateway", AddVideo=add) as address, clipmatch.connect(address) as library:
        _, matches = library.add_and_search(b"file", name="monday.ts")
    assert (matches, matches.incomplete) == ((), (CAUSE,))
