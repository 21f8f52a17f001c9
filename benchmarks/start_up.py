"""What it costs to start: `--help`, and a cold embedded search beside the same search on a warm server.

python -m benchmarks.start_up LIBRARY CLIP
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import clipmatch
from benchmarks.cluster import Server

TARGET_SECONDS = 2.0


def median_seconds(work: Callable[[], object]) -> float:
    work()
    took = []
    for _ in range(5):
        started = time.monotonic()
        work()
        took.append(time.monotonic() - started)
    return round(statistics.median(took), 3)


def command(*arguments: str) -> Callable[[], object]:
    return lambda: subprocess.run([sys.executable, "-m", "clipmatch", *arguments], check=True, capture_output=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library")
    parser.add_argument("clip")
    options = parser.parse_args()
    cold = median_seconds(command("search", options.clip, "--library", options.library))
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder, "log"), "--library", options.library) as server,
        clipmatch.connect(server.address) as library,
    ):
        warm = median_seconds(lambda: list(library.search(options.clip)))
    print(json.dumps({"help": median_seconds(command("--help")), "cold": cold, "warm": warm}))
    sys.exit(cold - warm >= TARGET_SECONDS)


if __name__ == "__main__":
    main()
