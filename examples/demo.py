"""Draws two broadcasts that air an advert in several forms, and runs the real commands on them.

python -m examples.demo FOLDER
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
from tests import footage

STORY = """
Monday airs the advert at 0:06, and a shortened edition at 0:20.
Tuesday airs it mirrored and cropped, at 0:04.
The montage takes two seconds from each day, around two that come from neither."""


def cropped(frames: np.ndarray, share: float) -> np.ndarray:
    height, width = frames.shape[1:3]
    top, left = round(height * (1 - share) / 2), round(width * (1 - share) / 2)
    return np.stack([cv2.resize(frame[top:-top, left:-left], (width, height)) for frame in frames])


def draw_footage(folder: Path) -> None:
    advert, shortened = footage.clip([1, 2, 3, 4]), footage.clip([1, 2, 4])
    monday = np.concatenate(
        [footage.clip([10, 11, 12]), advert, footage.clip([13, 14, 15]), shortened, footage.clip([16, 17])]
    )
    tuesday = np.concatenate([footage.clip([20, 21]), cropped(advert[:, :, ::-1], 0.8), footage.clip([22, 23, 24])])
    (folder / "broadcasts").mkdir(parents=True, exist_ok=True)
    footage.write(folder / "broadcasts/monday.mp4", monday)
    footage.write(folder / "broadcasts/tuesday.mp4", tuesday)
    footage.write(folder / "advert.mp4", advert)
    footage.write(folder / "montage.mp4", np.concatenate([tuesday[350:400], footage.shot(30), monday[50:100]]))


def clipmatch(folder: Path, *arguments: str) -> None:
    print("\n$ clipmatch", *arguments, flush=True)
    subprocess.run([sys.executable, "-m", "clipmatch", *arguments], cwd=folder, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    print(f"Drawing footage in {folder} ...", flush=True)
    shutil.rmtree(folder / "demo-library", ignore_errors=True)
    draw_footage(folder)
    print(STORY)
    clipmatch(folder, "add", "broadcasts", "--library", "demo-library")
    clipmatch(folder, "search", "advert.mp4", "--library", "demo-library")
    clipmatch(folder, "trace", "montage.mp4", "--library", "demo-library")
    print(f"\nNow your own: {Path(sys.executable).with_name('clipmatch')} search CLIP --in FOLDER")


if __name__ == "__main__":
    main()
