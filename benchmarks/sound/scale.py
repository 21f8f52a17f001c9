"""Fills a library with distractors that are made from real sound: python -m benchmarks.sound.scale LIBRARY SOURCE...

Give it to `benchmarks.sound.trial --library`. An hour takes 1.3 MB of disk.
"""

import argparse
import hashlib
from pathlib import Path

import numpy as np

from benchmarks.sound.distractors import distractor
from benchmarks.sound.edits import read_sources, track_of
from clipmatch.v1.index_pb2 import StoreOptions
from clipmatch.v1.media_pb2 import MEDIA_KIND_SOUND, Chunk, Header, Part, Summary
from clipmatch_services.common import tracks
from clipmatch_services.common.projection import descriptor_version
from clipmatch_services.index.library import Library
from clipmatch_services.index.maintenance.upkeep import maintain

HOURS = 5  # of each file
SECONDS = HOURS * 3600


def fingerprint(real: tracks.SoundTrack, number: int) -> list[Part]:
    content_hash = hashlib.sha256(f"distractor {number}".encode()).hexdigest()
    header = Header(kind=MEDIA_KIND_SOUND, has_sound=True, codec="flac", descriptor_version=descriptor_version())
    header.content_hash = content_hash
    starts = np.arange(0, SECONDS, tracks.CHUNK_SECONDS)
    chunks = [
        Part(chunk=Chunk(start=start, end=start + tracks.CHUNK_SECONDS, sound_track=tracks.pack(levels)))
        for start, levels in zip(starts, np.split(distractor(real, number, SECONDS), len(starts)), strict=True)
    ]
    return [Part(header=header), *chunks, Part(summary=Summary(duration=SECONDS))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library")
    parser.add_argument("sources", type=Path, nargs="+")
    parser.add_argument("--hours", type=int, default=1000)
    args = parser.parse_args()
    real = np.concatenate([track_of(samples) for samples in read_sources(args.sources).values()])
    collection = Library(args.library).collection()
    for number in range(len(collection.catalogue.latest().by_name), args.hours // HOURS):
        collection.add(StoreOptions(entry={"name": f"distractors/{number:04}"}), iter(fingerprint(real, number)))
        collection.sounds.store_if_due()
    maintain(collection)


if __name__ == "__main__":
    main()
