"""What sound costs those who work with pictures: python -m benchmarks.sound.costs LIBRARY VIDEO... --absent VIDEO

It adds the videos to a new library, and then codes and stores their sound, as an `add` does every half hour of sound.
Then it searches for parts of the videos, and of one that the library lacks, with and without the sound's proposals.
"""

import argparse
import json
import os
import time
from pathlib import Path
from statistics import median

import clipmatch
from clipmatch_services.index.library import Library
from clipmatch_services.index.sounds import table

ROUNDS, QUERY_SECONDS = 3, 10


def cpu_seconds() -> float:
    """Of this process, and of the decoding workers that have ended."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def megabytes(folder: Path, pattern: str) -> float:
    return sum(path.stat().st_size for path in folder.glob(pattern) if path.is_file()) / 1e6


def adding(folder: Path, videos: list[Path]) -> dict:
    table.MAX_UNSTORED_VIDEOS, table.MAX_UNSTORED_SECONDS = len(videos), 10**9
    began = cpu_seconds()
    with clipmatch.open(folder) as library:
        for video in videos:
            library.add(video)
        hours = sum(video.duration for video in library.videos()) / 3600
    added = cpu_seconds()
    table.MAX_UNSTORED_VIDEOS = 0
    Library(str(folder)).collection().sounds.store_if_due()
    coded = cpu_seconds()
    return {
        "add_cpu_s": added - began,
        "sound_index_cpu_s": coded - added,
        "library_mb_an_hour": megabytes(folder, "**/*") / hours,
        "sound_index_mb_an_hour": megabytes(folder, "*/sounds-*/**/*") / hours,
    }


def searching(library: clipmatch.Library, query: Path, name: str) -> dict:
    """The services' CPU time, which leaves out the decoding that both kinds of search share."""
    times: dict[str | None, list[float]] = {"picture": [], None: []}
    for number in range(ROUNDS + 1):
        for by, taken in times.items():
            began, start = time.process_time(), number * QUERY_SECONDS
            list(library.search(query, by=by, start=start, end=start + QUERY_SECONDS))
            taken.append(1000 * (time.process_time() - began))
    plain, default = (taken[1:] for taken in times.values())  # the first round warms up
    extra = median(with_sound - without for with_sound, without in zip(default, plain, strict=True))
    return {f"{name}_by_picture_cpu_ms": median(plain), f"{name}_extra_cpu_ms": extra}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("videos", type=Path, nargs="+")
    parser.add_argument("--absent", type=Path, required=True)
    args = parser.parse_args()
    report = adding(args.library, args.videos)
    with clipmatch.open(args.library) as library:
        report |= searching(library, args.videos[0], "found") | searching(library, args.absent, "absent")
    print(json.dumps({name: round(value, 3) for name, value in report.items()}, indent=1))


if __name__ == "__main__":
    main()
