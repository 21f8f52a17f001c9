"""The SDK against a gateway that fails on cue."""

from contextlib import contextmanager

import pytest

import clipmatch
from clipmatch import errors
from clipmatch.v1 import gateway_pb2 as pb
from clipmatch.v1.match_pb2 import Match, MatchReport
from tests.hosting.scripted import scripted


@contextmanager
def failing_once(error):
    uploads = []

    def search(requests, context):
        uploads.append(b"".join(request.upload.data for request in requests))
        yield pb.SearchResponse(match=Match(start=1))
        if len(uploads) == 1:
            raise error
        yield pb.SearchResponse(match=Match(start=2))
        yield pb.SearchResponse(report=MatchReport())

    with scripted("gateway", Search=search) as address, clipmatch.connect(address) as library:
        yield library, uploads


@pytest.mark.parametrize(
    "error", [errors.UnavailableError("gone", "UNREACHABLE"), errors.ExhaustedError("", "OVERLOADED")]
)
def test_a_retry_sends_the_whole_upload_again_and_repeats_no_result(error):
    data = bytes(range(256)) * 10_000
    with failing_once(error) as (library, uploads):
        assert [match.start for match in library.search(data)] == [1, 2]
    assert uploads == [data, data]


def test_a_lasting_failure_arrives_as_it_was_raised():
    with failing_once(errors.ExhaustedError("Disk «full».", "DISK_FULL")) as (library, uploads):
        results = iter(library.search(b"clip"))
        assert next(results).start == 1
        with pytest.raises(errors.ExhaustedError, match="Disk «full»") as raised:
            next(results)
    assert (raised.value.reason, len(uploads)) == ("DISK_FULL", 1)


def test_a_crash_names_its_request_and_nothing_of_the_server():
    with failing_once(KeyError("/secret/path")) as (library, _), pytest.raises(errors.ClipmatchError) as raised:
        list(library.search(b"clip"))
    assert raised.match("KeyError.*request [0-9a-f]{16}")
    assert "secret" not in str(raised.value)
