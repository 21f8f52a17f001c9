"""Background jobs: alone, and behind `similar` on a gateway whose features service can be held up."""

import asyncio
import threading
from contextlib import ExitStack, contextmanager
from queue import SimpleQueue
from types import SimpleNamespace

import pytest
from benchmarks.cluster import free_addresses

import clipmatch
from clipmatch.errors import ClipmatchError
from clipmatch.v1.gateway_pb2 import Progress
from clipmatch_services.common.wiring import Wiring
from clipmatch_services.gateway.jobs import Jobs, Work
from clipmatch_services.hosting.admission import Admission
from clipmatch_services.hosting.host import Host, new_server
from clipmatch_services.index.similar import servicer as index

PATIENCE = 60


@pytest.fixture
def jobs():
    with ExitStack() as cleanup:
        yield Jobs(Wiring(None, cleanup))


def test_a_short_job_does_not_wait_for_a_long_one_with_the_same_output(jobs):
    done = threading.Event()

    def long_steps():
        while not done.wait(0.01):
            yield Progress()

    long = jobs.start(Work("news", "table", b"all"), long_steps())
    try:
        short = jobs.start(Work("news", "table", b"one"), iter([Progress(done=1)] * 3))
        assert short.ended.wait(PATIENCE)
        assert jobs.running("news") == [long]
        assert jobs.start(long.work, iter(())) is long
    finally:
        done.set()


def test_our_own_failure_is_logged_with_its_traceback_and_reaches_the_caller(jobs, caplog):
    with pytest.raises(ClipmatchError, match="ZeroDivisionError") as raised:
        list(jobs.run(Work("news", "table"), (Progress(done=1 / number) for number in (1, 0))))
    assert raised.value.reason == "INTERNAL"
    assert "Traceback" in caplog.text
    assert not jobs.running("news")


@contextmanager
def gateway(folder, free_steps):
    """Jobs may describe `free_steps` batches, and then wait until they are released or cancelled."""
    held = SimpleNamespace(released=threading.Event(), steps=SimpleQueue(), ended=SimpleQueue(), count=0)

    @contextmanager
    def holding(call):
        if call.method == "DescribeLooks" and call.scope.queue == "background":
            held.count += 1
            held.steps.put(held.count)
            while held.count > free_steps and not held.released.is_set():
                call.scope.sleep(0.02)
        yield

    @contextmanager
    def noting(call):
        try:
            yield
        finally:
            held.ended.put(call.method)

    with Host(str(folder), None, layers=[holding]) as host:
        server = new_server(host.start("gateway").handlers, [noting, Admission(1, ["gateway"])])
        [held.address] = free_addresses(1)
        server.add_insecure_port(held.address)
        server.start()
        with clipmatch.connect(held.address, retries=0, timeout=PATIENCE) as held.library:
            yield held
        server.stop(None).wait()


async def give_up_waiting(library, query):
    """Asks, and cancels the call once it is told of the library's progress."""
    waiting = threading.Event()
    asked = clipmatch.aio.AsyncLibrary(library).similar(
        query, by="colour", on_progress=lambda done, total: total > 10 and waiting.set()
    )
    task = asyncio.ensure_future(asked)
    assert await asyncio.to_thread(waiting.wait, PATIENCE)
    task.cancel()


def test_describing_outlasts_its_callers_frees_their_places_and_resumes_after_a_stop(tmp_path, media, monkeypatch):
    monkeypatch.setattr(index, "_BATCH_CONTENTS", 1)
    with gateway(tmp_path, free_steps=1) as first:
        for video in (media.monday, media.tuesday, media.montage):
            first.library.add(video)
        for _ in range(6):  # the queue has five places
            asyncio.run(give_up_waiting(first.library, media.still))
            while first.ended.get(timeout=PATIENCE) != "FindSimilar":
                pass
        assert len(first.library.search(media.spot)) >= 2
        assert [first.steps.get(timeout=PATIENCE) for _ in range(2)] == [1, 2]
        assert first.count == 2
        [job] = first.library.status().jobs
        assert (job.output, job.total, job.done in (6, 10, 12)) == ("colour descriptors of shots", 28, True)
    with gateway(tmp_path, free_steps=3) as second:
        found = second.library.similar(media.still, by="colour", top=100)
        assert len({each.video for each in found}) == 3
        assert (second.count, second.library.status().jobs) == (2, ())
