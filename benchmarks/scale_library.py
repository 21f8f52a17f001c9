"""Builds a large library of distractors: python -m benchmarks.scale_library FOLDER --clips DIR --others PATH...

The clips are joined into a reel, whose real tracks, shots and keyframes fill every made-up video. Each gets
descriptors of its own, from a mixture fitted to those of the reel and the other files. None may share footage with the
trial. Needs ffmpeg, and about 25 MB of disk an hour.
"""

import argparse
import hashlib
import subprocess
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

import clipmatch
from benchmarks.scale_descriptors import Mixture
from clipmatch.v1.index_pb2 import ContentRange, StoreOptions
from clipmatch.v1.media_pb2 import Chunk, Header, Part, Summary
from clipmatch_services.common.pictures import Box
from clipmatch_services.common.tracks import CHUNK_SECONDS
from clipmatch_services.index.collection import Collection
from clipmatch_services.index.library import Library
from clipmatch_services.index.maintenance import upkeep
from clipmatch_services.index.storage.chunks import read_chunks
from clipmatch_services.index.storage.content_table import array_of

DISTRACTORS = "distractors/"
VIEWS_AN_HOUR = 11_000  # as in the films of the trial; the reel has fewer
_MAINTAINED_EVERY = 200  # seconds of video
_REGIONS = (Box(), Box(0.13, 0.13, 0.87, 0.87), Box(0.34, 0, 0.66, 1))


def make_seeds(folder: Path, clips: Path, others: list[Path]) -> None:
    reel = folder / "reel.mp4"
    if not reel.exists():
        quoted = (str(clip.resolve()).replace("'", r"'\''") for clip in sorted(clips.iterdir()))
        (folder / "reel.txt").write_text("".join(f"file '{path}'\n" for path in quoted))
        joined = ["-f", "concat", "-safe", "0", "-i", folder / "reel.txt"]
        shape = ["-vf", "fps=25,crop=iw:iw*9/16,scale=320:180", "-preset", "ultrafast", "-crf", "20"]
        subprocess.run(["ffmpeg", "-v", "error", *joined, *shape, reel], check=True)
    with clipmatch.open(folder / "seeds") as library:
        library.add(reel, name="reel")
        for other in others:
            for file in sorted(other.iterdir()) if other.is_dir() else [other]:
                library.add(file)


class Distractors:
    def __init__(self, folder: Path, seconds: float = 3600) -> None:
        seeds = Library(str(folder / "seeds")).collection()
        listing = seeds.catalogue.latest()
        views = seeds.contents["views"].table.latest().dataset.to_table()
        self.real = array_of(views["vector"], "f4")
        self.mixture = Mixture.fit(self.real)
        reel = listing.named("reel")
        runs = read_chunks(listing, seeds.contents["chunks"], [ContentRange(name="reel")], pictures=True)
        chunks = [chunk for _, run in runs for chunk in run][:-1]
        self._header = reel.video.header
        self._parts = [Part(chunk=chunk) for chunk in _looped(chunks, round(seconds / CHUNK_SECONDS))]
        keyframes = [keyframe for part in self._parts for keyframe in part.chunk.keyframes]
        for number, keyframe in enumerate(keyframes):
            for slot in range(len(range(number, round(VIEWS_AN_HOUR * seconds / 3600), len(keyframes)))):
                keyframe.views.add(region=_REGIONS[slot % len(_REGIONS)].message())
        # The views of one keyframe are as unlike as two shots.
        slots = [(keyframe.shot, slot) for keyframe in keyframes for slot in range(len(keyframe.views))]
        self.shots = np.unique(slots, axis=0, return_inverse=True)[1]
        last = self._parts[-1].chunk
        frames = last.first_frame + len(last.frame_times)
        self._summary = Summary(duration=last.end, frames=frames, shots=keyframes[-1].shot + 1)

    def add_video(self, collection: Collection, name: str) -> None:
        digest = hashlib.sha256(name.encode())
        vectors = self.mixture.video(self.shots, np.random.default_rng(list(digest.digest())))
        chunks = [_salted(part, digest.digest() + number.to_bytes(2)) for number, part in enumerate(self._parts)]
        views = (view for part in chunks for keyframe in part.chunk.keyframes for view in keyframe.views)
        for view, vector in zip(views, vectors, strict=True):
            view.vector = vector.tobytes()
        header = Header.FromString(self._header.SerializeToString())
        header.content_hash = digest.hexdigest()
        parts = [Part(header=header), *chunks, Part(summary=self._summary)]
        collection.add(StoreOptions(entry={"name": name}), iter(parts))


def _salted(part: Part, salt: bytes) -> Part:
    """A chunk that reads the same but has other bytes: Lance would store equal ones only once."""
    skipped = b"\x50\x2a\x4d\x18" + len(salt).to_bytes(4, "little") + salt  # a skippable frame of Zstandard
    salted = Part(chunk=part.chunk)
    salted.chunk.motion_track += skipped
    salted.chunk.sound_track += skipped if part.chunk.sound_track else b""
    for keyframe in salted.chunk.keyframes:
        keyframe.jpeg += salt
    return salted


def _looped(reel: list[Chunk], chunks: int) -> Iterator[Chunk]:
    """The reel over and over."""
    lap_shots, lap_frames = reel[-1].keyframes[-1].shot + 1, sum(len(chunk.frame_times) for chunk in reel)
    for number, source in zip(range(chunks), cycle(reel)):
        chunk, lap = Chunk.FromString(source.SerializeToString()), number // len(reel)
        delay = number * CHUNK_SECONDS - source.start
        chunk.frame_times[:] = [time + delay for time in source.frame_times]
        for stretch in (chunk, *chunk.shots):
            stretch.start += delay
            stretch.end += delay
            stretch.first_frame += lap * lap_frames
        for shot in chunk.shots:
            shot.last_frame += lap * lap_frames
        for keyframe in chunk.keyframes:
            keyframe.time += delay
            keyframe.shot += lap * lap_shots
        yield chunk


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--clips", type=Path, required=True, help="a folder of short videos of one codec")
    parser.add_argument("--others", type=Path, nargs="*", default=[], help="pictures and videos, or folders of them")
    parser.add_argument("--videos", type=int, default=1000)
    parser.add_argument("--seconds", type=int, default=3600, help="of each video")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    threadpool_limits(1)
    make_seeds(arguments.folder, arguments.clips, arguments.others)
    distractors = Distractors(arguments.folder, arguments.seconds)
    large = Library(str(arguments.folder / "large")).collection()
    print(f"{len(distractors.real)} real descriptors; {len(distractors.shots)} views a video", flush=True)
    with patch.object(upkeep, "FIRST_INDEX_ROWS", 1 << 62):  # one index at the end is quicker
        for number in range(len(large.catalogue.latest().by_name), arguments.videos):
            distractors.add_video(large, f"{DISTRACTORS}{number:04}")
            if (number + 1) * arguments.seconds % _MAINTAINED_EVERY < arguments.seconds:
                upkeep.maintain(large)
    upkeep.maintain(large)


if __name__ == "__main__":
    main()
