"""python -m benchmarks.describe FOOTAGE WORK [PART...]

WORK keeps the libraries, so a second run describes nothing again. The first run of a part prints what describing cost.
"""

import argparse
from pathlib import Path

from benchmarks.describe import classes, scale, seen, words

PARTS = {
    "corel": classes.corel,
    "actions": classes.actions,
    "seen": seen.precision_and_recall,
    "speech": words.speech,
    "text": words.sponsors,
    "costs": words.costs,
    "scale": scale.at_scale,
}

parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("footage", type=Path)
parser.add_argument("work", type=Path)
parser.add_argument("parts", nargs="*", help=f"Some of {', '.join(PARTS)}. All if none.")
arguments = parser.parse_args()
for part in arguments.parts or PARTS:
    PARTS[part](arguments.footage.resolve(), arguments.work)
