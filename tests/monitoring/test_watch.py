import csv
import threading
import time
from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import pytest
from benchmarks.cluster import Server, free_addresses

import clipmatch
from clipmatch.errors import InvalidInputError
from clipmatch.exports.watch_log import WatchLog
from clipmatch.monitoring.records import Airing, Missed
from tests import footage
from tests.monitoring.streams import await_listener, play, serving


def places(events):
    return [(each.query_start, each.query_end, each.complete) for each in events]


def test_each_airing_is_given_once_to_the_frame(library, media, tmp_path):
    spot = footage.clip([1, 2, 3])
    edit = [footage.shot(4, 2.2), spot, spot, footage.shot(5), spot[:88], footage.shot(6), footage.clip([3, 1, 2])]
    stream = footage.write(tmp_path / "stream.ts", np.concatenate(edit))
    library.add(media.spot)
    library.add(media.still)
    events = list(library.watch(stream, wait=0, recorded_at=datetime(2026, 3, 2, 20, tzinfo=UTC)))
    expected = [(2.2, 8.2, True), (8.2, 14.2, True), (16.2, 19.72, False), (21.72, 27.72, False)]
    assert places(events) == [pytest.approx(place, abs=0.021) for place in expected]
    assert events[0].aired_at == datetime(2026, 3, 2, 20, 0, 2, 200_000, tzinfo=UTC)
    assert (events[2].start, events[2].end, events[2].coverage) == pytest.approx((0, 3.52, 3.52 / 6), abs=0.021)
    assert [gap.start for gap in events[2].differences.inserted] == pytest.approx([3.52], abs=0.021)
    assert events[3].differences.reordered


def test_an_airing_begins_with_the_black_that_its_clip_begins_with(library, tmp_path):
    spot = footage.clip([0, 1, 2])[40:]
    spot[:10] = 0
    library.add(footage.write(tmp_path / "spot.mp4", spot))
    stream = footage.write(tmp_path / "stream.ts", np.concatenate([footage.shot(4), spot, footage.shot(5)]))
    assert places(library.watch(stream, wait=0)) == [pytest.approx((2, 6.4, True), abs=0.021)]


@pytest.mark.slow
def test_udp_is_taken_up_again_after_a_drop_and_new_clips_are_seen(library, media, channel, threads, tmp_path):
    url, drops = f"udp://{free_addresses(1)[0]}", []
    library.add(media.spot)

    dropped, stop = threading.Event(), threading.Event()
    newcomer = footage.write(tmp_path / "newcomer.mp4", footage.clip([8, 9, 10]))

    def send():
        await_listener(url)
        play(channel, f"{url}?pkt_size=1316", speed=3)
        dropped.wait(120)
        # Any faster, and the stream could catch up with the clock, which would make the drop a mere delay.
        play(newcomer, f"{url}?pkt_size=1316", loops=20, stop=stop)

    threads.submit(send)
    with closing(library.watch(url, on_drop=lambda cause: [drops.append(cause), dropped.set()], timeout=120)) as events:
        try:
            first = next(events)
            library.add(newcomer)
            library.remove(media.spot)
            gap, second = next(events), next(event for event in events if isinstance(event, Airing))
        finally:
            dropped.set()
            stop.set()
    assert (first.video, first.start, first.end, first.complete) == (str(media.spot), 0, 6, True)
    assert first.query_end - first.query_start == pytest.approx(6)
    assert abs(first.started_at.timestamp() - time.time()) < 120
    assert drops[0] == "nothing arrives"
    assert isinstance(gap, Missed)
    assert first.query_end < gap.query_start < gap.query_end <= second.query_start
    assert second.video == str(newcomer)


@pytest.mark.slow
def test_a_watch_outlives_its_server(media, channel, threads, tmp_path):
    url, stop = f"udp://{free_addresses(1)[0]}", threading.Event()
    with (
        Server(tmp_path / "log", "--library", tmp_path / "library") as server,
        clipmatch.connect(server.address) as own,
    ):
        own.add(media.spot)
        threads.submit(play, channel, f"{url}?pkt_size=1316", speed=3, loops=100, stop=stop)
        try:
            with closing(own.watch(url, timeout=120)) as events:
                first = next(event for event in events if isinstance(event, Airing))
                server.kill()
                server.start()
                gap = next(event for event in events if isinstance(event, Missed))
                second = next(event for event in events if isinstance(event, Airing) and event.complete)
        finally:
            stop.set()
    assert first.query_end <= gap.query_start < gap.query_end <= second.query_start


