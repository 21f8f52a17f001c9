"""Kills each service again and again during adds, removals and searches: python -m benchmarks.kills [--s3]

Every service has two replicas, and one of them always lives. No caller may see a failure, each search must find the
videos acknowledged just before it exactly once and no copy of another film, and at the end the tables must hold each
video's rows exactly once.
--s3 starts a SeaweedFS on loopback, whose `weed` must be on PATH.
"""

import argparse
import itertools
import json
import os
import random
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from tests import footage

import clipmatch
from benchmarks.cluster import SERVICES, Cluster
from benchmarks.seaweed import Seaweed
from clipmatch_services.index.library import Library

TIMEOUT = 120
WHOLE = 0.9  # the score of a copy that lacks nothing
LATEST = 4


class Workload:
    """Video n shows film n % films, and is a content of its own. Every fourth is removed again."""

    def __init__(self, folder: Path, films: int) -> None:
        shots = [footage.clip([3 * film + 1, 3 * film + 2], 1.6) for film in range(films)]
        self.films = [footage.write(folder / f"{film}.mp4", frames) for film, frames in enumerate(shots)]
        self.kept: list[int] = []
        self.counts: Counter[str] = Counter()
        self.faults: list[str] = []
        self.done = threading.Event()
        self._numbers = itertools.count()

    def add(self, library: clipmatch.Library) -> None:
        number = next(self._numbers)
        padding = b"\0\0\0\x10free" + number.to_bytes(8)  # an MP4 box that players skip
        library.add(self.films[number % len(self.films)].read_bytes() + padding, name=str(number))
        if number % 4 == 3:
            library.remove(str(number))
            self.counts["remove"] += 1
        else:
            self.kept.append(number)

    def search(self, library: clipmatch.Library, film: int | None = None) -> None:
        """Among the latest copies of one film and of others, so that a search costs the same throughout; or all."""
        is_audit, kept = film is not None, list(self.kept)
        film = random.randrange(len(self.films)) if film is None else film
        due = [str(number) for number in kept if number % len(self.films) == film][0 if is_audit else -LATEST :]
        others = [str(number) for number in kept if number % len(self.films) != film][-LATEST:]
        matches = library.search(self.films[film], where=None if is_audit else clipmatch.Filter(names=due + others))
        found = Counter(match.video for match in matches if match.score > WHOLE)
        self.faults += [f"video {name} was found {found[name]} times" for name in due if found[name] != 1]
        wrong = {match.video for match in matches if int(match.video) % len(self.films) != film}
        self.faults += [f"video {name} was found wrongly, for film {film}" for name in wrong]

    def repeat(self, step: Callable[[clipmatch.Library], None], address: str) -> None:
        with clipmatch.connect(address, timeout=TIMEOUT) as library:
            while not self.done.is_set():
                try:
                    step(library)
                except clipmatch.ClipmatchError as error:
                    self.faults.append(f"{step.__name__} failed: {error.reason}: {error}")
                self.counts[step.__name__] += 1

    def await_progress(self) -> None:
        before, deadline = self.counts.copy(), time.monotonic() + 2 * TIMEOUT
        while not {"add", "search"} <= set(self.counts - before):
            if time.monotonic() > deadline:
                raise TimeoutError("the callers have stopped")
            time.sleep(0.02)

    def audit(self, address: str, location: str) -> None:
        with clipmatch.connect(address, timeout=TIMEOUT) as library:
            listed = sorted(int(video.name) for video in library.videos())
            self.faults += [f"video {number} is lost, or back" for number in set(listed) ^ set(self.kept)]
            for film in range(len(self.films)):
                self.search(library, film)
        collection = Library(location).collection()
        records = collection.catalogue.latest().by_name
        for name, content in collection.contents.items():
            rows = Counter(content.table.latest().dataset.to_table(["ingest"])[0].to_pylist())
            for film in range(len(self.films)):
                sizes = {rows[records[str(number)].ingest] for number in listed if number % len(self.films) == film}
                if len(sizes) > 1 or 0 in sizes:
                    self.faults.append(f"the copies of film {film} have {sorted(sizes)} rows of {name}")


def run(folder: Path, location: str, kills: Sequence[str], films: int) -> dict:
    """`kills` names the service for each kill in turn."""
    work, killed = Workload(folder, films), Counter()
    with Cluster(folder, location, dict.fromkeys(kills, 2)) as cluster, ThreadPoolExecutor(3) as pool:
        callers = [pool.submit(work.repeat, step, cluster.address) for step in (work.add, work.add, work.search)]
        try:
            for service in kills:
                work.await_progress()
                time.sleep(random.uniform(0, 0.5))
                server = cluster.servers[service][killed[service] % 2]
                server.kill()
                killed[service] += 1
                server.start().ready()
            work.await_progress()
        finally:
            work.done.set()
            for caller in callers:
                caller.result()
        work.audit(cluster.address, location)
    return {"kills": killed, "calls": work.counts, "videos": len(work.kept), "faults": work.faults}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--s3", action="store_true")
    parser.add_argument("--kills", type=int, default=20, help="of each service")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        location = str(folder / "library")
        if arguments.s3:
            store = stack.enter_context(Seaweed(Path(stack.enter_context(TemporaryDirectory()))))
            os.environ.update(store.environment)
            location = store.new_library()
        report = run(folder, location, SERVICES * arguments.kills, films=31)
    print(json.dumps(report, indent=1))
    sys.exit(bool(report["faults"]))


if __name__ == "__main__":
    main()
