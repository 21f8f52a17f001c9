"""A large library as one collection and as four shards: python -m benchmarks.shards TRIAL FOLDER

FOLDER is one on which benchmarks.scale has run with this trial. The shards share its files through hard links, and each
gets a vector index and an index process of its own. To measure on S3, copy FOLDER's `large` and `shards` to a prefix
afterwards, and give its URL as FOLDER. Needs Linux.
"""

import argparse
import json
import os
import shutil
import statistics
import sys
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from threadpoolctl import threadpool_limits

import clipmatch
from benchmarks.cluster import Server
from benchmarks.scale import RECENT_HOURS, WARM_UP, peak_memory
from benchmarks.scale_library import DISTRACTORS, Distractors
from benchmarks.trial.score import score_search, score_trace
from clipmatch_services.index.catalogue.catalogue import Change
from clipmatch_services.index.collection import Collection
from clipmatch_services.index.library import Library
from clipmatch_services.index.maintenance.upkeep import maintain, purge

SHARDS = [f"shard-{number}" for number in range(4)]
MAX_MEMORY_SHARE, MAX_CPU_RATIO = 0.4, 1.5
SAME_SECONDS = 0.02  # half a frame


def code_sounds(collection: Collection) -> None:
    """The distractors were stored past the service, which codes a video's sound as it is added."""
    while collection.sounds._missing(1):
        before = collection.sounds._codes.table.latest()
        collection.sounds.store_if_due()
        if collection.sounds._codes.table.latest() is before:
            break
        maintain(collection)


