"""Measures look-alike search: python -m benchmarks.similar FOOTAGE WORK [NAME...]

FOOTAGE holds the folders brodatz, corel, actions, sounds and films. Libraries are built in WORK, and kept.
"""

import argparse
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.similar import clips, pictures, recordings, scale

BENCHMARKS = {
    "brodatz": pictures.brodatz,
    "corel": pictures.corel,
    "actions": recordings.actions,
    "sounds": recordings.sounds,
    "clips": clips.similar_clips,
    "scale": scale.feedback_at_scale,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("footage", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(BENCHMARKS)}; all by default")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - BENCHMARKS.keys():
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    arguments.work.mkdir(parents=True, exist_ok=True)
    threadpool_limits(1)
    for name in arguments.names or BENCHMARKS:
        BENCHMARKS[name](arguments.footage.resolve(), arguments.work.resolve())


main()
