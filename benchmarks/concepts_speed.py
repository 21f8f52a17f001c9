"""Times `find` through the SDK and a server, on a library of made-up concepts at the rates of subtitled television.

Each video is an hour: 1,000 shots, objects in a third of them, and 9,000 words under Zipf's law from 60,000.
Nothing is decoded, and there are no descriptors. The library is built on the first run, and kept.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import psutil

import clipmatch
from benchmarks.cluster import Server
from clipmatch.v1.index_pb2 import StoreOptions
from clipmatch.v1.media_pb2 import Chunk, Header, Part, Summary
from clipmatch_services.common.projection import descriptor_version
from clipmatch_services.common.vocabulary import DARK, object_classes
from clipmatch_services.index.library import Library
from clipmatch_services.index.maintenance.upkeep import maintain

HOUR, SHOTS, CUES, CUE_WORDS, WORDS = 3600, 1000, 900, 10, 60_000
MOTION_SHARES = [0.55, 0.2, 0.08, 0.07, 0.1]  # static, pan, tilt, zoom, mixed
TRANSITION_SHARES = [0.9, 0.06, 0.03, 0.01]  # cut, dissolve, fade, wipe
COMMON_WORDS = ["the", "of", "you", "to", "and", "it", "good", "is", "that", "evening"]
ALSO_SAID = ["dog", "car", "bird", "boat", "pan", "zoom", "static", "dark", "cut", "dissolve"]  # once an hour each
TARGET_MILLISECONDS = 100
QUERIES = [
    ("dog AND pan", None),
    ("dog NEAR/10 car", None),
    ("(bird OR boat) WITHIN (static NOT dark)", None),
    ("zoom ADJ dissolve", None),
    ('"good evening"', None),
    ("dgo", None),
    ('"of the" AND dog', None),
    ("static AND cut", 1000),
    ("NOT static", 1000),
    ("static", None),
]


def zipf(count):
    weights = 1 / (np.arange(count) + 2.7)
    return weights / weights.sum()


class Television:
    def __init__(self):
        random = np.random.default_rng(0)
        letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
        made_up = ("".join(random.choice(letters, random.integers(4, 11))) for _ in range(WORDS - len(COMMON_WORDS)))
        self.words = np.array([*COMMON_WORDS, *made_up])
        self.words[1000 : 1000 + len(ALSO_SAID)] = ALSO_SAID
        common = [f"object:{name}" for name in ("animal", "vehicle", "car", "building", "dog", "bird", "boat")]
        self.objects = np.array(list(dict.fromkeys([*common, *object_classes()])))

    def hour(self, number):
        """A fingerprint with one long chunk."""
        random = np.random.default_rng([1, number])
        chunk = Chunk(end=HOUR)
        edges = np.append(0, np.sort(random.choice(np.arange(1, HOUR * 25), SHOTS - 1, replace=False)) / 25)
        motions = 1 + random.choice(5, SHOTS, p=MOTION_SHARES)
        transitions = 2 + random.choice(4, SHOTS, p=TRANSITION_SHARES)
        objects = random.choice(self.objects, (SHOTS, 3), p=zipf(len(self.objects))).tolist()
        for shot, (start, end) in enumerate(zip(edges, [*edges[1:], HOUR], strict=True)):
            chunk.shots.add(start=start, end=end, motion=motions[shot], transition=transitions[shot])
            seen = (objects[shot] if random.random() < 1 / 3 else []) + [DARK] * (random.random() < 0.1)
            chunk.keyframes.add(time=start, shot=shot, concepts=seen)
        for cue, words in enumerate(random.choice(self.words, (CUES, CUE_WORDS), p=zipf(WORDS)).tolist()):
            chunk.cues.add(start=cue * HOUR / CUES, end=(cue + 0.8) * HOUR / CUES, text=" ".join(words))
        header = Header(content_hash=f"{number:064x}", kind=1, descriptor_version=descriptor_version())
        return [Part(header=header), Part(chunk=chunk), Part(summary=Summary(duration=HOUR, shots=SHOTS))]


def build(folder, hours):
    collection, television = Library(str(folder)).collection(), Television()
    for number in range(len(collection.catalogue.latest().by_name), hours):
        collection.add(StoreOptions(entry={"name": f"hour-{number:04}.ts"}), iter(television.hour(number)))
        maintain(collection)
    row_map = collection.contents["concepts"].row_map()
    postings = sum(int(fragment.columns["count"].sum()) for fragment in row_map.fragments.values())
    size = sum(fragment.files[0].file_size_bytes for fragment in row_map.version.fragments.values())
    print(f"{len(row_map.ingests)} hours: {postings:,} postings in {len(row_map.fragments)} files, {size / 1e6:.0f} MB")


def measure(library, server, expression, limit):
    """The findings, and the milliseconds of the clock and of both processes' CPU."""

    def clocks():
        return np.array([time.perf_counter(), time.process_time() + sum(server.cpu_times()[:2])])

    before = clocks()
    found = library.find(expression, limit=limit)
    return found, 1000 * (clocks() - before)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--hours", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=9)
    arguments = parser.parse_args()
    build(arguments.folder / "library", arguments.hours)
    with (
        Server(arguments.folder / "log", "--library", arguments.folder / "library") as server,
        clipmatch.connect(server.address) as library,
    ):
        process = psutil.Process(server.process.pid)
        print("The server's first query: {:.0f} ms, {:.0f} of CPU".format(*measure(library, process, "zebra", 1)[1]))
        print(f"{'':42}{'found':>9}{'returned':>9}{'first ms':>9}{'median':>9}{'CPU ms':>9}")
        for expression, limit in QUERIES:
            found, first = measure(library, process, expression, limit)
            walls, cpus = zip(
                *(measure(library, process, expression, limit)[1] for _ in range(arguments.runs)), strict=True
            )
            figures = found.total, len(found), first[0], np.median(walls), np.mean(cpus)
            verdict = "  over the target" * bool(np.median(walls) >= TARGET_MILLISECONDS)
            print(f"{expression:42}" + "".join(f"{figure:>9,.0f}" for figure in figures) + verdict, flush=True)


if __name__ == "__main__":
    main()
