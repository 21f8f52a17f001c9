"""A trial at default settings, through a warm server: python -m benchmarks.trial.run TRIAL [--library FOLDER]

Prints the scores of `search` and `trace`, and the CPU time that the server and its decoders spent on the searches.
"""

import argparse
import json
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import clipmatch
from benchmarks.cluster import Server
from benchmarks.trial.score import score_search, score_trace


def parse_arguments(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("trial", type=Path)
    parser.add_argument("--library", type=Path, help="a folder in which to keep the trial's library between runs")
    return parser.parse_args()


@contextmanager
def serving(trial: Path, folder: Path | None) -> Iterator[tuple[Server, clipmatch.Library]]:
    with (
        TemporaryDirectory() as scratch,
        Server(Path(scratch, "log"), "--library", folder or Path(scratch, "library")) as server,
        clipmatch.connect(server.address) as library,
    ):
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(library.add, sorted((trial / "library").iterdir())))
        yield server, library


def main() -> None:
    arguments = parse_arguments(__doc__)
    trial, figures = arguments.trial, {}
    truth = json.loads((trial / "truth.json").read_text())
    with serving(trial, arguments.library) as (server, library):
        list(library.search(trial / "queries" / next(iter(truth["search"]))))
        rows, waits, seconds, cpu = [], [], 0.0, server.cpu_seconds()
        for name in truth["search"]:
            started = time.perf_counter()
            results = library.search(trial / "queries" / name)
            rows += ({"query": name, **vars(match)} for match in results)
            waits.append(time.perf_counter() - started)
            seconds += results.report.query.duration
        figures["search"] = score_search(truth["search"], rows) | {
            "seconds_of_queries": round(seconds),
            "server_cpu_seconds": round(server.cpu_seconds() - cpu, 1),
            "median_ms": round(1000 * statistics.median(waits)),
        }
        if montages := truth.get("trace"):
            rows = [
                {"query": name, **vars(row)} for name in montages for row in library.trace(trial / "montages" / name)
            ]
            figures["trace"] = score_trace(montages, rows)
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
