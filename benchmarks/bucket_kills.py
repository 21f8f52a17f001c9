"""Four `add --shard` processes on one bucket, each killed at random: python -m benchmarks.bucket_kills FOLDER_OF_VIDEOS

The media and the library are both in SeaweedFS, whose `weed` must be on PATH.
"""

import argparse
import hashlib
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

from benchmarks.seaweed import Relay, Seaweed
from clipmatch.folders import media_files
from clipmatch_services.index.library import Library

SHARDS = 4
_REQUESTS_AN_OBJECT = 60  # roughly, so that the kills are spread over the whole of the work


class Worker:
    """Adds one share through a relay of its own, which kills it as it makes a request that is chosen at random."""

    def __init__(self, store: Seaweed, arguments: list[str]) -> None:
        self.relay = Relay(store)
        self.killed_after: list[int] = []  # the videos that it had reported before each kill
        self._command = [sys.executable, "-m", "clipmatch", "add", *arguments, "--json"]

    def run(self, fatal_request: int | None = None) -> list[str]:
        """The names that it printed."""
        self.relay.requests = []
        env = os.environ | self.relay.environment
        process = subprocess.Popen(self._command, env=env, stdout=subprocess.PIPE, text=True, start_new_session=True)

        def kill_if_due() -> None:
            if fatal_request and len(self.relay.requests) >= fatal_request and process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

        self.relay.on_request = kill_if_due
        printed = process.communicate(timeout=3600)[0]
        if process.returncode not in (0, -signal.SIGKILL):
            raise RuntimeError(f"{self._command} exited with {process.returncode}")
        names = [json.loads(line)["video"] for line in printed.split("\n")[:-1]]
        if process.returncode:
            self.killed_after.append(len(names))
        return names


def measure(store: Seaweed, objects: dict[str, bytes], kills: int, seed: int) -> dict:
    bucket, library = store.new_bucket(), store.new_library()
    for key, data in objects.items():
        store.client.put_object(Bucket=bucket, Key=key, Body=data)
    workers = [
        Worker(store, [f"s3://{bucket}", f"--library={library}", f"--shard={n}/{SHARDS}"]) for n in range(SHARDS)
    ]
    span = _REQUESTS_AN_OBJECT * max(len(objects) // (SHARDS * kills), 1)

    def until_done(number: int) -> list[str]:
        rng, worker = random.Random(seed * SHARDS + number), workers[number]
        for _ in range(kills):
            worker.run(rng.randint(2, span))
        return worker.run()

    with ThreadPoolExecutor(SHARDS) as pool:
        shares = list(pool.map(until_done, range(SHARDS)))
        started = time.monotonic()
        again = list(pool.map(Worker.run, workers))
    figures = {
        "objects": len(objects),
        "shares": list(map(len, shares)),
        "killed_after": [worker.killed_after for worker in workers],
        "second_run_seconds": round(time.monotonic() - started, 1),
        "second_run_reads_of_media": sum(len(worker.relay.fetched(bucket)) for worker in workers),
        "second_run_requests_to_bucket": sum(
            path.startswith(f"/{bucket}") for worker in workers for _, path, _ in worker.relay.requests
        ),
    }
    for worker in workers:
        worker.relay.__exit__()
    hashes = {f"s3://{bucket}/{key}": hashlib.sha256(data).hexdigest() for key, data in objects.items()}
    faults = [
        f"a run reported {name} {count} times"
        for run in (shares, again)
        for name in hashes
        if (count := sum(share.count(name) for share in run)) != 1
    ]
    with patch.dict(os.environ, store.environment):
        return figures | {"faults": faults + storage_faults(library, hashes)}


def storage_faults(library: str, hashes: dict[str, str]) -> list[str]:
    collection = Library(library).collection()
    records = collection.catalogue.latest().by_name
    stored = {name: record.content_hash for name, record in records.items()}
    faults = [f"{name} is lost, extra or other content" for name, _ in stored.items() ^ hashes.items()]
    chunks = collection.contents["chunks"].table.latest().dataset.to_table(["ingest", "start", "end"]).to_pylist()
    seconds = Counter()
    for chunk in chunks:
        seconds[chunk["ingest"]] += chunk["end"] - chunk["start"]
    return faults + [
        f"{name} has {seconds[record.ingest]} s of rows"
        for name, record in records.items()
        if abs(seconds[record.ingest] - record.video.summary.duration) > 0.001
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--objects", type=int, default=64)
    parser.add_argument("--kills", type=int, default=4, help="of each process")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    files = list(media_files(options.folder))[: options.objects]
    objects = {str(file.relative_to(options.folder)): file.read_bytes() for file in files}
    with tempfile.TemporaryDirectory() as folder, Seaweed(Path(folder)) as store:
        figures = measure(store, objects, options.kills, options.seed)
    print(json.dumps(figures, indent=1))
    sys.exit(bool(figures["faults"] or figures["second_run_reads_of_media"]))


if __name__ == "__main__":
    main()
