"""Watches many UDP channels in real time: python -m benchmarks.watch_channels VIDEO --channels 24

Each channel loops the video. The library holds a clip of it, which is on air for about a quarter of the time.
Processor time is given in milliseconds for a second of one channel. The senders stand in for the broadcaster.
"""

import argparse
import json
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from statistics import median

import av
import psutil
from tests import footage
from tests.monitoring.streams import play

import clipmatch
from benchmarks.cluster import Server, free_addresses
from clipmatch.monitoring import reader
from clipmatch.monitoring.records import Airing

_WARM_UP_SECONDS = 10


def write_clip(video: Path, path: Path) -> tuple[float, float]:
    """The second quarter of the video, at a smaller size. Returns the lengths of the video and of the clip."""
    with av.open(str(video)) as container:
        stream = container.streams.video[0]
        count, rate = stream.frames, stream.average_rate
        frames = islice(container.decode(stream), count // 4, count // 2)
        pictures = [frame.to_ndarray(width=480, height=270, format="rgb24") for frame in frames]
    footage.write(path, pictures, rate=rate)
    return float(count / rate), float(len(pictures) / rate)


def _readers() -> list[psutil.Process]:
    return [child for child in psutil.Process().children() if reader.__name__ in child.cmdline()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("--channels", type=int, default=24)
    parser.add_argument("--seconds", type=float, default=60, help="measured, after a warm-up")
    arguments = parser.parse_args()
    delays, missed, stop = [], [], threading.Event()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        length, clip_length = write_clip(arguments.video, folder / "clip.mp4")
        server = stack.enter_context(Server(folder / "log", "--library", folder / "library"))
        threads = stack.enter_context(ThreadPoolExecutor(2 * arguments.channels))
        library = stack.enter_context(clipmatch.connect(server.address))
        stack.callback(stop.set)
        library.add(folder / "clip.mp4")
        measuring = threading.Event()

        def watch(url: str) -> None:
            for event in library.watch(url):
                if measuring.is_set() and isinstance(event, Airing):
                    delays.append(time.time() - event.ended_at.timestamp())
                elif measuring.is_set():
                    missed.append(event.query_end - event.query_start)

        senders = []

        def send(address: str) -> None:
            senders.append(time.pthread_getcpuclockid(threading.get_ident()))
            play(arguments.video, f"udp://{address}?pkt_size=1316", loops=10**6, stop=stop)

        def cpu_seconds() -> dict[str, float]:
            sending, own = sum(map(time.clock_gettime, senders)), sum(server.family()[0].cpu_times()[:2])
            decoding, clients = server.cpu_seconds() - own, time.process_time() - sending
            clients += sum(sum(each.cpu_times()[:2]) for each in _readers())
            return {"decoders": decoding, "services": own, "clients": clients, "senders": sending}

        watches = []
        for address in free_addresses(arguments.channels):
            watches.append(threads.submit(watch, f"udp://{address}"))
            threads.submit(send, address)
            time.sleep(1)
        time.sleep(_WARM_UP_SECONDS)
        before = cpu_seconds()
        measuring.set()
        time.sleep(arguments.seconds)
        measuring.clear()
        used = {part: seconds - before[part] for part, seconds in cpu_seconds().items()}
        memory = sum(process.memory_full_info().pss for process in server.family())
        readers_memory = sum(process.memory_full_info().pss for process in _readers())
        failures = [repr(each.exception()) for each in watches if each.done()]
    streamed = arguments.seconds * arguments.channels
    result = {
        "channels": arguments.channels,
        "share_on_air": round(clip_length / length, 2),
        "cpu_ms_per_second": {part: round(1000 * seconds / streamed, 1) for part, seconds in used.items()},
        "server_megabytes": round(memory / 1e6),
        "readers_megabytes": round(readers_memory / 1e6),
        "airings": len(delays),
        "airings_due": round(streamed / length),
        "median_delay": round(median(delays), 2) if delays else None,
        "longest_delay": round(max(delays), 2) if delays else None,
        "missed_seconds": round(sum(missed), 1),
        "failures": failures,
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
