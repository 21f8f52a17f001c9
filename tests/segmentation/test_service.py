"""The service over a real socket, with real worker processes."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace

import grpc
import psutil
import pytest

from clipmatch.errors import ClipmatchError
from clipmatch.v1 import media_pb2, segmentation_pb2_grpc
from clipmatch.v1.segmentation_pb2 import SegmentOptions, SegmentRequest
from clipmatch_services.segmentation.fingerprint import fingerprint
from clipmatch_services.segmentation.limits import LIMITS
from clipmatch_services.segmentation.servicer import SegmentationServicer
from clipmatch_services.segmentation.workers.live import follow
from clipmatch_services.segmentation.workers.pool import Pool
from clipmatch_services.segmentation.workers.spool import Spool, open_file
from tests import footage

OPTIONS = SegmentOptions(hash_content=True)


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    path = tmp_path_factory.mktemp("service") / "clip.mp4"
    return footage.write(path, footage.clip([1, 2], 1), sound=footage.tune(1, 2))


@contextmanager
def service(embedded=False, **limits):
    limits = replace(LIMITS, **limits)
    with closing(Pool(limits, cores=2)) as pool:
        server = grpc.server(ThreadPoolExecutor(8))
        servicer = SegmentationServicer(pool, Spool(limits), embedded)
        segmentation_pb2_grpc.add_SegmentationServiceServicer_to_server(servicer, server)
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        with grpc.insecure_channel(f"127.0.0.1:{port}") as channel:
            yield segmentation_pb2_grpc.SegmentationServiceStub(channel), pool
        server.stop(0).wait()


def call(stub, *uploads, **call_options):
    requests = [SegmentRequest(options=OPTIONS), *(SegmentRequest(upload=upload) for upload in uploads)]
    return stub.Segment(iter(requests), **call_options)


def send(stub, data, **call_options):
    pieces = (media_pb2.Upload(data=data[at : at + 10_000]) for at in range(0, len(data), 10_000))
    return call(stub, *pieces, **call_options)


def parts(responses):
    return [response.part for response in responses]


def until(condition):
    deadline = time.monotonic() + 30
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def freeze_idle_worker(pool):
    process = pool._idle[-1].process
    process.send_signal(signal.SIGSTOP)
    return process


def test_an_upload_and_a_path_give_what_decoding_in_process_gives(clip):
    expected = list(fingerprint(clip, OPTIONS))
    with service(embedded=True) as (stub, pool):
        assert parts(send(stub, clip.read_bytes())) == expected
        worker = until(lambda: pool._idle)[0]
        assert parts(call(stub, media_pb2.Upload(path=str(clip)))) == expected
        assert until(lambda: pool._idle) == [worker]


def test_refusals_leave_the_service_working(clip):
    data = clip.read_bytes()
    with service(upload_bytes=len(data)) as (stub, _):
        with pytest.raises(grpc.RpcError, match="reads no paths"):
            parts(call(stub, media_pb2.Upload(path=str(clip))))
        with pytest.raises(grpc.RpcError, match="must hold the options"):
            parts(stub.Segment(iter([])))
        for bad, cause in ((b"", "empty"), (b"plain words", "not a video"), (data + b"!", "larger than the limit")):
            with pytest.raises(grpc.RpcError, match=cause):
                parts(send(stub, bad))
        assert parts(send(stub, data))[-1].summary.frames == 50


def test_a_fault_of_ours_comes_with_its_traceback_and_is_not_blamed_on_the_file(clip):
    with (
        closing(Pool(replace(LIMITS, pixels=None), cores=1)) as pool,
        open_file(clip) as file,
        pytest.raises(RuntimeError, match=r"(?s)Traceback.*in check_picture.*TypeError"),
    ):
        list(pool.segment("add", file.fileno(), OPTIONS, lambda: True))


def test_a_worker_that_cannot_start_is_not_blamed_on_the_file(clip, tmp_path, monkeypatch):
    (tmp_path / "av.py").write_text("raise ImportError('a broken installation')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with (
        closing(Pool(LIMITS, cores=1)) as pool,
        open_file(clip) as file,
        pytest.raises(RuntimeError, match="exited with status 1"),
    ):
        list(pool.segment("add", file.fileno(), OPTIONS, lambda: True))


def test_the_spool_keeps_to_its_quota_and_frees_it():
    spool = Spool(replace(LIMITS, spool_bytes=10))
    with spool.hold([b"123456"]), pytest.raises(ClipmatchError) as refusal, spool.hold([b"123", b"456"]):
        pass
    assert (refusal.value.code, refusal.value.reason) == ("RESOURCE_EXHAUSTED", "SPOOL_FULL")
    with spool.hold([b"0123456789"]) as file:
        assert os.fstat(file.fileno()).st_size == 10


def test_a_crash_fails_one_file(clip):
    with service() as (stub, pool):
        process = freeze_idle_worker(pool)
        responses = send(stub, clip.read_bytes())
        until(lambda: pool.busy)
        process.kill()
        with pytest.raises(grpc.RpcError, match="crashed"):
            parts(responses)
        assert parts(send(stub, clip.read_bytes()))[-1].summary.shots == 2


def test_a_hang_fails_its_file_and_ends_the_worker(clip):
    with service(stall_seconds=0.3) as (stub, pool):
        process = freeze_idle_worker(pool)
        with pytest.raises(grpc.RpcError, match="hung"):
            parts(send(stub, clip.read_bytes()))
        assert process.poll() == -signal.SIGKILL


@pytest.mark.slow
def test_a_stream_may_pause_but_its_decoder_may_not_hang(tmp_path):
    data = footage.write(tmp_path / "stream.nut", footage.clip([1, 2, 3])).read_bytes()
    limits, others = replace(LIMITS, stall_seconds=1), set(psutil.Process().children())

    def pieces(interruption):
        yield data[: len(data) // 2]
        interruption()
        yield data[len(data) // 2 :]

    def freeze():
        [worker] = set(psutil.Process().children()) - others
        worker.suspend()

    patient = replace(limits, stall_seconds=2)
    assert list(follow(pieces(lambda: time.sleep(4)), patient, lambda: True))[-1].chunk.end == 6
    with pytest.raises(ClipmatchError, match="hung"):
        list(follow(pieces(freeze), limits, lambda: True))


@pytest.mark.parametrize("timeout", [None, 1.0], ids=["cancelled", "deadline"])
def test_a_call_that_ends_stops_its_decoder(clip, timeout):
    with service() as (stub, pool):
        process = freeze_idle_worker(pool)
        responses = send(stub, clip.read_bytes(), timeout=timeout)
        if timeout is None:
            until(lambda: pool.busy)
            responses.cancel()
        assert until(process.poll) == -signal.SIGKILL


def test_a_full_queue_refuses_at_once(clip):
    with service(waiting_files=1) as (stub, pool), pool.admit(""), pool.admit(""):
        with pool.admit(""), pytest.raises(grpc.RpcError, match="too many files"):
            parts(send(stub, clip.read_bytes()))
        assert parts(send(stub, clip.read_bytes()))[-1].summary.frames == 50


def test_busy_workers_of_one_lane_do_not_hold_up_another(clip):
    with service() as (stub, pool), open_file(clip) as first, open_file(clip) as second:
        adds = [pool.segment("add", file.fileno(), OPTIONS, lambda: True) for file in (first, second)]
        assert [next(add).header.width for add in adds] == [320, 320]
        assert parts(send(stub, clip.read_bytes(), timeout=30))[-1].summary.frames == 50
        for add in adds:
            add.close()


def test_more_files_than_workers_all_get_their_turn(clip):
    with service() as (stub, _):
        calls = [send(stub, clip.read_bytes()) for _ in range(5)]
        assert [parts(responses)[-1].summary.frames for responses in calls] == [50] * 5


def test_a_file_that_needs_too_much_memory_is_refused(tmp_path):
    photo = footage.write_image(tmp_path / "photo.png", footage.scene(1)[:1, :1].repeat(8000, 0).repeat(8000, 1))
    with service(worker_bytes=2**28) as (stub, _), pytest.raises(grpc.RpcError, match=r"memory|too large"):
        parts(send(stub, photo.read_bytes()))
