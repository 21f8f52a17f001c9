"""Joins real shots by known transitions, and counts how many are found and named. Needs ffmpeg.

FFmpeg renders and encodes them at full size, so they share no code with the edits that the classifier learned from.
"""

import argparse
import json
import random
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from clipmatch.v1 import media_pb2
from clipmatch.v1.segmentation_pb2 import SegmentOptions
from clipmatch_services.segmentation.fingerprint import fingerprint

RATE = 25
SHOT_FRAMES = 90
WIPES = (
    "wipeleft wiperight wipeup wipedown wipeleft wiperight wipetl wipebr smoothleft smoothup radial circleopen "
    "circleclose vertopen horzclose diagtl"
)
# A white strobe for two frames in seven, and a lamp that flares every eleventh.
STROBE = "eq=eval=frame:brightness='0.45*lt(mod(n,7),2)+0.2*eq(mod(n,11),0)':contrast='1+0.5*lt(mod(n,7),2)'"


@dataclass(frozen=True)
class Family:
    name: str  # of the transition
    effects: str  # FFmpeg's names; none for a cut
    frames: tuple[int, int] = (0, 0)  # the shortest and the longest
    afterwards: str = "null"
    shots: int = 3


FAMILIES = {
    "cut": Family("cut", ""),
    "dissolve": Family("dissolve", "fade", (8, 38)),
    "fade to black": Family("fade", "fadeblack", (12, 38)),
    "fade to white": Family("fade", "fadewhite", (12, 38)),
    "wipe": Family("wipe", WIPES, (10, 38)),
    "push": Family("wipe", "slideleft slideright slideup slidedown", (8, 25)),
    "quick dip to black": Family("fade", "fadeblack", (6, 12)),
    "chain of long dissolves": Family("dissolve", "fade", (40, 44), shots=5),
    "cut under strobes": Family("cut", "", afterwards=STROBE),
    "cut blended by 25 to 30 fps": Family("cut", "", afterwards="framerate=30:scene=100:interp_start=0:interp_end=255"),
    "cut, dark and noisy": Family("cut", "", afterwards="lutyuv=y=16+(val-16)/6,noise=alls=8:allf=t"),
    "cut, upright and boxed": Family("cut", "", afterwards="crop=100:180,pad=320:180:110:0"),
    "cut, inset": Family("cut", "", afterwards="scale=160:90,pad=320:180:140:20:gray"),
    "cut at 8 fps": Family("cut", "", afterwards="fps=8"),
}


def whole_shots(films: Path, labels: Path) -> Iterator[tuple[Path, int]]:
    """A film and a frame from which nothing is labelled for SHOT_FRAMES."""
    for name, film in json.loads(labels.read_text())["shots"].items():
        spans = sorted(
            [(cut, cut) for cut in film["cuts"]] + [tuple(span) for span in film["gradual"] + film["unsure"]]
        )
        yield from (
            (films / name, end + 3) for (_, end), (start, _) in pairwise(spans) if start - end > SHOT_FRAMES + 6
        )


def render(path: Path, family: Family, shots: list[tuple[Path, int]]) -> list[tuple[float, float]]:
    """Writes one edit, unless it is there already, and returns the spans of its transitions in seconds."""
    chance = random.Random(path.name)
    inputs, graph, spans, length = [], [], [], SHOT_FRAMES
    for index, (film, frame) in enumerate(chance.sample(shots, family.shots)):
        inputs += ["-ss", f"{frame / RATE}", "-t", f"{SHOT_FRAMES / RATE + 1}", "-i", str(film)]
        prepare = f"trim=end_frame={SHOT_FRAMES},scale=320:180,setsar=1,setpts=N/{RATE}/TB,fps={RATE},settb=1/{RATE}"
        graph.append(f"[{index}:v]{prepare}[{'shot' if index else 'edit'}{index}]")
        if index:
            frames = chance.randint(*family.frames)
            spans.append(((length - frames) / RATE, length / RATE))
            join = "concat"
            if frames:
                join = f"xfade={chance.choice(family.effects.split())}:duration={frames / RATE}:offset={spans[-1][0]}"
            graph.append(f"[edit{index - 1}][shot{index}]{join}[edit{index}]")
            length += SHOT_FRAMES - frames
    graph.append(f"[edit{family.shots - 1}]{family.afterwards},format=yuv420p")
    if not path.exists():
        encoding = ["-an", "-c:v", "libx264", "-preset", "veryfast", "-crf", "26", "-threads", "1", str(path)]
        subprocess.run(["ffmpeg", "-v", "error", *inputs, "-filter_complex", ";".join(graph), *encoding], check=True)
    return spans


def judge(path: Path, spans: list[tuple[float, float]], name: str) -> tuple[int, int, int]:
    """How many transitions were found, how many of those rightly named, and how many boundaries are false."""
    parts = list(fingerprint(path, SegmentOptions(shots_only=True)))
    slack = 1.5 * parts[0].header.frame_rate_denominator / parts[0].header.frame_rate_numerator
    shots = [shot for part in parts for shot in part.chunk.shots][1:]
    inside = [[shot for shot in shots if start - slack <= shot.start <= end + slack] for start, end in spans]
    found = [there[0] for there in inside if there]
    wanted = media_pb2.Transition.Value(f"TRANSITION_{name.upper()}")
    return len(found), sum(shot.transition == wanted for shot in found), len(shots) - len(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("films", type=Path, help="a folder of films at 25 frames a second")
    parser.add_argument("labels", type=Path, help="their shots.json, so that each piece is one shot")
    parser.add_argument("folder", type=Path, help="where the edits are kept between runs")
    parser.add_argument("--transitions", type=int, default=60, help="of each family")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    shots = list(whole_shots(arguments.films, arguments.labels))
    arguments.folder.mkdir(parents=True, exist_ok=True)
    print("| Family | Transitions | Found | Found and named | False |\n|---|---|---|---|---|")
    for title, family in FAMILIES.items():
        edits = arguments.transitions // (family.shots - 1)
        paths = [arguments.folder / f"{title} {arguments.seed}-{number}.mp4" for number in range(edits)]
        counts = [judge(path, render(path, family, shots), family.name) for path in paths]
        found, named, false = map(sum, zip(*counts, strict=True))
        print(f"| {title} | {edits * (family.shots - 1)} | {found} | {named} | {false} |", flush=True)


if __name__ == "__main__":
    main()