def split(folder: Path, all_recent: bool) -> None:
    """Each shard gets a quarter of the distractors, and every fourth film."""
    large = Library(str(folder / "large")).collection()
    code_sounds(large)
    names = large.catalogue.latest().names
    distractors = [name for name in names if name.startswith(DISTRACTORS)]
    films = [name for name in names if name.startswith("/")]
    recent, size = Distractors(folder), -(-len(distractors) // len(SHARDS))
    for number, name in enumerate(SHARDS):
        if (done := folder / "shards" / f"{name}.done").exists():
            continue
        shutil.rmtree(copy := folder / "shards" / name, ignore_errors=True)
        shutil.copytree(folder / "large/default", copy, ignore=shutil.ignore_patterns("*.lock"), copy_function=os.link)
        shard = Library(str(folder / "shards")).collection(name)
        shard.contents["views"].table.drop_indexes()
        others = list(set(names) - {*distractors[number * size :][:size], *films[number :: len(SHARDS)]})
        shard.catalogue.change(lambda snapshot, others=others: Change(snapshot.metadata, removed=others))
        purge(shard)
        for hour in range(RECENT_HOURS):  # these stay outside the index, as they do in the whole
            if all_recent or hour == number:
                recent.add_video(shard, f"recent/{hour}")
        maintain(shard)
        done.touch()


class Deployment:
    """An index process for each collection, and one process with the other services."""

    def __init__(self, library: str, collections: list[str], logs: Path, cleanup: ExitStack) -> None:
        self.indexes = [
            Server(logs / f"{name}.log", "index", "--library", library, "--collections", name) for name in collections
        ]
        groups = [f"--index-group={name}={each.address}" for name, each in zip(collections, self.indexes, strict=True)]
        rest = "gateway", "segmentation", "features", "matching"
        self.rest = Server(logs / f"{collections[0]}-others.log", *rest, "--index", self.indexes[0].address, *groups)
        for server in (*self.indexes, self.rest):
            cleanup.callback(server.stop)
        for server in (*self.indexes, self.rest):
            server.ready()
        self.library = cleanup.enter_context(clipmatch.connect(self.rest.address, collection=collections))
        self.rows: dict[str, list[dict]] = {"search": [], "trace": []}
        self.cpu, self.seconds = Counter[str](), []

    def ask(self, kind: str, query: Path) -> None:
        before, started = self._cpu_seconds(), time.perf_counter()
        results = getattr(self.library, kind)(query)
        self.rows[kind] += [{"query": query.name, **vars(result)} for result in results]
        if any("could not be searched" in cause for cause in results.report.incomplete):
            raise RuntimeError(results.report.incomplete)
        if kind == "search":
            self.seconds.append(time.perf_counter() - started)
            self.cpu += self._cpu_seconds() - before

    def figures(self, truth: dict) -> dict:
        searched, traced = (
            score_search(truth["search"], self.rows["search"]),
            score_trace(truth["trace"], self.rows["trace"]),
        )
        return {
            "search": {key: searched[key] for key in ("occurrences", "errors")},
            "trace": {key: traced[key] for key in ("recall", "precision")},
            "cpu_ms_a_search": {part: round(1000 * cpu / len(self.seconds)) for part, cpu in self.cpu.items()},
            "median_ms": round(1000 * statistics.median(self.seconds)),
            "index_peak_mb": [peak_memory(server.process.pid) for server in self.indexes],
        }

    def _cpu_seconds(self) -> Counter[str]:
        return Counter(index=sum(each.cpu_seconds() for each in self.indexes), others=self.rest.cpu_seconds())


def compared(one: list[dict], shards: list[dict]) -> dict:
    def is_same(first: dict, second: dict) -> bool:
        times = (abs(first[key] - second[key]) for key in ("start", "end", "query_start", "query_end"))
        return all(first[key] == second[key] for key in ("query", "video")) and max(times) <= SAME_SECONDS

    def lone(rows: list[dict], others: list[dict]) -> list[str]:
        lonely = (row for row in rows if not any(is_same(row, other) for other in others))
        return [f"{row['query']}: {Path(row['video']).name} {row['start']:.2f}-{row['end']:.2f}" for row in lonely]

    pairs = [(first, second) for first in one for second in shards if is_same(first, second)]
    return {
        "same": len(pairs),
        "only_in_one": lone(one, shards),
        "only_in_shards": lone(shards, one),
        **{
            f"largest_{key}_change": round(max((abs(a[key] - b[key]) for a, b in pairs), default=0), 4)
            for key in ("score", "confidence")
        },
    }


def measure(trial: Path, folder: str, every: int) -> dict:
    """The two take turns at each query, so that both meet the same load on the machine."""
    whole = json.loads((trial / "truth.json").read_text())
    truth = {kind: dict(list(whole[kind].items())[::every]) for kind in ("search", "trace")}
    with TemporaryDirectory() as logs, ExitStack() as cleanup:
        one = Deployment(f"{folder}/large", ["default"], Path(logs), cleanup)
        shards = Deployment(f"{folder}/shards", SHARDS, Path(logs), cleanup)
        for deployment in (one, shards):
            for query in list(truth["search"])[:WARM_UP]:
                list(deployment.library.search(trial / "queries" / query))
        for kind, inputs in (("search", "queries"), ("trace", "montages")):
            for query in truth[kind]:
                for deployment in (one, shards):
                    deployment.ask(kind, trial / inputs / query)
                print(query, *(round(each.cpu.total(), 1) for each in (one, shards)), file=sys.stderr)
        figures = {"one": one.figures(truth), "shards": shards.figures(truth)}
        film = min((trial / "library").iterdir())
        for name, deployment in (("one", one), ("shards", shards)):  # the codes of the sound are loaded only now
            figures[name]["found_by_sound"] = len(deployment.library.search(film, by="sound", start=30, end=40))
            figures[name]["index_peak_mb_with_sound"] = [
                peak_memory(server.process.pid) for server in deployment.indexes
            ]
    return figures | {
        **{kind: compared(one.rows[kind], shards.rows[kind]) for kind in truth},
        "memory_share": round(max(figures["shards"]["index_peak_mb"]) / figures["one"]["index_peak_mb"][0], 3),
        "cpu_ratio": round(shards.cpu.total() / one.cpu.total(), 3),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trial", type=Path)
    parser.add_argument("folder")
    parser.add_argument("--every", type=int, default=1, help="ask only every n-th query")
    parser.add_argument("--all-recent", action="store_true", help="give each new shard all the unindexed hours")
    arguments = parser.parse_args()
    threadpool_limits(1)
    if "://" not in arguments.folder:
        split(Path(arguments.folder), arguments.all_recent)
    figures = measure(arguments.trial, arguments.folder, arguments.every)
    print(json.dumps(figures, indent=1))
    differs = any(figures[kind][side] for kind in ("search", "trace") for side in ("only_in_one", "only_in_shards"))
    sys.exit(differs or figures["memory_share"] > MAX_MEMORY_SHARE or figures["cpu_ratio"] > MAX_CPU_RATIO)


if __name__ == "__main__":
    main()
