"""CPU and wall time of whole `clipmatch add` and `shots` commands, beside vPDQ and PySceneDetect. Needs ffmpeg.

Each video is looped to the given length without encoding it again. Exits 1 if a target is missed.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import av

from clipmatch.folders import media_files

VPDQ = "import sys, vpdq; vpdq.computeHash(sys.argv[1], seconds_per_hash=1.0, thread_count=1)"
SCENEDETECT = "import sys, scenedetect as s; s.detect(sys.argv[1], s.AdaptiveDetector())"
SHOTS_TARGET, ADD_TARGET, SMALL_ADD_TARGET, WALL_TARGET = 2.0, 1.7, 1.0, 0.6
IMAGE_TARGET_MS = 15


@dataclass(frozen=True)
class Cost:
    cpu: float
    wall: float
    megabytes: float  # the peak of the largest process


def measure(*command: str | Path) -> Cost:
    started = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)  # counts the workers, which the command waits for
    if status:
        sys.exit(f"{command} failed")
    return Cost(usage.ru_utime + usage.ru_stime, time.monotonic() - started, usage.ru_maxrss / 1024)


def facts(path: Path) -> tuple[float, int]:
    with av.open(path) as container:
        return container.duration / av.time_base, container.streams.video[0].height


def loop(video: Path, seconds: float, folder: Path) -> Path:
    looped = folder / video.name
    repeats = str(math.ceil(seconds / facts(video)[0]) - 1)
    command = ["ffmpeg", "-v", "error", "-stream_loop", repeats, "-i", video, "-t", str(seconds), "-c", "copy", looped]
    subprocess.run(command, check=True)
    return looped


def compare(video: Path, peers: Path | None, folder: Path) -> bool:
    seconds, height = facts(video)
    ours = sys.executable, "-m", "clipmatch"
    contests = (
        (("shots", video, "--json"), SCENEDETECT, SHOTS_TARGET),
        (("add", video, "--library", folder / "library"), VPDQ, ADD_TARGET if height >= 720 else SMALL_ADD_TARGET),
    )
    met = True
    for arguments, peer, target in contests:
        cost = measure(*ours, *arguments)
        theirs = measure(peers, "-c", peer, video).cpu if peers else math.nan
        print(
            f"| {height}p | {seconds / 60:.0f} | `{arguments[0]}` | {seconds / cost.cpu:.1f} | {seconds / theirs:.1f} "
            f"| {theirs / cost.cpu:.2f} | {cost.wall / cost.cpu:.2f} | {cost.megabytes:.0f} |",
            flush=True,
        )
        has_target = peers and (arguments[0] == "add" or height >= 720)
        met &= cost.wall <= WALL_TARGET * cost.cpu and not (has_target and theirs < target * cost.cpu)
    return met


def add_images(images: Path) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        cost = measure(sys.executable, "-m", "clipmatch", "add", images, "--library", Path(folder, "library"))
    count = len(list(media_files(images)))
    print(f"{count} images: {1000 * cost.cpu / count:.1f} ms of CPU time each")
    return 1000 * cost.cpu <= IMAGE_TARGET_MS * count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", nargs="*", type=Path)
    parser.add_argument("--minutes", nargs="+", type=float, default=[10])
    parser.add_argument("--peers", type=Path, help="a Python that has vpdq and scenedetect")
    parser.add_argument("--images", type=Path, help="a folder of small images, whose `add` is timed too")
    arguments = parser.parse_args()
    print("| Picture | Minutes | Command | Seconds of video a CPU second | The peer's | Ratio | Wall / CPU | Peak MB |")
    print("|---" * 8 + "|")
    met = True
    for video in arguments.videos:
        for minutes in arguments.minutes:
            with tempfile.TemporaryDirectory() as folder:
                met &= compare(loop(video, 60 * minutes, Path(folder)), arguments.peers, Path(folder))
    if arguments.images:
        met &= add_images(arguments.images)
    sys.exit(not met)


if __name__ == "__main__":
    main()
