"""Plays a trial's library as streams against its spots: python -m benchmarks.watch TRIAL"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import clipmatch
from benchmarks.cluster import Server

TOLERANCE_SECONDS = 0.5


def spot_airings(trial: Path) -> dict[str, list[dict]]:
    queries = json.loads((trial / "truth.json").read_text())["search"]
    return {name: query["occurrences"] for name, query in queries.items() if query["family"] == "spot"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", type=Path)
    trial = parser.parse_args().trial
    spots = spot_airings(trial)
    missed = [(spot, each["video"], each["start"], each["end"]) for spot, known in spots.items() for each in known]
    total, false, errors, seconds = len(missed), [], [], 0.0
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder, "log"), "--library", Path(folder, "library")) as server,
        clipmatch.connect(server.address) as library,
    ):
        for spot in spots:
            library.add(trial / "queries" / spot)
        before = server.cpu_seconds() + time.process_time()
        for stream in sorted((trial / "library").iterdir()):
            for airing in library.watch(stream):
                found = Path(airing.video).name, stream.name, airing.query_start, airing.query_end
                offsets = {
                    true: max(abs(true[2] - found[2]), abs(true[3] - found[3]))
                    for true in missed
                    if true[:2] == found[:2]
                }
                if (nearest := min(offsets, key=offsets.get, default=None)) and offsets[nearest] <= TOLERANCE_SECONDS:
                    missed.remove(nearest)
                    errors.append(offsets[nearest])
                else:
                    false.append(found)
        seconds = server.cpu_seconds() + time.process_time() - before
    on_the_frame = sum(error < 0.05 for error in errors)
    result = {"airings": total, "found": len(errors), "within_a_frame": on_the_frame, "missed": missed, "false": false}
    print(json.dumps(result | {"cpu_seconds": round(seconds, 1)}))


if __name__ == "__main__":
    main()
