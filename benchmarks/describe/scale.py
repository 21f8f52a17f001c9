"""The time of a warm `similar --text` over 100,000 shots, which are made-up blends of the films' own."""

import time
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa

import clipmatch
from benchmarks.describe.common import LABELS, described, films, stored_pictures
from clipmatch.v1 import looks_pb2
from clipmatch.v1.descriptions_pb2 import Model
from clipmatch_services.common.descriptions import STRETCHES_PER_SHOT, picture_kind
from clipmatch_services.common.vectors import pack, unit, unpack
from clipmatch_services.index.backup import copy_library
from clipmatch_services.index.catalogue.catalogue import PAGE_ROWS
from clipmatch_services.index.collection import Collection
from clipmatch_services.index.library import Library
from clipmatch_services.index.maintenance.upkeep import maintain
from clipmatch_services.index.similar.table import LookTable
from clipmatch_services.index.storage import rows, schemas

VIDEOS, SHOTS, TOP = 1000, 100, 16


def at_scale(footage: Path, work: Path) -> None:
    with described(films(footage), work / "films", "pictures"):
        blends = _blends(stored_pictures(work / "films")[1])
    if not (large := work / "large").exists():
        copy_library(str(work / "films"), str(large))
        _fill(Library(str(large)).collection(), blends)
    times, agreement = [], []
    with clipmatch.open(large) as library:
        len(library.similar(text="the first query loads the model"))
        for text in LABELS["first test"]:  # each is new to the model
            started = time.perf_counter(), time.process_time()
            found = list(results := library.similar(text=text, top=TOP))
            times.append((time.perf_counter() - started[0], time.process_time() - started[1]))
            look = looks_pb2.Profile.FromString(results.profile.data).facets[0].looks[0]
            exact = np.argsort(-blends @ unpack(look.vector, blends.shape[1])[0])
            made_up = [each for each in found if each.video.startswith("blend/")]
            places = {int(each.video.removeprefix("blend/")) * SHOTS + round(each.start) for each in made_up}
            agreement += [place in exact[: len(places)] for place in places]
    print(f"similar --text over {len(blends):,} shots, {len(times)} descriptions, through the SDK")
    for name, seconds in zip(("wall", "processor"), 1000 * np.array(times).T, strict=True):
        print(f"{name} time: median {np.median(seconds):.0f} ms, 95% {np.quantile(seconds, 0.95):.0f} ms")
    print(f"share of the results that a scan of every shot also gives: {np.mean(agreement):.3f}")


def _blends(real: np.ndarray) -> np.ndarray:
    """Each is mostly one real shot, with some of three others, and noise."""
    random = np.random.default_rng(0)
    sources = random.integers(len(real), size=(4, VIDEOS * SHOTS))
    blends = real[sources[0]] + random.standard_normal((VIDEOS * SHOTS, real.shape[1]), np.float32) * 0.015
    for others in sources[1:]:
        blends += real[others] * random.uniform(0, 0.4, (VIDEOS * SHOTS, 1)).astype(np.float32)
    return unit(blends)


def _fill(collection: Collection, vectors: np.ndarray) -> None:
    """Writes entries and their vectors in bulk. Each shot lasts a second."""
    listing = collection.catalogue.latest()
    model = rows.video_row(listing.named(listing.names[0]).video, 0).to_pylist()[0]
    entries = [model | {"name": f"blend/{at}", "content_hash": f"{at:064x}", "ingest": at + 1} for at in range(VIDEOS)]
    table = collection.catalogue.table
    pages = pa.Table.from_pylist(entries, schemas.VIDEOS).to_batches(PAGE_ROWS)
    table.commit(table.created(), lance.LanceOperation.Append([each for page in pages for each in table.write([page])]))
    pictures = LookTable(collection, picture_kind(Model(**listing.metadata.models["pictures"])), whole=False)
    for entry, own in zip(entries, np.split(vectors, VIDEOS), strict=True):
        entry["looks"] = [
            looks_pb2.Look(start=at, end=at + 1, number=at * STRETCHES_PER_SHOT, vector=pack(vector))
            for at, vector in enumerate(own)
        ]
    for first in range(0, VIDEOS, 250):
        pictures.store({entry["content_hash"]: entry["looks"] for entry in entries[first : first + 250]})
    maintain(collection)
