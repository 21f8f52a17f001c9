"""A trial's search, alone and among distractors: python -m benchmarks.scale TRIAL FOLDER

FOLDER is one that benchmarks.scale_library built. It can be used again, with any trial.
"""

import argparse
import json
import re
import statistics
import time
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

import clipmatch
from benchmarks.cluster import Server
from benchmarks.scale_library import DISTRACTORS, Distractors
from benchmarks.trial.score import score_search
from clipmatch_services.index.library import Library
from clipmatch_services.index.maintenance.upkeep import maintain
from clipmatch_services.index.storage.content_table import array_of
from clipmatch_services.index.vectors import ivf

RECENT_HOURS = 2  # added last, so that as many rows wait outside the index as do on average
WARM_UP = 5


def add_trial(library: Path, trial: Path) -> None:
    with clipmatch.open(library) as opened:
        for video in list(opened.videos()):
            if not video.name.startswith(DISTRACTORS):
                opened.remove(video.name)
        for film in sorted((trial / "library").iterdir()):
            opened.add(film)


def bury(library: Path, distractors: Distractors) -> None:
    """Puts the trial's rows into the approximate index: outside it they would be searched exactly."""
    collection = Library(str(library)).collection()
    views = collection.contents["views"]
    ivf.update(views.table, views.kind.vector)
    for hour in range(RECENT_HOURS):
        distractors.add_video(collection, f"recent/{hour}")
    maintain(collection)
    views.table.forget_history()


def likeness(bare: Path, distractors: Distractors) -> dict[str, float]:
    """Median cosine from a view of the trial to its nearest among equally many real and made-up strangers."""
    stored = Library(str(bare)).collection().contents["views"].table.latest().dataset.to_table(["vector"])
    views = array_of(stored[0], "f4")
    rng, part = np.random.default_rng(0), distractors.shots[:200]
    made_up = np.concatenate([distractors.mixture.video(part, rng) for _ in range(len(distractors.real) // len(part))])
    strangers = {"real": distractors.real, "made_up": made_up.astype(np.float32)}
    return {name: round(float(np.median((views @ them.T).max(axis=1))), 3) for name, them in strangers.items()}


def measure(libraries: dict[str, Path], trial: Path, every: int, scratch: Path) -> dict[str, dict]:
    """The two servers take turns at each query, so that both meet the same load on the machine."""
    truth = dict(list(json.loads((trial / "truth.json").read_text())["search"].items())[::every])
    seconds, found, figures = defaultdict(list), defaultdict(list), {}
    bare, large = (Server(scratch / f"{name}.log", "--library", library) for name, library in libraries.items())
    with bare, large, clipmatch.connect(bare.address) as on_bare, clipmatch.connect(large.address) as on_large:
        clients = dict(zip(libraries, (on_bare, on_large), strict=True))
        for turn, query in enumerate([*list(truth)[:WARM_UP], *truth]):
            for name, client in clients.items():
                started = time.perf_counter()
                matches = list(client.search(trial / "queries" / query))
                seconds[name].append(time.perf_counter() - started)
                if turn >= WARM_UP:
                    found[name] += [{"query": query, **vars(match)} for match in matches]
        for (name, library), server in zip(libraries.items(), (bare, large), strict=True):
            hours = clients[name].status().duration / 3600
            score = score_search(truth, found[name])
            figures[name] = {
                "hours": round(hours, 2),
                **{key: score[key] for key in ("occurrences", "errors", "recall", "precision", "frame_exact")},
                "first_ms": round(1000 * seconds[name][0]),
                "median_ms": round(1000 * statistics.median(seconds[name][WARM_UP:])),
                "p95_ms": round(1000 * np.percentile(seconds[name][WARM_UP:], 95)),
                "peak_memory_mb": peak_memory(server.process.pid),
                "disk_mb_an_hour": round(sum(file.stat().st_size for file in library.rglob("*")) / 1e6 / hours, 1),
            }
    return figures


def peak_memory(pid: int) -> int:
    """The peaks of a process and of its descendants, added up, in MB. Needs Linux."""
    children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")).split()
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
    return round(peak * 1024 / 1e6) + sum(peak_memory(int(child)) for child in children)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--every", type=int, default=1, help="search only every n-th query")
    parser.add_argument("--again", action="store_true", help="the libraries already hold this trial")
    arguments = parser.parse_args()
    threadpool_limits(1)
    libraries = {name: arguments.folder / name for name in ("bare", "large")}
    distractors = Distractors(arguments.folder)
    if not arguments.again:
        for library in libraries.values():
            add_trial(library, arguments.trial)
        bury(libraries["large"], distractors)
    with TemporaryDirectory() as scratch:
        figures = measure(libraries, arguments.trial, arguments.every, Path(scratch))
    figures["median_ratio"] = round(figures["large"]["median_ms"] / figures["bare"]["median_ms"], 2)
    print(json.dumps({**figures, "nearest_stranger": likeness(libraries["bare"], distractors)}, indent=1))


if __name__ == "__main__":
    main()
