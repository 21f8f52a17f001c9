"""A watch either sees a stretch of the stream or says that it did not, whatever goes wrong."""

import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from benchmarks.cluster import Server, free_addresses

import clipmatch
from clipmatch.monitoring import watching
from clipmatch.monitoring.records import Airing, Missed
from tests import footage
from tests.monitoring.streams import await_listener, play


@pytest.fixture(scope="module")
def senders(tmp_path_factory):
    """Eight seconds with the spot at [1, 7), as three senders encode it."""
    folder, frames = tmp_path_factory.mktemp("senders"), footage.clip([4, 1, 2, 3, 5])[25:-25]
    ways = {
        "plain": {},
        "other_pids": {"container_options": {"mpegts_start_pid": "768"}},
        "other_codec": {"codec": "mpeg2video", "codec_options": {"qmax": "4"}},
    }
    return {name: footage.write(folder / f"{name}.ts", frames, **way) for name, way in ways.items()}


def feed_pipe(pipe, *steps):
    """Writes each file to a named pipe at once, and pauses for each number of seconds."""
    with pipe.open("wb", buffering=0) as file:
        for step in steps:
            file.write(step.read_bytes()) if isinstance(step, Path) else time.sleep(step)


@pytest.mark.parametrize("kind", ["file", "pipe"])
@pytest.mark.slow
def test_no_frame_is_lost_when_the_pids_or_the_codec_change(library, media, senders, threads, tmp_path, kind):
    library.add(media.spot)
    source = tmp_path / "source"
    parts = [senders[name] for name in ("other_pids", "plain", "other_codec")]
    if kind == "pipe":
        os.mkfifo(source)
        threads.submit(feed_pipe, source, *parts)
    else:
        feed_pipe(source, *parts)
    events = list(library.watch(source, wait=0, timeout=120))
    assert [(type(each), each.query_start, each.complete) for each in events] == [
        (Airing, pytest.approx(start, abs=0.15), True) for start in (1, 9, 17)
    ]


def test_frames_that_cannot_be_decoded_are_a_gap(library, media, tmp_path):
    library.add(media.spot)
    data = footage.write(tmp_path / "whole.avi", footage.shot(4, 4), codec="mjpeg", pixels="yuvj420p").read_bytes()
    frames = data.split(b"\xff\xd8")
    frames[26:76] = [bytes(len(frame) - 32) + frame[-32:] for frame in frames[26:76]]
    (tmp_path / "growing.avi").write_bytes(b"\xff\xd8".join(frames))
    [gap] = library.watch(tmp_path / "growing.avi", wait=3, timeout=120)
    assert (gap.query_start, gap.query_end) == pytest.approx((1, 3), abs=0.05)


def test_a_file_is_waited_for_as_long_as_asked_and_its_end_is_explained(library, media, senders, tmp_path):
    library.add(media.spot)
    growing, notices = tmp_path / "growing.ts", []
    growing.write_bytes(senders["plain"].read_bytes())
    os.utime(growing, (time.time() - 600, time.time() - 600))
    with closing(library.watch(growing, wait=3600, on_notice=notices.append, timeout=120)) as events:
        with growing.open("ab") as file:
            file.write(senders["plain"].read_bytes())
        airings = (each for each in events if isinstance(each, Airing))  # a late write is also a gap
        assert next(airings).complete
        os.utime(growing, (0, 0))
        assert [each.complete for each in airings] == [True]
    assert notices == ["The file has not grown for 3600 s, so the watch ends. Use --wait to wait longer."]


@pytest.mark.deployed
def test_a_hung_decoder_is_started_again_with_a_gap(media, channel, threads, tmp_path, monkeypatch):
    os.mkfifo(pipe := tmp_path / "pipe")
    drops = []

    def on_drop(cause):
        drops.append(cause)
        monkeypatch.setattr(watching, "HUNG_SECONDS", 60)

    with Server(tmp_path / "log", "--library", tmp_path / "lib") as server, clipmatch.connect(server.address) as own:
        own.add(media.spot)
        threads.submit(play, channel, str(pipe), speed=4, loops=100)
        with closing(own.watch(pipe, on_drop=on_drop, timeout=120)) as events:
            first = next(events)
            monkeypatch.setattr(watching, "HUNG_SECONDS", 0.5)
            for task in Path(f"/proc/{server.process.pid}/task").glob("*/children"):
                for worker in task.read_text().split():
                    os.kill(int(worker), signal.SIGSTOP)
            gap = next(event for event in events if isinstance(event, Missed))
            second = next(event for event in events if isinstance(event, Airing) and event.complete)
    assert drops == ["The decoder has stopped answering"]
    assert first.query_end <= gap.query_start < gap.query_end - 5 < second.query_start


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
@pytest.mark.deployed
def test_a_signal_ends_a_watch_that_is_reconnecting(library, server, collection, media, senders, number):
    library.add(media.spot)
    url = f"udp://{free_addresses(1)[0]}"
    command = [sys.executable, "-m", "clipmatch", "watch", url, "--server", server.address, "--collection", collection]
    with subprocess.Popen(
        command,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell has it ignored
    ) as watch:
        try:
            await_listener(url)
            play(senders["plain"], f"{url}?pkt_size=1316", speed=8)
            assert "reconnecting" in watch.stderr.readline()
            await_listener(url)
            began = time.monotonic()
            watch.send_signal(number)
            assert watch.wait(10) == 128 + number  # opening the silent stream alone would take 15 s
            print(f"It ended after {time.monotonic() - began:.2f} s.")
        finally:
            watch.kill()
