"""Real senders under a random schedule of faults. They air nothing but known clips, so a watched second shows."""

import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
from benchmarks.cluster import free_addresses

import clipmatch
from clipmatch.errors import CancelledError
from clipmatch.monitoring import feed
from clipmatch.monitoring.records import Airing, Missed
from tests import footage
from tests.monitoring.senders import ON_AIR_SECONDS, broadcast
from tests.monitoring.streams import await_listener, serving

pytestmark = pytest.mark.deployed

SEED = int(os.environ.get("SENDERS_SEED", "1"))
CLIPS, CLIP_SECONDS = 8, 2
TOO_BRIEF = 1.2  # what is left of a clip beside a gap may be too little to count as an airing
CLOCK_ERROR = {"udp": 1.0, "pipe": 1.0, "hls": 2.5}  # a playlist is a segment and a reload behind
FORMATS = [
    (["-c:v", "libx264", "-preset", "ultrafast", "-c:a", "aac"], 256),
    (["-c:v", "libx264", "-preset", "ultrafast", "-s", "256x144", "-c:a", "aac"], 768),
    (["-c:v", "mpeg2video", "-q:v", "4", "-c:a", "mp2"], 256),
]


def test_every_second_is_watched_or_inside_a_gap(library, server, collection, threads, tmp_path, monkeypatch):
    monkeypatch.setattr(feed, "PLAYLIST_QUIET_SECONDS", 4)
    for number in range(CLIPS):
        library.add(footage.write(tmp_path / f"{number}.mp4", footage.shot(number + 1, CLIP_SECONDS)))
    reel = footage.write(
        tmp_path / "reel.mp4", footage.clip(range(1, CLIPS + 1)), sound=footage.tune(1, CLIPS * CLIP_SECONDS)
    )
    formats = [tmp_path / f"format-{number}.ts" for number in range(len(FORMATS))]
    for path, (options, _) in zip(formats, FORMATS, strict=True):
        subprocess.run(["ffmpeg", "-v", "error", "-i", reel, *options, "-g", "25", path], check=True)

    def transport_stream(url):
        return lambda number: ["-mpegts_start_pid", str(FORMATS[number][1]), "-flush_packets", "1", "-f", "mpegts", url]

    def playlist(number):
        flags = ["-hls_time", "1", "-hls_list_size", "10", "-hls_flags", "append_list+omit_endlist+discont_start"]
        return [*flags, "-hls_segment_options", f"mpegts_start_pid={FORMATS[number][1]}", tmp_path / "live.m3u8"]

    def send_udp():
        await_listener(udp)
        return broadcast(3 * SEED, formats, transport_stream(f"{udp}?pkt_size=1316"))

    def send_to_pipe():
        with pipe.open("wb") as file:
            return broadcast(3 * SEED + 1, formats, transport_stream("pipe:1"), stdout=file)

    def watch(source, events):
        with suppress(CancelledError):
            for event in watcher.watch(source):
                events.append(event)

    udp, pipe = f"udp://{free_addresses(1)[0]}", tmp_path / "pipe"
    os.mkfifo(pipe)
    seen = {"udp": [], "pipe": [], "hls": []}
    with serving(tmp_path) as web, clipmatch.connect(server.address, collection=collection) as watcher:
        watches = [threads.submit(watch, udp, seen["udp"]), threads.submit(watch, pipe, seen["pipe"])]
        sending = {"udp": threads.submit(send_udp), "pipe": threads.submit(send_to_pipe)}
        sending["hls"] = threads.submit(broadcast, 3 * SEED + 2, formats, playlist)
        while not (tmp_path / "live.m3u8").exists() and not sending["hls"].done():
            time.sleep(0.1)
        watches.append(threads.submit(watch, f"{web}/live.m3u8", seen["hls"]))
        runs = {name: each.result() for name, each in sending.items()}
        deadline = time.monotonic() + 30
        while time.monotonic() < deadline and not all(_has_reached(seen[name], runs[name][-1]) for name in seen):
            time.sleep(0.2)
    for each in watches:
        each.result()
    problems = {name: list(_problems(seen[name], runs[name], CLOCK_ERROR[name])) for name in seen}
    assert problems == {name: [] for name in seen}, "\n".join(_story(name, seen[name], runs[name]) for name in seen)


def _has_reached(events, run):
    return any(isinstance(event, Airing) and _span(event)[1] > run.end - 2 * CLIP_SECONDS for event in events)


def _span(event):
    return event.started_at.timestamp(), event.ended_at.timestamp()


def _problems(events, runs, clock_error):
    if not _has_reached(events, runs[-1]):
        yield "the last run was not followed to its end"
    reached = runs[0].epoch + 2 * CLIP_SECONDS  # joining takes until the next keyframe
    for start, end in sorted(map(_span, events)):
        if start - reached > TOO_BRIEF:
            yield f"{start - reached:.1f} s are unaccounted for at {reached - runs[0].epoch:.1f}"
        reached = max(reached, end)
    for airing in (event for event in events if isinstance(event, Airing)):
        in_reel = int(Path(airing.video).stem) * CLIP_SECONDS + airing.start
        if (error := min(abs(_span(airing)[0] - run.epoch - in_reel) for run in runs)) > clock_error:
            yield f"the airing at {_span(airing)[0] - runs[0].epoch:.1f} is logged {error:.1f} s wrong"
    watched = sum(event.end - event.start for event in events if isinstance(event, Airing))
    if watched < len(runs) * ON_AIR_SECONDS / 2:
        yield f"only {watched:.0f} s were watched"


def _story(name, events, runs):
    zero = runs[0].epoch
    lines = [(run.epoch, run.end, f"SENT after {run.fault}") for run in runs]
    lines += [(*_span(each), "missed" if isinstance(each, Missed) else Path(each.video).name) for each in events]
    return "\n".join(f"{name} {start - zero:5.1f} {end - zero:5.1f} {what}" for start, end, what in sorted(lines))
