"""Times `duplicates --clips` on a recording in which one clip of 4 s airs again and again.

python -m benchmarks.repeats WORK 30 300
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
from tests import footage

import clipmatch

_SIZE = 160, 90


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="the recordings and their libraries are kept here")
    parser.add_argument("counts", type=int, nargs="+", help="numbers of airings")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    clip = footage.clip([1, 2], size=_SIZE)
    for count in arguments.counts:
        recording = arguments.work / f"{count}.mp4"
        if not recording.exists():
            fillers = (footage.shot(100 + number, 1, size=_SIZE) for number in range(count))
            footage.write(recording, np.concatenate([part for filler in fillers for part in (filler, clip)]))
        with clipmatch.open(arguments.work / f"library-{count}") as library:
            library.add(recording)
            before = time.process_time()
            pairs = library.duplicates(clips=True)
            seconds = time.process_time() - before
        ranges = {
            (round(a, 2), round(b, 2)) for p in pairs for a, b in ((p.query_start, p.query_end), (p.start, p.end))
        }
        exact = ranges & {(5 * number + 1, 5 * number + 5) for number in range(count)}
        result = {"airings": count, "exact": len(exact), "other_ranges": len(ranges - exact), "pairs": len(pairs)}
        print(
            json.dumps(result | {"groups": len({p.group for p in pairs}), "cpu_seconds": round(seconds, 1)}), flush=True
        )


if __name__ == "__main__":
    main()
