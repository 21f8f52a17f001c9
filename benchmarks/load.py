"""Many callers search one server for a long time. Every answer must be the one that a lone caller got, or a refusal.

python -m benchmarks.load TRIAL [--library LIB] [--callers 32] [--seconds 600]
"""

import argparse
import json
import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import clipmatch
from benchmarks.cluster import Server
from clipmatch.errors import ExhaustedError
from clipmatch.folders import media_files

PAUSE_AFTER_REFUSAL = 0.5
MAX_GROWTH = 1.15  # of memory, from the run's second quarter to its last


def answer(library: clipmatch.Library, query: Path) -> list[tuple[str, float, float]]:
    return [(match.video, round(match.start, 2), round(match.end, 2)) for match in library.search(query)]


def call(address: str, expected: dict[Path, list], seed: int, until: float) -> list[tuple[str, float]]:
    """The outcome and the duration of each of one caller's searches."""
    choose = random.Random(seed)
    outcomes = []
    with clipmatch.connect(address, retries=0) as library:
        while (started := time.monotonic()) < until:
            query = choose.choice(list(expected))
            try:
                outcome = "right" if answer(library, query) == expected[query] else "wrong"
            except ExhaustedError:
                outcome = "refused"
            except clipmatch.ClipmatchError as error:
                outcome = f"failed: {error.reason}"
            outcomes.append((outcome, time.monotonic() - started))
            if outcome != "right":
                time.sleep(PAUSE_AFTER_REFUSAL)
    return outcomes


def megabytes(server: Server) -> float:
    return sum(process.memory_info().rss for process in server.family()) / 1e6


def percentiles(seconds: list[float]) -> dict[str, float]:
    cuts = statistics.quantiles(seconds, n=100, method="inclusive") if len(seconds) > 1 else []
    return {"p50": round(cuts[49], 3), "p99": round(cuts[98], 3)} if cuts else {}


def measure(server: Server, expected: dict[Path, list], callers: int, seconds: float) -> dict:
    started, cpu_before = time.monotonic(), server.cpu_seconds()
    memory = []
    with ThreadPoolExecutor(callers) as pool:
        running = [pool.submit(call, server.address, expected, seed, started + seconds) for seed in range(callers)]
        while wait(running, seconds / 200).not_done:
            memory.append(megabytes(server))
    outcomes = [outcome for caller in running for outcome in caller.result()]
    counts = Counter(kind for kind, _ in outcomes)
    quarter = len(memory) // 4
    return {
        "callers": callers,
        "outcomes": counts,
        "searches_a_second": round(counts["right"] / (time.monotonic() - started), 2),
        "cpu_seconds_a_search": round((server.cpu_seconds() - cpu_before) / max(counts["right"], 1), 2),
        "answer_seconds": percentiles([took for kind, took in outcomes if kind == "right"]),
        "refusal_seconds": percentiles([took for kind, took in outcomes if kind == "refused"]),
        "megabytes_by_quarter": [round(statistics.median(memory[n * quarter :][:quarter])) for n in range(4)],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", type=Path, help="a folder with library/ and queries/")
    parser.add_argument("--library", help="a library that already holds the trial's videos")
    parser.add_argument("--callers", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--queries", type=int, default=40, help="how many different ones")
    options = parser.parse_args()
    queries = random.Random(0).sample(list(media_files(options.trial / "queries")), options.queries)
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder, "log"), "--library", options.library or Path(folder, "library")) as server,
        clipmatch.connect(server.address) as library,
    ):
        for video in () if options.library else media_files(options.trial / "library"):
            library.add(video)
        expected = {query: answer(library, query) for query in queries}
        result = measure(server, expected, options.callers, options.seconds)
    print(json.dumps(result | {"queries_with_matches": sum(map(bool, expected.values()))}))
    _, settled, _, last = result["megabytes_by_quarter"]
    clean = result["outcomes"].keys() <= {"right", "refused"} and any(expected.values())
    sys.exit(not (clean and result["outcomes"]["right"] and last <= MAX_GROWTH * settled))


if __name__ == "__main__":
    main()
