"""Score the JSON Lines of `clipmatch search`, `trace` or `shots` against a file of right answers."""

import argparse
import json
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks.trial.footage import FPS

Row = dict[str, Any]
ONE_FRAME = 1.5 / FPS
# Their own frames are too coarse for their edges to be exact.
RETIMED = {"speed", "degraded", "half_or_double", "hurried_crop"}


def overlap(a: Row, b: Row, prefix: str = "") -> float:
    """Intersection over union of two time ranges."""
    starts, ends = (a[f"{prefix}start"], b[f"{prefix}start"]), (a[f"{prefix}end"], b[f"{prefix}end"])
    return float(max(0.0, min(ends) - max(starts)) / (max(ends) - min(starts)))


def ranked(results: list[Row]) -> list[Row]:
    rows = [{**row, "query": Path(row["query"]).name, "video": Path(row["video"]).name} for row in results]
    return sorted(rows, key=lambda row: -row["score"])


def score_search(truth: Row, results: list[Row]) -> Row:
    """A result is right if it overlaps an unclaimed occurrence by half; any other is a false one."""
    unclaimed = {name: list(query["occurrences"]) for name, query in truth.items()}
    wanted: Counter[str] = Counter()
    for query in truth.values():
        wanted[query["family"]] += len(query["occurrences"])
    found: Counter[str] = Counter()
    false: Counter[str] = Counter()
    precisions, exact, fewest = [], [], wanted.total()
    for rank, row in enumerate(ranked(results), 1):
        family, left = truth[row["query"]]["family"], unclaimed[row["query"]]
        hit = next((s for s in left if s["video"] == row["video"] and overlap(s, row) >= 0.5), None)
        if hit:
            left.remove(hit)
            found[family] += 1
            precisions.append(found.total() / rank)
            if family not in RETIMED:
                exact.append(max(abs(hit[edge] - row[edge]) for edge in ("start", "end")) <= ONE_FRAME)
        else:
            false[family] += 1
        fewest = min(fewest, wanted.total() - found.total() + false.total())
    return {
        "families": {f: f"{found[f]}/{wanted[f]} found, {false[f]} false" for f in sorted(wanted)},
        "occurrences": wanted.total(),
        "errors": wanted.total() - found.total() + false.total(),
        "errors_at_best_threshold": fewest,
        "recall": round(found.total() / wanted.total(), 3),
        "precision": round(found.total() / max(1, len(results)), 3),
        "micro_ap": round(sum(precisions) / wanted.total(), 3),
        "frame_exact": round(sum(exact) / max(1, len(exact)), 3),
    }


def score_trace(truth: Row, results: list[Row]) -> Row:
    """A result is right if it covers half of a source shot and places it within half a second.

    Stills have no one right place, so they and the results on them don't count.
    """
    unclaimed = {name: [s for s in sources if not s["still"]] for name, sources in truth.items()}
    wanted = sum(map(len, unclaimed.values()))
    results = [
        row
        for row in ranked(results)
        if not any(s["still"] and overlap(s, row, "query_") >= 0.3 for s in truth[row["query"]])
    ]
    exact = []
    for row in results:
        for source in unclaimed[row["query"]]:
            slip = abs((source["start"] - source["query_start"]) - (row["start"] - row["query_start"]))
            if source["video"] == row["video"] and overlap(source, row, "query_") >= 0.5 and slip <= 0.5:
                unclaimed[row["query"]].remove(source)
                ragged = max(abs(source[edge] - row[edge]) for edge in ("query_start", "query_end"))
                exact.append(slip <= ONE_FRAME and ragged <= 2 * ONE_FRAME)
                break
    return {
        "shots": wanted,
        "errors": wanted + len(results) - 2 * len(exact),
        "recall": round(len(exact) / wanted, 3),
        "precision": round(len(exact) / max(1, len(results)), 3),
        "frame_exact": round(sum(exact) / max(1, len(exact)), 3),
    }


def score_shots(truth: Row, results: list[Row]) -> Row:
    """A cut must be placed within two frames; any boundaries inside a gradual transition count as one."""
    found = missed = false = 0
    for video, labels in truth.items():
        left = {row["first_frame"] for row in results if Path(row["video"]).name == video} - {0}
        for cut in labels["cuts"]:
            nearest = min(left, key=lambda frame: abs(frame - cut), default=None)
            hit = nearest is not None and abs(nearest - cut) <= 2
            left -= {nearest} if hit else set()
            found, missed = found + hit, missed + (not hit)
        for first, last in labels["gradual"]:
            inside = {frame for frame in left if first <= frame <= last}
            left -= inside
            found, missed = found + bool(inside), missed + (not inside)
        false += sum(not any(first <= frame <= last for first, last in labels["unsure"]) for frame in left)
    return {
        "transitions": found + missed,
        "missed": missed,
        "false": false,
        "errors": missed + false,
        "f1": round(2 * found / (2 * found + missed + false), 3),
    }


def main() -> None:
    scorers = {"search": score_search, "trace": score_trace, "shots": score_shots}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=scorers)
    parser.add_argument("truth", type=Path, help="the truth.json that make.py wrote, or footage/shots.json")
    parser.add_argument("results", type=argparse.FileType(), help="JSON Lines, or - for standard input")
    args = parser.parse_args()
    truth = json.loads(args.truth.read_text())[args.task]
    print(json.dumps(scorers[args.task](truth, [json.loads(line) for line in args.results]), indent=1))


if __name__ == "__main__":
    main()
