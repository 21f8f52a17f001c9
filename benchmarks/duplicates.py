"""Scores `duplicates --clips` on a trial's library: python -m benchmarks.duplicates TRIAL LIBRARY"""

import argparse
import json
import time
from itertools import combinations
from pathlib import Path

import clipmatch
from benchmarks.watch import spot_airings


def shows(airing: dict, name: str, start: float, end: float) -> bool:
    shared = min(end, airing["end"]) - max(start, airing["start"])
    return Path(name).name == airing["video"] and shared >= 0.5 * min(end - start, airing["end"] - airing["start"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", type=Path)
    parser.add_argument("library", help="a folder, to which the trial's library is added if need be")
    arguments = parser.parse_args()
    with clipmatch.open(arguments.library) as library:
        seconds = sum(library.add(path).duration for path in sorted((arguments.trial / "library").iterdir()))
        before = time.process_time()
        pairs = library.duplicates(clips=True)
        used = time.process_time() - before
    places = [((p.query, p.query_start, p.query_end), (p.video, p.start, p.end)) for p in pairs]
    due = [pair for airings in spot_airings(arguments.trial).values() for pair in combinations(airings, 2)]

    def pairs_up(true: tuple[dict, dict], place: tuple[tuple, tuple]) -> bool:
        return any(shows(true[0], *one) and shows(true[1], *other) for one, other in (place, place[::-1]))

    others = [place for place in places if not any(pairs_up(true, place) for true in due)]
    result = {
        "pairs_of_airings": len(due),
        "missed": [true for true in due if not any(pairs_up(true, place) for place in places)],
        "other_pairs": [[(Path(name).name, round(a, 2), round(b, 2)) for name, a, b in place] for place in others],
        "seconds_of_video_per_cpu_second": round(seconds / used),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
