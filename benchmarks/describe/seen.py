"""`seen:` on the two sets of descriptions that it was fitted on, and on a third that it was not."""

from pathlib import Path

import numpy as np

import clipmatch
from benchmarks.describe.common import LABELS, described, films, shows


def precision_and_recall(footage: Path, work: Path) -> None:
    with described(films(footage), work / "films", "pictures") as library:
        for name in ("first test", "second test", "third test"):
            print(f"\n{name}")
            _score(library, LABELS[name])


def _score(library: clipmatch.Library, descriptions: dict) -> None:
    """Precision counts results. Recall counts the labelled seconds that they cover."""
    rows = []
    for text, labels in descriptions.items():
        found = [(Path(name).name, start, end) for name, start, end in library.find(f'seen:"{text}"')]
        wrong = [result for result in found if not shows(labels, *result)]
        covered = sum(
            max(min(end, last) - max(start, first), 0)
            for name, start, end in found
            for first, last in labels.get(name, ())
        )
        labelled = sum(last - first for ranges in labels.values() for first, last in ranges)
        rows.append((len(found), len(found) - len(wrong), covered, labelled))
        examples = ", ".join(f"{name}@{start:.1f}" for name, start, _ in wrong[:4])
        print(f"{text:40}{len(found):4} found{len(wrong):4} wrong{covered:6.0f} of{labelled:4.0f} s  {examples}")
    found, right, covered, labelled = np.array(rows).T
    present = labelled > 0
    print(f"precision {right.sum() / found.sum():.3f} ({right.sum():.0f} of {found.sum():.0f} results)")
    print(f"mean precision of the descriptions that find anything {np.mean(right[found > 0] / found[found > 0]):.3f}")
    print(f"recall {covered.sum() / labelled.sum():.3f}, mean {np.mean(covered[present] / labelled[present]):.3f}")
    print(f"{np.count_nonzero(right)} of the {present.sum()} that are present have a right result")
    print(f"{np.count_nonzero(found[~present])} of the {np.count_nonzero(~present)} that are absent have any result")