def test_packets_lost_on_the_way_are_said_to_be_missed(library, media, channel, threads):
    url = f"udp://{free_addresses(1)[0]}"
    library.add(media.spot)
    threads.submit(lambda: [await_listener(url), play(channel, f"{url}?pkt_size=1316", speed=4, skip=(2.5, 3.9))])
    with closing(library.watch(url, timeout=120)) as events:
        gap, airing = next(events), next(events)
    assert gap.query_end - gap.query_start == pytest.approx(1.4, abs=0.15)
    assert (airing.query_start - gap.query_end, airing.complete) == (pytest.approx(0, abs=0.2), True)


@pytest.mark.slow
def test_a_live_playlist_is_followed_to_its_end(library, media, channel, threads, tmp_path):
    library.add(media.spot)
    playlist = tmp_path / "live.m3u8"
    threads.submit(play, channel, str(playlist), kind="hls", options={"hls_time": "1", "hls_list_size": "0"}, speed=2)
    while not playlist.exists():
        time.sleep(0.05)
    with serving(tmp_path) as url:
        [airing] = library.watch(f"{url}/live.m3u8", timeout=120)
    assert (airing.query_end - airing.query_start, airing.complete) == (pytest.approx(6), True)
    assert airing.started_at


@pytest.mark.parametrize(
    ("aired", "next_shot"), [(6, 6), (3.52, 6), (3.52, None)], ids=["complete", "cut short", "cut to black"]
)
def test_a_growing_file_gives_an_airing_within_three_seconds(library, media, tmp_path, aired, next_shot):
    library.add(media.spot)
    after = footage.shot(next_shot or 6, 2.8) * bool(next_shot)
    frames = np.concatenate([footage.clip([4, 5]), footage.clip([1, 2, 3])[: round(aired * 25)], after])
    growing = footage.write(tmp_path / "growing.ts", frames)
    with closing(library.watch(growing, wait=60, timeout=50)) as events:  # before the file could be taken for finished
        airing = next(events)
    assert isinstance(airing, Airing)
    assert places([airing]) == [pytest.approx((4, 4 + aired, aired == 6), abs=0.021)]


def test_the_command_watches_a_pipe(run, library, media, tmp_path):
    library.add(media.spot)
    with footage.write(tmp_path / "piped.ts", footage.clip([7, 1, 2, 3])).open("rb") as pipe:
        done = run("watch", "-", "--json", stdin=pipe)
    assert (done.returncode, done.stderr) == (0, "")
    [row] = done.rows
    assert {
        "query": "-",
        "query_start": 2,
        "query_end": 8,
        "start": 0,
        "end": 6,
        "complete": True,
    }.items() <= row.items()


def test_a_source_that_cannot_be_opened_fails_at_once(run, library, tmp_path):
    done = run("watch", tmp_path / "absent.ts")
    assert done.returncode == 1
    assert "absent.ts: Cannot open the stream: No such file" in done.stderr
    with serving(tmp_path) as url, pytest.raises(InvalidInputError, match="404"):
        next(library.watch(f"{url}/absent.m3u8"))
    with pytest.raises(InvalidInputError, match="no picture"):
        next(library.watch(footage.write(tmp_path / "radio.m4a", sound=footage.tune(1, 1)), wait=0))


@pytest.mark.slow
def test_the_log_of_a_watch_grows_and_replaces_nothing(run, library, media, channel, tmp_path):
    library.add(media.spot)
    lossy, log = tmp_path / "lossy.ts", tmp_path / "log.csv"
    play(channel, str(lossy), speed=1000, skip=(0.9, 2.9))
    assert run("watch", lossy, "--wait", 0, "--recorded-at", "2026-03-02T20:00Z", "-o", log).returncode == 0
    for day in (2, 3):
        later = WatchLog(log, str(lossy))
        for event in library.watch(lossy, wait=0, recorded_at=datetime(2026, 3, day, 20, tzinfo=UTC)):
            later.add(event)
    rows = list(csv.DictReader(log.read_text("utf-8-sig").splitlines()))
    assert [(row["missed"], row["started_at"][8:10], round(float(row["duration"])), row["video"]) for row in rows] == [
        row for day in ("02", "03") for row in (("True", day, 2, ""), ("False", day, 6, str(media.spot)))
    ]

    log.write_text("name,price\n")
    with pytest.raises(InvalidInputError, match="other columns"):
        WatchLog(log, "-")
    assert log.read_text() == "name,price\n"

    assert run("watch", lossy, "--wait", 0, "-o", tmp_path / "report.html").returncode == 0
    assert all(words in (tmp_path / "report.html").read_text() for words in ("spot.mp4", "The watch missed 2.0 s"))
