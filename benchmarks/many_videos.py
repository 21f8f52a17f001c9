"""The index's cost of an add as a library fills with short videos: python -m benchmarks.many_videos FOLDER

FOLDER must not exist. Each video is a made-up fingerprint of 20 s and of real size; maintenance is counted.
"""

import argparse
import time
from pathlib import Path

from tests.index.fingerprints import Index, fingerprint, vectors

from clipmatch_services.index.maintenance.upkeep import maintain

ROUND = 10  # videos between rounds of maintenance, which the service runs twice a second at most


def add(index: Index, seeds: range) -> float:
    """CPU milliseconds a video."""
    spent = 0.0
    for seed in seeds:
        parts = fingerprint(seed, 2, jpeg_bytes=14_000)
        for keyframe in (keyframe for part in parts[1:-1] for keyframe in part.chunk.keyframes):
            keyframe.views.extend([keyframe.views[0]] * 3)
        started = time.process_time()
        index.store(f"/videos/{seed}.mp4", parts)
        if seed % ROUND == 0:
            maintain(index.collection)
        spent += time.process_time() - started
    return 1000 * spent / len(seeds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--videos", type=int, default=10_000)
    arguments = parser.parse_args()
    arguments.folder.mkdir()
    index, step = Index(arguments.folder), arguments.videos // 5
    for first in range(0, arguments.videos, step):
        cost = add(index, range(first, first + step))
        started = time.process_time()
        assert Index(arguments.folder).hits(vectors(first, 2))
        cold = time.process_time() - started
        print(f"{first + step:6} videos: {cost:.1f} ms an add, {1000 * cold:.0f} ms to open and search", flush=True)


if __name__ == "__main__":
    main()
