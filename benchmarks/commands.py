"""Times every command: python -m benchmarks.commands LIBRARY FILE [--only COMMAND...] [--ways WAY...] [--runs N]

The ways are `cli` (a cold process with the services inside), `sdk` (embedded and warm), `server` (the SDK over gRPC)
and `remote-cli` (a cold process that calls that server). FILE is added to the library and removed again. Prints the
median seconds of each.
"""

import argparse
import json
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import clipmatch
from benchmarks.cluster import Server
from benchmarks.start_up import command
from clipmatch import Filter, InLibrary, Library

NAME = "timed"
WAYS = ("cli", "sdk", "server", "remote-cli")


class Job(NamedTuple):
    arguments: list[object]
    call: Callable[[Library], object]


def jobs(file: Path, scratch: Path) -> dict[str, Job]:
    """In an order that leaves the library as it was."""
    notes, exported, only = scratch / "notes.csv", scratch / "file.clipmatch", Filter(NAME)
    notes.write_text(f"video,start,end,concept\n{NAME},0,1,goal\n")
    recorded, clip = "2026-03-02T20:00+00:00", scratch / "cut.mp4"
    return {
        "add": Job(["add", file, "--name", NAME], lambda library: library.add(file, name=NAME)),
        "label": Job(
            ["label", NAME, "--recorded-at", recorded],
            lambda library: library.update(NAME, recorded_at=datetime.fromisoformat(recorded)),
        ),
        "search": Job(["search", file], lambda library: list(library.search(file))),
        "search-stored": Job(["search", NAME, "--from-library"], lambda library: list(library.search(InLibrary(NAME)))),
        "search-sound": Job(["search", file, "--by", "sound"], lambda library: list(library.search(file, by="sound"))),
        "log": Job(["search", file, "--log"], lambda library: (list(library.airings(file)), library.not_recorded())),
        "trace": Job(["trace", file], lambda library: list(library.trace(file))),
        "shots": Job(["shots", file], lambda library: list(library.shots(file))),
        "similar": Job(["similar", file], lambda library: list(library.similar(file))),
        "watch": Job(["watch", file], lambda library: list(library.watch(file))),
        "duplicates": Job(["duplicates", "--video", NAME], lambda library: library.duplicates(where=only)),
        "annotate": Job(["annotate", notes], lambda library: library.annotate(notes)),
        "find": Job(["find", "goal OR dog"], lambda library: library.find("goal OR dog")),
        "concepts": Job(["concepts"], lambda library: library.concepts()),
        "export": Job(["export", file, "--output", exported], lambda library: library.export(file, exported)),
        "cut": Job(["cut", NAME, "--output", clip], lambda library: clipmatch.cut(file, clip)),
        "collections": Job(["collections"], lambda library: library.collections()),
        "list": Job(["list"], lambda library: list(library.videos())),
        "status": Job(["status"], lambda library: library.status()),
        "remove": Job(["remove", NAME], lambda library: library.remove(NAME)),
    }


def by_command(*target: str) -> Callable[[Job], object]:
    return lambda job: command(*map(str, job.arguments), *target)()


@contextmanager
def runner(way: str, location: str, scratch: Path) -> Iterator[Callable[[Job], object]]:
    if way == "cli":
        yield by_command("--library", location)
    elif way == "sdk":
        with clipmatch.open(location) as library:
            yield lambda job: job.call(library)
    else:
        with Server(scratch / "log", "--library", location) as server, clipmatch.connect(server.address) as library:
            yield (lambda job: job.call(library)) if way == "server" else by_command("--server", server.address)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library")
    parser.add_argument("file", type=Path)
    parser.add_argument("--only", nargs="+", help="beside add and remove")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    for way in options.ways:
        seconds = defaultdict(list)
        with TemporaryDirectory() as scratch, runner(way, options.library, Path(scratch)) as run:
            every = jobs(options.file, Path(scratch))
            for name in [name for name in every if name in ("add", "remove", *(options.only or every))] * options.runs:
                started = time.monotonic()
                run(every[name])
                seconds[name].append(time.monotonic() - started)
        medians = {name: round(statistics.median(each), 3) for name, each in seconds.items()}
        print(json.dumps({"way": way, **medians}), flush=True)


if __name__ == "__main__":
    main()
