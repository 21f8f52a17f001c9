"""Deadlines, cancellation, queues and draining, with a decoder that waits until it is told to finish."""

import asyncio
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from queue import SimpleQueue
from types import SimpleNamespace

import pytest
from benchmarks.cluster import Server

import clipmatch
from clipmatch import errors
from clipmatch.rpc.scope import current_scope
from clipmatch.v1.gateway_pb2 import ListVideosResponse
from clipmatch.v1.media_pb2 import Part, Summary
from clipmatch.v1.segmentation_pb2 import SegmentResponse
from tests.hosting.scripted import scripted

PATIENCE = 30


@pytest.fixture
def stalled(tmp_path):
    calls, finish = SimpleQueue(), threading.Event()

    def segment(requests, context):
        list(requests)
        call = SimpleNamespace(scope=current_scope.get(), ended=threading.Event())
        context.add_callback(call.ended.set)
        calls.put(call)
        finish.wait()
        yield SegmentResponse(part=Part(summary=Summary(duration=7)))

    with scripted("segmentation", Segment=segment) as address:
        others = [f"--{name}={address}" for name in ("segmentation", "features", "index", "matching")]
        with Server(tmp_path / "log", "gateway", *others, "--concurrency=1") as gateway:
            with clipmatch.connect(gateway.address, retries=0) as library:
                yield SimpleNamespace(
                    library=library, gateway=gateway, finish=finish, next_call=lambda: calls.get(timeout=PATIENCE)
                )
            finish.set()


@pytest.mark.slow
def test_no_call_fails_while_a_server_renews_its_connections():
    renewing = [("grpc.max_connection_age_ms", 5)]
    with (
        scripted("gateway", renewing, ListVideos=lambda *_: ListVideosResponse()) as address,
        clipmatch.connect(address, retries=0) as library,
        ThreadPoolExecutor(16) as callers,
    ):
        assert not any(callers.map(lambda _: list(library.videos()), range(5000)))


def test_a_deadline_and_a_request_id_reach_the_decoder(stalled):
    with pytest.raises(errors.DeadlineError):
        list(stalled.library.shots(b"file", timeout=1))
    call = stalled.next_call()
    assert call.ended.wait(PATIENCE)
    assert call.scope.time_left() < 1
    stalled.gateway.stop()
    assert [line["request_id"] for line in stalled.gateway.lines() if "request_id" in line] == [call.scope.request_id]


def test_cancelling_a_task_reaches_the_decoder(stalled):
    async def give_up():
        task = asyncio.ensure_future(clipmatch.aio.AsyncLibrary(stalled.library).shots(b"file"))
        call = await asyncio.to_thread(stalled.next_call)
        assert not call.ended.is_set()
        task.cancel()
        return await asyncio.to_thread(call.ended.wait, PATIENCE)

    assert asyncio.run(give_up())


def test_progress_arrives_while_nothing_else_does(stalled):
    assert stalled.library.shots(b"file", on_progress=lambda *_: stalled.finish.set()).report.query.duration == 7


def test_a_full_queue_refuses_at_once_and_leaves_the_others_open(stalled):
    def attempt():
        try:
            return stalled.library.shots(b"file").report.query.duration
        except errors.ExhaustedError as error:
            return error.reason

    with ThreadPoolExecutor(16) as callers:
        outcomes = as_completed([callers.submit(attempt) for _ in range(8)], PATIENCE)
        try:
            assert [next(outcomes).result() for _ in range(3)] == ["OVERLOADED"] * 3
            with pytest.raises(errors.ClipmatchError) as raised:
                list(stalled.library.search(b"file"))
            assert raised.value.reason == "UNIMPLEMENTED"  # admitted, and only then short of a matching service
        finally:
            stalled.finish.set()
        assert [outcome.result() for outcome in outcomes] == [7] * 5


def test_sigterm_finishes_running_calls_and_takes_no_more(stalled):
    with ThreadPoolExecutor(1) as caller:
        running = caller.submit(lambda: stalled.library.shots(b"file").report.query.duration)
        try:
            stalled.next_call()
            stalled.gateway.process.send_signal(signal.SIGTERM)
            with pytest.raises(errors.UnavailableError):  # noqa: PT012
                for _ in range(PATIENCE * 10):
                    stalled.library.status()
                    time.sleep(0.1)
        finally:
            stalled.finish.set()
        assert running.result() == 7
    assert stalled.gateway.process.wait(PATIENCE) == 0
