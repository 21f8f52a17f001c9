"""Callers that stop sending or reading, against a real gateway in front of a scripted decoder."""

import itertools
import threading
from contextlib import contextmanager
from queue import SimpleQueue
from types import SimpleNamespace

import grpc
import pytest
from benchmarks.cluster import Server

import clipmatch
from clipmatch.rpc.dialling import dial
from clipmatch.rpc.status import error_of
from clipmatch.v1.gateway_pb2 import FindShotsRequest
from clipmatch.v1.gateway_pb2_grpc import GatewayServiceStub
from clipmatch.v1.media_pb2 import Illustration, Part, Summary, Upload
from clipmatch.v1.segmentation_pb2 import SegmentResponse
from tests.hosting.scripted import scripted

PATIENCE = 30
OPTIONS, PIECE = FindShotsRequest(options={}), FindShotsRequest(upload=Upload(data=bytes(1 << 20)))


@contextmanager
def gateway(folder, idle_seconds):
    """It runs one `shots` at a time. An upload of b"endless" gets an answer that never ends."""
    calls, released = SimpleQueue(), threading.Event()

    def segment(requests, context):
        calls.put(ended := threading.Event())
        context.add_callback(ended.set)
        if list(requests)[-1].upload.data == b"endless":
            yield from itertools.repeat(SegmentResponse(part=Part(illustration=Illustration(data=bytes(1 << 20)))))
        yield SegmentResponse(part=Part(summary=Summary(duration=7)))

    def stalling(*requests, trickle=False):
        yield from requests
        while not released.wait(0.1):
            if trickle:
                yield FindShotsRequest(upload=Upload(data=b"."))

    with scripted("segmentation", Segment=segment) as address:
        others = [f"--{name}={address}" for name in ("segmentation", "features", "index", "matching")]
        options = "--concurrency=1", f"--idle-seconds={idle_seconds}"
        with Server(folder / "log", "gateway", *others, *options) as server, dial(server.address) as channel:
            try:
                yield SimpleNamespace(
                    address=server.address, stub=GatewayServiceStub(channel), stalling=stalling, calls=calls
                )
            finally:
                released.set()


def test_stalled_and_trickling_uploads_hold_up_nobody(tmp_path):
    with gateway(tmp_path, 600) as server, clipmatch.connect(server.address, timeout=PATIENCE, retries=0) as library:
        stalled = [server.stub.FindShots(server.stalling(OPTIONS, PIECE, trickle=each)) for each in (False, True)]
        decoding = [server.calls.get(timeout=PATIENCE) for _ in stalled]
        assert library.shots(b"file").report.query.duration == 7
        assert not any(ended.is_set() for ended in decoding)


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    with gateway(tmp_path_factory.mktemp("impatient"), 0.5) as server:
        yield server


def test_an_idle_upload_is_ended_with_its_cause(impatient):
    with pytest.raises(grpc.RpcError) as raised:
        list(impatient.stub.FindShots(impatient.stalling(OPTIONS, PIECE), timeout=PATIENCE))
    assert error_of(raised.value, "it").reason == "CALLER_IDLE"
    assert impatient.calls.get(timeout=PATIENCE).wait(PATIENCE)


def test_a_call_that_never_sends_anything_is_ended(impatient):
    with pytest.raises(grpc.RpcError) as raised:
        list(impatient.stub.FindShots(impatient.stalling(), timeout=PATIENCE))
    assert raised.value.code() == grpc.StatusCode.CANCELLED


def test_a_caller_that_stops_reading_frees_the_decoder(impatient):
    unread = impatient.stub.FindShots(iter([OPTIONS, FindShotsRequest(upload=Upload(data=b"endless"))]))
    assert impatient.calls.get(timeout=PATIENCE).wait(PATIENCE)
    unread.cancel()
