"""A trial's errors with `--in`, each query put on its own, beside a library's: python -m benchmarks.skim_recall TRIAL

To spare decoding the files again for each query, the queries share their samples, at the narrowest of a few gaps that
is at least their own. The test is therefore a little harder than real use. No query sees the ranges of another.
The library is asked only where the skim errs. Exits 1 if more than one error is the skim's alone.
"""

import argparse
import json
import math
import sys
from collections import defaultdict
from pathlib import Path

import clipmatch
from benchmarks.trial.score import score_search
from clipmatch.files import MAX_SPEED_UP, Files
from clipmatch.v1.skim_pb2 import SKIM_PURPOSE_SEARCH, Excerpt

GAPS = (0.4, 1.0, 1.7, 2.4, 3.4, 4.7, 6.4)
WHOLE = "whole"  # the folder in the names of the library's videos. Holding them also spares decoding a file again.


def gap_for(files: Files, query: Path) -> float:
    likely = files._skimmed.likely_ranges(query, SKIM_PURPOSE_SEARCH, None, None, compares=False)
    return next(gap for gap in GAPS if gap >= likely.shortest_result / MAX_SPEED_UP - 1e-6)


def forget(files: Files, which: list) -> None:
    for file in which:
        if file.is_whole or file.ranges:
            files.library.remove(file.video.name)
        file.is_whole, file.ranges, file.decoded_seconds = False, [], 0


def sample(files: Files, gap: float) -> list:
    """Returns the files that can be skimmed at this gap, and keeps queries from sampling them again."""
    skimmed = files._skimmed
    forget(files, skimmed.files)
    for file in skimmed.files:
        file.sample_gap = 2 * gap if file.sample_gap < math.inf else math.inf
    skimmed.sample(skimmed.files, Excerpt(sample_gap=gap), None)
    for file in skimmed.partial:
        file.sample_gap = 0
    return skimmed.partial


def answer(searched: Files | clipmatch.Library, query: Path, folder: object) -> list[dict]:
    matches = searched.search(query, where=clipmatch.Filter(f"{folder}/*"))
    return [{"query": query.stem, **vars(match)} for match in matches]


def errors(truth: dict, name: str, rows: list[dict]) -> int:
    """Of one query. The scorer counts the occurrences of all others as missed."""
    return score_search(truth, rows)["errors"] - sum(
        len(truth[other]["occurrences"]) for other in truth.keys() - {name}
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trial", type=Path)
    parser.add_argument("--every", type=int, default=1, help="put only one query in so many")
    options = parser.parse_args()
    folder = (options.trial / "library").resolve()
    truth = dict(list(json.loads((options.trial / "truth.json").read_text())["search"].items())[:: options.every])
    rows, shares, skimmed_occurrences, own_errors = [], [], 0, 0
    with clipmatch.open_files(folder) as files:
        seconds = sum(files.library.add(path, name=f"{WHOLE}/{path.name}").duration for path in folder.iterdir())
        by_gap = defaultdict(list)
        for name in truth:
            files.library.export(options.trial / "queries" / name, query := files._folder / f"{name}.clipmatch")
            by_gap[gap_for(files, query)].append((name, query))
        for gap in sorted(by_gap, reverse=True):
            partial = sample(files, gap)
            names = {Path(file.path).name for file in partial}
            for name, query in by_gap[gap]:
                rows += (found := answer(files, query, folder))
                if own := errors(truth, name, found):
                    more = own - errors(truth, name, answer(files.library, query, WHOLE))
                    own_errors += max(more, 0)
                    print(f"{name} ({truth[name]['family']}): {more:+} errors beside the library", flush=True)
                skimmed_occurrences += sum(place["video"] in names for place in truth[name]["occurrences"])
                spared = sum(file.video.duration - file.decoded_seconds for file in partial if not file.is_whole)
                shares.append(1 - spared / seconds)
                forget(files, partial)
            print(f"{len(by_gap[gap])} queries with samples {gap:g} s apart, {len(partial)} files skimmed", flush=True)
    score = score_search(truth, rows)
    figures = {key: score[key] for key in ("occurrences", "errors", "frame_exact")}
    figures |= {"in_skimmed_files": skimmed_occurrences, "errors_of_the_skim_alone": own_errors}
    print(json.dumps(figures | {"decoded": round(sum(shares) / len(shares), 3)}))
    sys.exit(own_errors > 1)


if __name__ == "__main__":
    main()
