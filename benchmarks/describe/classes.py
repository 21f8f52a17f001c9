"""`similar --text` with nothing but the name of a class, on Corel-1000 and on clips of UCF101."""

import re
from pathlib import Path

import numpy as np

from benchmarks.describe.common import described
from clipmatch.looks import FEEDBACK

# As J. Z. Wang names them, in the order of their first digit.
COREL = [
    "African people and villages",
    "beach",
    "buildings",
    "buses",
    "dinosaurs",
    "elephants",
    "flowers",
    "horses",
    "mountains and glaciers",
    "food",
]
_MARKED = 5


def corel(footage: Path, work: Path) -> None:
    with described(sorted((footage / "corel").iterdir()), work / "corel", "pictures") as library:
        precisions = {
            name: np.mean([Path(result.video).name[0] == str(digit) for result in library.similar(text=name, top=16)])
            for digit, name in enumerate(COREL)
        }
    print(f"Corel-1000, precision in the top 16: {np.mean(list(precisions.values())):.3f}")
    print("  " + ", ".join(f"{name} {precision:.2f}" for name, precision in precisions.items()))


def actions(footage: Path, work: Path) -> None:
    clips = sorted((footage / "actions").iterdir())
    scores: dict[str, list[float]] = {}
    with described(clips, work / "actions", "pictures") as library:
        for action in sorted(set(map(_action, clips))):
            text, relevant = re.sub("(?<=.)(?=[A-Z])", " ", action), sum(_action(clip) == action for clip in clips)
            ask = {"text": text, "whole": True, "top": len(clips)}
            plain = list(library.similar(**ask))
            scores.setdefault("by the name alone", []).append(_average_precision(plain, action, relevant))
            automatic = library.similar(**ask, auto=True)
            scores.setdefault("with --auto", []).append(_average_precision(automatic, action, relevant))
            marked = {result.video: _action(result.video) == action for result in plain[:_MARKED]}
            like, unlike = ([name for name in marked if marked[name] == side] for side in (True, False))
            rankings = {"no feedback": plain} | {
                method: library.similar(**ask, like=like, unlike=unlike, feedback=method) for method in FEEDBACK
            }
            for method, ranking in rankings.items():
                rest = [result for result in ranking if result.video not in marked]
                score = _average_precision(rest, action, relevant - len(like))
                scores.setdefault(f"of the clips after the first {_MARKED}, {method}", []).append(score)
    for name, values in scores.items():
        print(f"UCF101, mAP {name}: {np.mean(values):.3f}")


def _action(clip: object) -> str:
    return Path(str(clip)).name.partition("_")[0]


def _average_precision(results, action: str, relevant: int) -> float:
    hits = np.array([_action(result.video) == action for result in results])
    return float((np.cumsum(hits) / np.arange(1, len(hits) + 1))[hits].sum() / relevant)
