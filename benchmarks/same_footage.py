"""Does a changed file keep its labels just when it should? python -m benchmarks.same_footage FILE...

It cuts eight seconds from each video or sound, changes the excerpt in several ways with ffmpeg, and counts how often
the index takes the result for the same footage.
"""

import argparse
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from clipmatch.v1.segmentation_pb2 import SegmentOptions
from clipmatch_services.index.catalogue.footage import chunks_agree
from clipmatch_services.segmentation.fingerprint import fingerprint

START = 12
H264 = "-c:v libx264 -preset ultrafast -c:a aac"
ORIGINAL = (0, 8, f"{H264} -vf scale=320:-2 -crf 20", ".mp4")
# Seconds after START, length, ffmpeg's options and container.
CHANGES = {
    "same: grown": (0, 12, *ORIGINAL[2:]),
    "same: half the size, rough": (0, 8, f"{H264} -vf scale=160:-2 -crf 32 -b:a 32k", ".mkv"),
    "same: MPEG-2 in a transport stream": (0, 8, "-c:v mpeg2video -q:v 6 -c:a mp2 -vf scale=320:-2", ".ts"),
    "same: at 15 fps": (0, 8, f"{H264} -vf scale=320:-2,fps=15", ".mp4"),
    "other: the next eight seconds": (8, *ORIGINAL[1:]),
    "other: a second later": (1, *ORIGINAL[1:]),
}


def first_chunk(source, folder, offset, seconds, options, suffix):
    path = Path(folder, f"excerpt{suffix}")
    cut = ["-ss", str(START + offset), "-t", str(seconds), "-i", source]
    subprocess.run(["ffmpeg", "-v", "error", "-y", *cut, *options.split(), path], check=True)
    return next(part.chunk for part in fingerprint(path, SegmentOptions()) if part.HasField("chunk"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    files = parser.parse_args().files
    wrong = {change: [] for change in CHANGES}
    with TemporaryDirectory() as folder:
        for source in files:
            original = first_chunk(source, folder, *ORIGINAL)
            for change, recipe in CHANGES.items():
                if chunks_agree(original, first_chunk(source, folder, *recipe)) != change.startswith("same"):
                    wrong[change].append(source.name)
    for change, names in wrong.items():
        print(f"{change}: {len(files) - len(names)} of {len(files)} right", *names)


if __name__ == "__main__":
    main()
