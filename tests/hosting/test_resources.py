"""Limits that follow from a container's."""

import os

import pytest
from benchmarks.cluster import Server, free_addresses

import clipmatch
from clipmatch._util import cpu
from clipmatch.errors import ExhaustedError, InvalidInputError, PreconditionError
from clipmatch.v1.media_pb2 import Illustration, Part
from clipmatch_services.gateway.spool import Scratch
from clipmatch_services.segmentation.limits import GIB, LIMITS


@pytest.mark.parametrize(
    ("files", "cores", "worker_gib"),
    [
        ({}, 64, 4),
        ({"cpu.max": "max 100000\n", "memory.max": "max\n"}, 64, 4),
        ({"cpu.max": "150000 100000\n", "memory.max": f"{4 * GIB}\n"}, 2, 2),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64, 4),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3, 4),
        ({"memory/memory.limit_in_bytes": f"{2 * GIB}"}, 64, 1),
    ],
)
def test_cores_and_memory_follow_the_cgroup(tmp_path, monkeypatch, files, cores, worker_gib):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(cpu, "CGROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert cpu.usable_cores() == cores
    assert LIMITS.within(cpu.memory_limit(), 100 * GIB).worker_bytes == worker_gib * GIB
    monkeypatch.setenv("CLIPMATCH_CORES", "1")
    assert cpu.usable_cores() == 1


def test_an_upload_that_would_overflow_the_scratch_space_is_refused(tmp_path):
    [address] = free_addresses(1)
    unused = [f"--{name}={address}" for name in ("features", "index", "matching")]
    with (
        Server(tmp_path / "log", "gateway", "segmentation", *unused, "--scratch=1.5Mi", address=address) as server,
        clipmatch.connect(server.address) as library,
        pytest.raises(InvalidInputError, match="larger than the limit"),
    ):
        list(library.shots(bytes(2 << 20)))


def test_the_gateways_spools_share_its_scratch_space_and_give_it_back():
    scratch, parts = Scratch(1500), [Part(illustration=Illustration(data=bytes(1000)))]
    for _ in range(2):
        with scratch.spool() as (write, read), scratch.spool() as (write_more, _):
            write(parts)
            with pytest.raises(ExhaustedError):
                write_more(parts)
            assert list(read()) == parts


def test_windows_is_told_what_to_do(tmp_path, monkeypatch):
    open_library = clipmatch.open
    monkeypatch.setattr("sys.platform", "win32")
    with pytest.raises(PreconditionError, match="WSL"):
        open_library(tmp_path)
