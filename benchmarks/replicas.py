"""Ingest with one and with two segmentation replicas, each held to a core, and what each service spends on it.

python -m benchmarks.replicas FOLDER_OF_VIDEOS [--copies 8]
"""

import argparse
import json
import os
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import clipmatch
from benchmarks.cluster import Cluster
from clipmatch.folders import media_files

TARGET = 1.7
CALLERS = 8


def distinct(video: Path, number: int) -> bytes:
    """The video with padding that players skip, so that the library does not take it for a copy."""
    return video.read_bytes() + b"\0\0\0\x10free" + number.to_bytes(8)


def cpu_seconds(cluster: Cluster) -> Counter[str]:
    return Counter({name: sum(each.cpu_seconds() for each in servers) for name, servers in cluster.servers.items()})


def ingest(videos: list[Path], cores: list[int]) -> dict:
    pinned = {"segmentation": [["taskset", "--cpu-list", str(core)] for core in cores]}
    with (
        tempfile.TemporaryDirectory() as folder,
        Cluster(Path(folder), Path(folder, "library"), {"segmentation": len(cores)}, prefixes=pinned) as cluster,
        clipmatch.connect(cluster.address) as library,
        ThreadPoolExecutor(CALLERS) as callers,
    ):

        def add(number: int) -> float:
            return library.add(distinct(videos[number], number % 2**32), name=str(number)).duration

        smallest = min(range(-len(videos), 0), key=lambda number: videos[number].stat().st_size)
        for _ in cores:
            add(smallest)  # every process has loaded its libraries before the clock starts
        before, started = cpu_seconds(cluster), time.monotonic()
        seconds_of_video = sum(callers.map(add, range(len(videos))))
        took, spent = time.monotonic() - started, cpu_seconds(cluster) - before
    return {
        "replicas": len(cores),
        "seconds": round(took, 2),
        "times_real_time": round(seconds_of_video / took, 1),
        "cpu_seconds_an_hour": {name: round(cpu * 3600 / seconds_of_video, 1) for name, cpu in spent.items()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--copies", type=int, default=8, help="of each video")
    options = parser.parse_args()
    videos = [video for video in media_files(options.folder) for _ in range(options.copies)]
    cores = sorted(os.sched_getaffinity(0))
    one, two = ingest(videos, cores[:1]), ingest(videos, cores[:2])
    ratio = one["seconds"] / two["seconds"]
    print(*map(json.dumps, (one, two, {"speed_up": round(ratio, 2), "target": TARGET})), sep="\n")
    sys.exit(ratio < TARGET)


if __name__ == "__main__":
    main()
