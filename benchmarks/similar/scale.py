"""The time of a round of feedback over 100,000 items: Corel's photographs, and 99,000 made-up blends of them."""

import time
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa

import clipmatch
from benchmarks.similar.common import library_of
from clipmatch.v1 import looks_pb2
from clipmatch.v1.index_pb2 import ContentRange
from clipmatch_services.common.vectors import pack, unit, unpack
from clipmatch_services.index.backup import copy_library
from clipmatch_services.index.catalogue.catalogue import PAGE_ROWS
from clipmatch_services.index.collection import Collection
from clipmatch_services.index.library import Library
from clipmatch_services.index.maintenance.upkeep import maintain
from clipmatch_services.index.similar.table import LookTable
from clipmatch_services.index.storage import rows, schemas
from clipmatch_services.matching.similar.rbf import RadialNetwork

ITEMS, QUERIES, ROUNDS, TOP = 100_000, 40, 3, 16
_BATCH = 11_000


def feedback_at_scale(footage: Path, work: Path) -> None:
    names = [str(photo) for photo in sorted((footage / "corel").iterdir())]
    with library_of(map(Path, names), work / "corel") as small:
        first = small.similar(clipmatch.InLibrary(names[0])).profile
    kind = looks_pb2.Profile.FromString(first.data).facets[0].kind
    stored = LookTable(Library(str(work / "corel")).collection(), kind, whole=False)
    real = unpack(stored.read([ContentRange(name=name) for name in names]).vectors, kind.dimensions)
    blends, sources = _blends(real, ITEMS - len(real))
    blend_names = [f"blend/{number}" for number in range(len(blends))]
    if not (large := work / "large").exists():
        copy_library(str(work / "corel"), str(large))
        _fill(Library(str(large)).collection(), blend_names, blends, kind)
    vectors, numbers = np.vstack([real, blends]), {name: number for number, name in enumerate(names + blend_names)}
    classes = np.array([Path(name).name[0] for name in names])[np.append(np.arange(len(real)), sources)]
    wall, processor, agreement = [], [], []
    with clipmatch.open(large) as library:
        len(library.similar(clipmatch.InLibrary(names[0])))
        for query in range(0, len(names), len(names) // QUERIES):
            results, marks = library.similar(clipmatch.InLibrary(names[query])), {}
            for _ in range(ROUNDS):
                marks |= {numbers[result.video]: result for result in results}
                wrong = [item for item in marks if classes[item] != classes[query]]
                like, unlike = [marks[item] for item in marks if item not in wrong], [marks[item] for item in wrong]
                started = time.perf_counter(), time.process_time()
                results = library.similar(clipmatch.InLibrary(names[query]), like=like, unlike=unlike)
                found = {numbers[result.video] for result in results}
                wall.append(time.perf_counter() - started[0])
                processor.append(time.process_time() - started[1])
            agreement.append(len(found & _exact(results.profile, vectors, [query, *wrong])) / TOP)
    print(f"\nA round of feedback over {len(vectors):,} items, {len(wall)} times, through the SDK")
    for name, seconds in (("wall", wall), ("processor", processor)):
        print(f"{name} time: median {1000 * np.median(seconds):.0f} ms, 95% {1000 * np.quantile(seconds, 0.95):.0f} ms")
    print(f"share of the last round's results that a scan of every item also gives: {100 * np.mean(agreement):.1f}")


def _blends(real: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each is mostly one photograph, with some of three others, and noise."""
    random = np.random.default_rng(0)
    sources = random.integers(len(real), size=(4, count))
    blends = real[sources[0]] + random.standard_normal((count, real.shape[1]), np.float32) * 0.02
    for others in sources[1:]:
        blends += real[others] * random.uniform(0, 0.8, (count, 1)).astype(np.float32)
    return unit(blends), sources[0]


def _fill(collection: Collection, names: list[str], vectors: np.ndarray, kind: looks_pb2.LookKind) -> None:
    """Writes entries and their looks in bulk. They have no keyframes, which no query here reads."""
    listing = collection.catalogue.latest()
    model = rows.video_row(listing.named(listing.names[0]).video, 0).to_pylist()[0]
    entries = [model | {"name": name, "content_hash": f"{at:064x}", "ingest": at + 1} for at, name in enumerate(names)]
    table = collection.catalogue.table
    pages = pa.Table.from_pylist(entries, schemas.VIDEOS).to_batches(PAGE_ROWS)
    table.commit(table.created(), lance.LanceOperation.Append([each for page in pages for each in table.write([page])]))
    looks = LookTable(collection, kind, whole=False)
    for first in range(0, len(entries), _BATCH):
        batch = zip(entries[first : first + _BATCH], vectors[first : first + _BATCH], strict=True)
        looks.store({entry["content_hash"]: [looks_pb2.Look(end=0.04, vector=pack(vector))] for entry, vector in batch})
    maintain(collection)


def _exact(profile: clipmatch.looks.Profile, vectors: np.ndarray, without: list[int]) -> set[int]:
    facet = looks_pb2.Profile.FromString(profile.data).facets[0]
    network = RadialNetwork.of(facet.network, facet.kind.dimensions)
    scores = np.hstack([network.scores(part) for part in np.array_split(vectors, 200)])
    scores[without] = -np.inf
    return set(np.argsort(-scores)[:TOP].tolist())
