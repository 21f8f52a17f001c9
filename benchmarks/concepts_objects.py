"""The precision and recall of object concepts on J. Z. Wang's Corel-1000, through a plain `add` and `find`.

The folder holds 000.jpg to 999.jpg, whose first digit is the class. A find is right only if it is of a class that the
word names, so a real mountain behind a beach counts as wrong.
"""

import argparse
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import clipmatch

CLASS_SIZE = 100
# Class 0, people and villages of Africa, has no word: the classifier does not know people.
CLASSES = {
    "beach": {1},
    "building": {2},
    "bus": {3},
    "dinosaur": {4},
    "elephant": {5},
    "flower": {6},
    "horse": {7},
    "mountain": {8},
    "food": {9},
    "animal": {4, 5, 7},
    "vehicle": {3},
    "dog": set(),
    "cat": set(),
    "bird": set(),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corel", type=Path)
    parser.add_argument("--library", type=Path, help="where to keep the library; a temporary folder if not given")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, clipmatch.open(arguments.library or scratch) as library:
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(library.add, sorted(arguments.corel.glob("*.jpg"))))
        print(f"{'':10}{'found':>7}{'right':>7}{'precision':>11}{'recall':>8}")
        totals = [0, 0, 0]
        for word, classes in CLASSES.items():
            found = [int(Path(each.video).name[0]) for each in library.find(f"object:{word}")]
            counts = len(found), sum(each in classes for each in found), CLASS_SIZE * len(classes)
            totals = [total + count for total, count in zip(totals, counts, strict=True)]
            report(word, *counts)
        report("all", *totals)


def report(word, found, right, wanted):
    precision, recall = (f"{right / whole:.2f}" if whole else "-" for whole in (found, wanted))
    print(f"{word:10}{found:>7}{right:>7}{precision:>11}{recall:>8}")


if __name__ == "__main__":
    main()
